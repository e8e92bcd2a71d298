"""XMP without the properties that enlargement makes stale, or that give away a place."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

# Orientation is applied to the pixels. The last four point to data outside the packet, which is not carried over.
_STALE = (
    "Orientation|[XY]Resolution|ImageWidth|ImageLength|Pixel[XY]Dimension"
    "|HasExtendedXMP|Directory|MotionPhoto.*|MicroVideo.*"
)
_PRIVATE = (
    "GPS.*|.*Latitude|.*Longt?itude|.*Altitude|.*Location.*|City|State|ProvinceState|Country.*|WorldRegion|Thumbnails"
)


def _prune(element: minidom.Element, unwanted: re.Pattern[str]) -> int:
    names = [name for name in list(element.attributes.keys()) if unwanted.fullmatch(name)]
    for name in names:
        element.removeAttribute(name)
    removed = len(names)
    for child in [node for node in element.childNodes if isinstance(node, minidom.Element)]:
        if unwanted.fullmatch(child.tagName):
            element.removeChild(child)
            removed += 1
        else:
            removed += _prune(child, unwanted)
    return removed


def rewritten(packet: bytes, keep_private: bool) -> bytes | None:
    """The packet, untouched if it holds nothing unwanted. One that cannot be checked is kept only if `keep_private`."""
    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
    except ExpatError:
        return packet if keep_private else None
    names = _STALE if keep_private else f"{_STALE}|{_PRIVATE}"
    assert document.documentElement is not None
    if not _prune(document.documentElement, re.compile(f"(?!xmlns:).*:({names})", re.IGNORECASE)):
        return packet
    return "".join(node.toxml() for node in document.childNodes).encode()
