"""EXIF: reading what matters to an upscaler, and rewriting what enlargement makes stale or private."""

import struct
import warnings
from collections.abc import Mapping
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2

HEADER = b"Exif\0\0"
# The tags of a TIFF directory that describe the picture, not how it is stored.
DESCRIPTIVE_TAGS = (
    Base.DocumentName,
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.PageName,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.HostComputer,
    Base.Copyright,
)
_INCHES_PER_UNIT = {2: 1.0, 3: 1 / 2.54}


def parse(data: bytes | None) -> Image.Exif:
    """Whatever can be read of `data`: broken EXIF is common, and no reason to refuse a picture."""
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(data or b"")
            exif.tobytes()
    except (SyntaxError, ValueError, TypeError, AttributeError, ArithmeticError, OSError, struct.error):
        salvaged = Image.Exif()
        salvaged.update({Base.Orientation: exif[Base.Orientation]} if Base.Orientation in exif else {})
        return salvaged
    return exif


def stated_dpi(tags: Mapping[int, Any]) -> tuple[float, float] | None:
    """The resolution in EXIF or TIFF tags, if they give one in a real unit."""
    inches = _INCHES_PER_UNIT.get(tags.get(Base.ResolutionUnit, 2))
    across = tags.get(Base.XResolution, 0)
    down = tags.get(Base.YResolution, across)
    if inches is None or not all(
        isinstance(value, int | float | IFDRational) and value > 0 for value in (across, down)
    ):
        return None
    return float(across) / inches, float(down) / inches


def _with_thumbnail(data: bytes, original: bytes, orientation: int) -> bytes:
    """Pillow writes no second directory, so the one that points to the thumbnail is linked on here."""
    old = parse(original).get_ifd(IFD.IFD1)
    if Base.JpegIFOffset not in old or Base.JpegIFByteCount not in old:
        return data
    thumbnail = original.removeprefix(HEADER)[old[Base.JpegIFOffset] :][: old[Base.JpegIFByteCount]]
    tiff = bytearray(data.removeprefix(HEADER))
    order = "<" if tiff.startswith(b"II") else ">"
    directory = ImageFileDirectory_v2(bytes(tiff[:8]))
    directory.update({Base.Compression: 6, Base.Orientation: orientation})
    directory.update({Base.JpegIFOffset: len(tiff), Base.JpegIFByteCount: len(thumbnail)})
    tiff += thumbnail + b"\0" * (len(thumbnail) % 2)
    struct.pack_into(order + "I", tiff, 10 + 12 * struct.unpack_from(order + "H", tiff, 8)[0], len(tiff))
    return HEADER + tiff + directory.tobytes(len(tiff))


def rewritten(data: bytes, size: tuple[int, int], dpi: tuple[float, float] | None, keep_private: bool) -> bytes | None:
    """`data` for the upright, enlarged picture. Location, maker's note and thumbnail stay only if `keep_private`."""
    exif = parse(data)
    details = exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}
    orientation = exif.pop(Base.Orientation, 1)
    updates: dict[int, Any] = {Base.ImageWidth: size[0], Base.ImageLength: size[1]}
    updates |= {Base.ExifImageWidth: size[0], Base.ExifImageHeight: size[1]}
    if dpi:
        updates |= {Base.XResolution: dpi[0], Base.YResolution: dpi[1], Base.ResolutionUnit: 2}
    for tags in (exif, details):
        tags.update({tag: value for tag, value in updates.items() if tag in tags})
    if dpi and Base.XResolution in exif:
        exif[Base.ResolutionUnit] = 2
    if not keep_private:
        # Makers' notes hold place names and previews in formats of their own; the rest may repeat the location.
        details.pop(Base.MakerNote, None)
        for tag in (Base.XMLPacket, Base.IPTCNAA, Base.ImageResources):
            exif.pop(tag, None)
        if IFD.GPSInfo in exif:
            del exif[IFD.GPSInfo]
    if not len(exif):
        return None
    return _with_thumbnail(exif.tobytes(), data, orientation) if keep_private else exif.tobytes()
