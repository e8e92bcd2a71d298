"""XMP: what is known to be harmless, and what enlargement makes stale. IPTC's older records are carried as XMP too."""

import contextlib
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from lxml import etree

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "pdf": "http://ns.adobe.com/pdf/1.3/",
    "pdfaid": "http://www.aiim.org/pdfa/ns/id/",
    "pdfuaid": "http://www.aiim.org/pdfua/ns/id/",
    "cc": "http://creativecommons.org/ns#",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
}
_PREFIXES = {uri: prefix for prefix, uri in _NAMESPACES.items()}

_SAFE = re.compile(
    r"""x:x[am]pmeta | rdf:(RDF|Description|Alt|Bag|Seq|li|parseType|resource|about) | xml:lang
    | dc:(creator|contributor|publisher|rights|title|description|subject|date|language|source|type)
    | xmp:((Create|Modify|Metadata)Date|CreatorTool|Rating|Label) | lr:hierarchicalSubject
    | xmpRights:(Marked|Owner|UsageTerms|WebStatement|Certificate) | cc:(license|attributionName|attributionURL)
    | plus:(Licensor|ImageCreator|CopyrightOwner|ImageSupplier)(Name|URL|Email|ID)? | plus:DataMining
    | photoshop:(Credit|Source|AuthorsPosition|CaptionWriter|Headline|Instructions|DateCreated|TransmissionReference)
    | Iptc4xmpCore:(CreatorContactInfo|Ci(Email|Url|Tel)Work|AltTextAccessibility|ExtDescrAccessibility)
    | Iptc4xmpExt:DigitalSourceType
    | tiff:(Make|Model|Artist|Copyright|ImageDescription|Software|DateTime)
    | exif:(DateTime(Original|Digitized)|UserComment|Exposure(Time|Program|Mode|BiasValue)|FNumber|ISOSpeedRatings)
    | exif:((ShutterSpeed|Aperture|MaxAperture|Brightness)Value|FocalLength(In35mmFilm)?|MeteringMode|WhiteBalance)
    | exif:(Flash|Fired|Return|Mode|Function|RedEyeMode|ColorSpace|ExifVersion)
    | exifEX:(Lens(Make|Model|Specification)|PhotographicSensitivity|CameraOwnerName) | aux:(Lens|LensInfo|OwnerName)
    | GPano:(ProjectionType|UsePanoramaViewer|(CroppedArea|FullPano)\w+Pixels|Initial\w+Degrees|Pose(Pitch|Roll)Degrees)
    | pdf:(Keywords|Producer|Trapped|PDFVersion) | pdf(a|ua)id:(part|conformance|amd|rev)""",
    re.VERBOSE,
)
# The orientation is applied, the sizes change, and what the others point to is not carried.
_STALE = re.compile(
    r"""tiff:(Orientation|[XY]Resolution|ResolutionUnit|Image(Width|Length)|BitsPerSample|Compression) | dc:format
    | exif:(Pixel[XY]Dimension|Subject(Area|Location)|FocalPlane[XY]Resolution) | Iptc4xmpExt:ImageRegion
    | xmpNote:HasExtendedXMP | Container:\w+ | (GCamera|Camera):(MotionPhoto|MicroVideo)\w* | (hdrgm|HDRGainMap):\w+""",
    re.VERBOSE,
)
# Places in the picture as it was stored, which turning it makes false.
_STALE_IF_TURNED = re.compile(r"mwg-rs:Regions|MP:RegionInfo|GPano:\w+|crs:(HasCrop|Crop\w+)")
_PIXELS_ACROSS = re.compile(r"GPano:\w+(Width|Left)Pixels|stDim:w")
_PIXELS_DOWN = re.compile(r"GPano:\w+(Height|Top)Pixels|stDim:h")

# IPTC's datasets of record 2, and their XMP properties with the kind of array that each is.
_IPTC = {
    5: "dc:title Alt", 25: "dc:subject Bag", 80: "dc:creator Seq", 116: "dc:rights Alt", 120: "dc:description Alt",
    40: "photoshop:Instructions", 55: "photoshop:DateCreated", 85: "photoshop:AuthorsPosition",
    103: "photoshop:TransmissionReference", 105: "photoshop:Headline", 110: "photoshop:Credit",
    115: "photoshop:Source", 122: "photoshop:CaptionWriter", 90: "photoshop:City", 95: "photoshop:State",
    101: "photoshop:Country", 92: "Iptc4xmpCore:Location", 100: "Iptc4xmpCore:CountryCode",
}  # fmt: skip


def _qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _name(element: Any, qualified: str) -> str:
    """With its namespace's usual prefix, whichever this packet gives it."""
    name = etree.QName(qualified)
    own = next((prefix for prefix, uri in element.nsmap.items() if uri == name.namespace), None)
    return f"{_PREFIXES.get(name.namespace or '', own)}:{name.localname}"


