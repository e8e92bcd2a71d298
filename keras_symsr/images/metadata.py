"""What becomes of a page's metadata when it is enlarged. Under "safe", only what is known to be harmless stays."""

import re
from dataclasses import replace

from keras_symsr.errors import InputError
from keras_symsr.images.measurements import NO_DATA, Measurements
from keras_symsr.images.picture import Metadata

POLICIES = "safe", "all", "none"
# PNG's own keywords, and the dates that ImageMagick adds.
SAFE_TEXT = re.compile(
    "title|author|description|copyright|creation time|software|disclaimer|warning|source|comment|keywords|date:.*", re.I
)


def check_policy(policy: str) -> None:
    if policy not in POLICIES:
        raise InputError(f"metadata must be one of {', '.join(POLICIES)}; received {policy!r}")


def not_carried(names: list[str]) -> list[str]:
    """One line for the user, or none."""
    return [f"not carried over: {', '.join(dict.fromkeys(names))}"] if names else []


def with_iptc(packet: bytes | None, block: bytes) -> bytes | None:
    """An XMP packet with the fields of IPTC's records, which `block` is or holds among Photoshop's resources."""
    found = re.search(rb"(?s)^(?=\x1c)|8BIM\x04\x04\0\0....", block)
    if not found:
        return packet
    # Here and below, since most pictures need no XML parser.
    from keras_symsr.images import xmp

    return xmp.with_iptc(packet, block[found.end() :])


def carried(
    metadata: Metadata, old_size: tuple[int, int], size: tuple[int, int], channels: int, policy: str
) -> Metadata:
    if policy == "none":
        # Without these the pixels would be misread.
        no_data = {tag: entry for tag, entry in metadata.measurements.tags.items() if tag == NO_DATA}
        return Metadata(colour_chunks=metadata.colour_chunks, measurements=Measurements(no_data))
    factors, everything, packet = (size[0] / old_size[0], size[1] / old_size[1]), policy == "all", metadata.xmp
    dpi = metadata.dpi and (metadata.dpi[0] * factors[0], metadata.dpi[1] * factors[1])
    if packet:
        from keras_symsr.images import xmp

        packet = xmp.carried(packet, factors, metadata.turned, everything)
    return replace(
        metadata,
        dpi=dpi,
        exif=metadata.exif.carried(size, factors, dpi, everything),
        xmp=packet,
        text={key: value for key, value in metadata.text.items() if everything or SAFE_TEXT.fullmatch(key)},
        measurements=metadata.measurements.enlarged(size, factors, channels),
    )
