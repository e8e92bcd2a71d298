"""JPEG 2000: pixels through imagecodecs, which keeps their depth, and the boxes around them here."""

import math
import struct
from pathlib import Path

import imagecodecs
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images import pillow
from keras_symsr.images.boxes import box, boxes
from keras_symsr.images.exif import Exif
from keras_symsr.images.picture import COLOUR_CHANNELS, Metadata, Picture
from keras_symsr.imaging.raster import check_size
from keras_symsr.imaging.resize import widened

_CODESTREAM = b"\xff\x4f\xff\x51"
_XMP, _EXIF = bytes.fromhex("be7acfcb97a942e89c71999491e3afac"), b"JpgTiffExif->JP2"
_SRGB, _GREY, _SYCC = 16, 17, 18


def decode(content: bytes) -> np.ndarray:
    """[H, W, C] bytes or 16 bits."""
    start = content.index(_CODESTREAM)
    right, bottom, left, top, count = struct.unpack_from(">IIII16xH", content, start + 8)
    check_size(right - left, bottom - top)
    depths = set(content[start + 42 :][: 3 * count : 3])
    if len(depths) > 1 or max(depths) >= 16:
        raise InputError("JPEG 2000 with signed samples, more than 16 bits or several depths is not supported")
    pixels = np.atleast_3d(imagecodecs.jpeg2k_decode(content, planar=False))
    # A palette has been looked up, and its depth is not that of the indices.
    return widened(pixels, depths.pop() + 1) if pixels.shape[2] == count else pixels


def is_lossy(content: bytes, pixels: np.ndarray) -> bool:
    """The file does not say, but no photograph shrinks this much without loss."""
    return len(content) < pixels.nbytes / 5


def _dpi(body: bytes) -> tuple[float, float] | None:
    down, down_divisor, across, across_divisor, down_power, across_power = struct.unpack(">4H2b", body)
    if not down * down_divisor * across * across_divisor:
        return None
    return 0.0254 * across / across_divisor * 10.0**across_power, 0.0254 * down / down_divisor * 10.0**down_power


def read(path: Path) -> Picture:
    content = path.read_bytes()
    found = [] if content.startswith(_CODESTREAM) else list(boxes(content))
    first = dict(reversed(found))
    named = {body[:16]: body[16:] for name, body in found if name == b"uuid"}
    colour, pixels = first.get(b"colr", b"\0"), decode(content)
    space, icc = int.from_bytes(colour[3:7]) if colour[0] == 1 else _SRGB, colour[3:] if colour[0] > 1 else None
    if space not in (_SRGB, _GREY, _SYCC) or (icc and icc[16:20] not in (b"RGB ", b"GRAY")) or pixels.shape[2] > 4:
        raise InputError("JPEG 2000 is supported in grey and RGB only")
    resolution = first.get(b"resc") or first.get(b"resd")
    dpi = _dpi(resolution) if resolution else None
    metadata = Metadata(dpi, icc=icc, exif=Exif.parse(named.get(_EXIF)), xmp=named.get(_XMP))
    is_geo = any(key.startswith(b"\xb1\x4b\xf8\xbd") for key in named) or b"asoc" in first
    return Picture(
        [pillow.page_of(pixels, metadata)],
        lossy=is_lossy(content, pixels),
        left_out=("the georeferencing",) if is_geo else (),
    )


def _resolution(dpi: tuple[float, float]) -> bytes:
    """Pixels a metre, down and then across, as fractions times a power of ten."""
    per_metre = [each / 0.0254 for each in dpi[::-1]]
    powers = [math.floor(math.log10(value)) - 1 for value in per_metre]
    fractions = [(round(value / 10**power * 635), 635) for value, power in zip(per_metre, powers, strict=True)]
    return box(b"res ", box(b"resc", struct.pack(">4H2b", *fractions[0], *fractions[1], *powers)))


def write(picture: Picture, path: Path) -> None:
    page = picture.pages[0]
    pixels, metadata, colours = page.open().array(), page.metadata, COLOUR_CHANNELS[page.colour]
    # OpenJPEG's level is a PSNR to reach, and 0 is lossless.
    level = 25 + picture.quality // 4 if picture.quality and picture.quality < 100 else 0
    codestream = bytes(imagecodecs.jpeg2k_encode(pixels, level, codecformat="j2k", planar=False, reversible=not level))
    if path.suffix.lower() == ".j2k":
        path.write_bytes(codestream)
        return
    space = b"\2\0\0" + metadata.icc if metadata.icc else struct.pack(">B2xI", 1, _SRGB if colours == 3 else _GREY)
    header = [box(b"ihdr", struct.pack(">IIHBB2x", *pixels.shape, 8 * pixels.itemsize - 1, 7)), box(b"colr", space)]
    if page.alpha:
        roles = [*(n for colour in range(colours) for n in (colour, 0, colour + 1)), colours, 1, 0]
        header.append(box(b"cdef", struct.pack(f">{len(roles) + 1}H", colours + 1, *roles)))
    if metadata.dpi:
        header.append(_resolution(metadata.dpi))
    notes = [box(b"uuid", key, body) for key, body in ((_EXIF, metadata.exif.encoded()), (_XMP, metadata.xmp)) if body]
    start = box(b"jP  ", b"\r\n\x87\n"), box(b"ftyp", b"jp2 \0\0\0\0jp2 "), box(b"jp2h", *header)
    path.write_bytes(b"".join([*start, *notes, box(b"jp2c", codestream)]))