def _parsed(packet: bytes) -> Any:
    """None if it is not XML, and so cannot be checked."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        return etree.fromstring(packet.strip(b"\0 \r\n"), parser)
    except etree.XMLSyntaxError:
        return None


def _packet(root: Any) -> bytes:
    etree.cleanup_namespaces(root)
    start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'.encode()
    return start + etree.tostring(root, encoding="utf-8") + b'<?xpacket end="w"?>'


def _rewrite(element: Any, new_value: Callable[[str, str], str | None]) -> None:
    """Gives every property under `element` a new value, or for None removes it."""
    for key, old in element.attrib.items():
        if (value := new_value(_name(element, key), old)) is None:
            del element.attrib[key]
        else:
            element.set(key, value)
    for child in list(element):
        if not isinstance(child.tag, str) or (value := new_value(_name(child, child.tag), child.text or "")) is None:
            element.remove(child)
        else:
            _rewrite(child, new_value)
            child.text, child.tail = None if len(child) else value, None


def orientation(packet: bytes) -> int | None:
    found = []
    if (root := _parsed(packet)) is not None:
        _rewrite(root, lambda name, value: found.append(value.strip()) if name == "tiff:Orientation" else value)
    return int(found[0]) if found and found[0].isdecimal() else None


def carried(packet: bytes, factors: tuple[float, float], turned: bool, everything: bool) -> bytes | None:
    """For the upright, enlarged picture. Unless `everything`, only the properties on the safe list stay."""
    root = _parsed(packet)
    if root is None:
        return packet if everything else None

    def new_value(name: str, value: str) -> str | None:
        if _STALE.fullmatch(name) or (turned and _STALE_IF_TURNED.fullmatch(name)):
            return None
        if not everything and not _SAFE.fullmatch(name):
            return None
        for counts, factor in zip((_PIXELS_ACROSS, _PIXELS_DOWN), factors, strict=True):
            with contextlib.suppress(ValueError, OverflowError):
                value = str(round(float(value) * factor)) if counts.fullmatch(name) else value
        # Between the properties, and in the name of their subject, there is room for anything.
        return value if everything or name not in ("rdf:about", "rdf:RDF", "rdf:Description") else ""

    if new_value(_name(root, root.tag), "") is None:
        return None
    _rewrite(root, new_value)
    root.text = None
    return _packet(root)


def _datasets(records: bytes) -> Iterator[tuple[int, str]]:
    start = 0
    while len(head := records[start : start + 5]) == 5 and head[0] == 0x1C:
        record, dataset, size = struct.unpack(">xBBH", head)
        value, start = records[start + 5 : start + 5 + size], start + 5 + size
        if record == 2 and dataset in _IPTC:
            # Writers seldom state their encoding, and other text is hardly ever valid UTF-8.
            is_utf8 = value.decode(errors="ignore").encode() == value
            text = re.sub(
                r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", value.decode("utf-8" if is_utf8 else "cp1252", "replace")
            )
            yield dataset, re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text) if dataset == 55 else text


def with_iptc(packet: bytes | None, records: bytes) -> bytes | None:
    """The packet, with each of IPTC's fields that it lacks."""
    fields: dict[int, list[str]] = {}
    for dataset, text in _datasets(records):
        fields.setdefault(dataset, []).append(text)
    if not fields:
        return packet
    root = _parsed(packet or b"")
    if root is None or next(root.iter(_qualified("rdf:RDF")), None) is None:
        root = etree.Element(_qualified("x:xmpmeta"), nsmap={"x": _NAMESPACES["x"]})
        etree.SubElement(root, _qualified("rdf:RDF"), nsmap={"rdf": _NAMESPACES["rdf"]})
    present = {name for element in root.iter() for name in (element.tag, *element.attrib)}
    prefixes = {prefix: _NAMESPACES[prefix] for prefix in ("dc", "photoshop", "Iptc4xmpCore")}
    description = etree.SubElement(
        next(root.iter(_qualified("rdf:RDF"))), _qualified("rdf:Description"), nsmap=prefixes
    )
    description.set(_qualified("rdf:about"), "")
    for dataset, texts in fields.items():
        name, _, array = _IPTC[dataset].partition(" ")
        if _qualified(name) in present:
            continue
        field = etree.SubElement(description, _qualified(name))
        if not array:
            field.text = texts[0]
            continue
        items, language = etree.SubElement(field, _qualified(f"rdf:{array}")), {_qualified("xml:lang"): "x-default"}
        for text in texts:
            etree.SubElement(items, _qualified("rdf:li"), language if array == "Alt" else {}).text = text
    return _packet(root)
