"""From a TIFF page's strips or tiles to its samples, and from those to what they mean. tifffile does the decoding."""

import math
import mmap
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from keras_symsr.errors import InputError
from keras_symsr.images import convert
from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.imaging.resize import widened

_COLOURS: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "ink",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MASK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.YCBCR: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
    PHOTOMETRIC.CIELAB: "lab",
    PHOTOMETRIC.ICCLAB: "lab",
}
_FAXES = COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4
_UNCOMPRESSED_BAND_ROWS = 64


def _name(value: object) -> str:
    return getattr(value, "name", str(value))


def _photometric(page: tifffile.TiffPage) -> int:
    if Base.PhotometricInterpretation in page.tags:
        return page.photometric
    if page.compression in _FAXES:
        return PHOTOMETRIC.MINISWHITE
    return PHOTOMETRIC.RGB if page.samplesperpixel in (3, 4) else PHOTOMETRIC.MINISBLACK


def _needs_libtiff(page: tifffile.TiffPage) -> bool:
    """tifffile leaves YCbCr as it is unless a JPEG decoder converts it, and knows little of the old-style JPEG."""
    is_converted = page.compression == COMPRESSION.JPEG and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
    return page.compression == COMPRESSION.OJPEG or (page.photometric == PHOTOMETRIC.YCBCR and not is_converted)


def _check(page: tifffile.TiffPage) -> None:
    """Only what is known to be read rightly passes."""
    check_size(page.imagewidth, page.imagelength)
    photometric, bits, kind = _photometric(page), page.bitspersample, page.dtype.kind if page.dtype else "?"
    is_whole = page.dtype is not None and (bits == 8 * page.dtype.itemsize or kind == "f")
    takes_any_type = photometric in (
        PHOTOMETRIC.MINISWHITE,
        PHOTOMETRIC.MINISBLACK,
        PHOTOMETRIC.RGB,
        PHOTOMETRIC.SEPARATED,
    )
    refusals = {
        f"the photometric interpretation {_name(photometric)}": photometric not in _COLOURS,
        f"the compression {_name(page.compression)}": page.compression not in tifffile.TIFF.DECOMPRESSORS,
        f"a volume of {page.imagedepth} slices in one directory": page.imagedepth > 1,
        "inks other than CMYK": photometric == PHOTOMETRIC.SEPARATED and page.tags.valueof(Base.InkSet, 1) != 1,
        f"{bits}-bit samples of the format {_name(page.sampleformat)}": not (
            (kind in "uif" and is_whole and takes_any_type) or (kind in "ub" and isinstance(bits, int) and bits <= 16)
        ),
        f"{bits}-bit YCbCr or Lab": not takes_any_type
        and _COLOURS.get(photometric) in ("rgb", "lab")
        and bits not in (8, 16),
        "YCbCr of more than three samples or 8 bits": _needs_libtiff(page)
        and (bits != 8 or page.samplesperpixel not in (1, 3)),
        f"{_name(photometric)} with {page.samplesperpixel} samples": page.samplesperpixel
        < COLOUR_CHANNELS[_COLOURS.get(photometric, "grey")],
    }
    for what, refused in refusals.items():
        if refused:
            raise InputError(f"a TIFF with {what} is not supported")
    size = page.parent.filehandle.size
    if any(start + count > size for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise InputError("the file is truncated")


def _by_libtiff(path: Path, page: tifffile.TiffPage) -> Callable[[int, int], np.ndarray]:
    """A whole page. Faxes come this way too, since tifffile's own decoder gets some of them wrong."""
    orientation = page.tags.valueof(Base.Orientation, 1)

    def decode(top: int, bottom: int) -> np.ndarray:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if page.compression in _FAXES:
                return imagecodecs.tiff_decode(content, page.index).astype(bool, copy=False)[..., None]
            pixels = imagecodecs.tiff_decode(content, page.index, asrgb=True)[..., : page.samplesperpixel]
        # As RGB, it flips by the orientation but never transposes. Every reader here gives the picture as it is stored.
        return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]

    return decode


def _uncompressed(path: Path, page: tifffile.TiffPage, shift: int) -> Callable[[int, int], np.ndarray]:
    """Any rows at all, since a huge scan is often one strip."""
    planes, _, height, width, interleaved = page.shaped
    dtype, start = np.dtype(page.dtype).newbyteorder(page.parent.byteorder), page.dataoffsets[0] + shift

    def decode(top: int, bottom: int) -> np.ndarray:
        row = width * interleaved
        offsets = [start + (plane * height + top) * row * dtype.itemsize for plane in range(planes)]
        parts = [np.fromfile(path, dtype, (bottom - top) * row, offset=offset) for offset in offsets]
        return np.concatenate([part.reshape(bottom - top, width, -1) for part in parts], axis=2, dtype=page.dtype)

    return decode


def _segments(path: Path, page: tifffile.TiffPage, rows: int) -> Callable[[int, int], np.ndarray]:
    planes, _, height, width, interleaved = page.shaped
    across, down = math.ceil(width / (page.tilewidth or width)), math.ceil(height / rows)
    decode_segment = partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader)

    def decode(top: int, bottom: int) -> np.ndarray:
        band = np.full((bottom - top, width, planes * interleaved), page.nodata, page.dtype)
        with path.open("rb") as file:
            for plane, column in np.ndindex(planes, across):
                index = (plane * down + top // rows) * across + column
                file.seek(page.dataoffsets[index])
                # A sparse file leaves out the segments that hold nothing.
                segment, (*_, left, _), _ = decode_segment(file.read(page.databytecounts[index]) or None, index)
                if segment is not None:
                    part = segment[0, : len(band), : width - left]
                    band[:, left : left + part.shape[1], plane * interleaved : (plane + 1) * interleaved] = part
        return band

    return decode


def _stored(path: Path, page: tifffile.TiffPage, shift: int) -> Callable[[], Raster]:
    if _needs_libtiff(page) or page.compression in _FAXES:
        rows, decode = page.imagelength, _by_libtiff(path, page)
    elif page.is_final and not page.is_tiled and page.bitspersample == 8 * np.dtype(page.dtype).itemsize:
        rows, decode = _UNCOMPRESSED_BAND_ROWS, _uncompressed(path, page, shift)
    else:
        rows = page.tilelength or min(page.rowsperstrip, page.imagelength) or page.imagelength
        decode = _segments(path, page, rows)
    shape = page.imagelength, page.imagewidth, page.samplesperpixel
    return partial(Raster.of_bands, *shape, np.dtype(page.dtype), rows, decode)


def _looked_up(stored: Page, colormap: np.ndarray | None, bits: int) -> Page:
    if colormap is None:
        raise InputError("the file is damaged: it has no palette")
    # Some writers leave their bytes unscaled.
    palette = (colormap.T[: 2**bits] >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
    is_grey = bits > 1 and not np.ptp(palette, axis=1).any()
    palette = palette[:, :1] if is_grey else palette

    def look_up(rows: np.ndarray) -> np.ndarray:
        others = widened(rows[..., 1:], bits) >> (8 if bits > 8 else 0)
        return np.dstack([palette.take(rows[..., 0], axis=0, mode="clip"), others.astype(np.uint8)])

    channels = stored.open().channels - 1 + palette.shape[1]
    return replace(stored.mapped(look_up, channels, np.dtype(np.uint8)), colour="grey" if is_grey else "rgb")


def lab_signs(raster: Raster) -> np.ndarray:
    """What to `xor` with, between TIFF's signed a and b and our offset ones."""
    half = np.iinfo(raster.dtype).max // 2 + 1
    return np.array([0, half, half] + [0] * (raster.channels - 3), raster.dtype)


def samples(path: Path, page: tifffile.TiffPage, keep_values: bool = False, shift: int = 0) -> Page:
    """A page without its metadata.

    Args:
        keep_values: Leave min-is-white as it is, and do not turn it to grey of the same look.
        shift: How many bytes after the page's own these samples lie.
    """
    _check(page)
    photometric, bits = PHOTOMETRIC(_photometric(page)), page.bitspersample
    colour = _COLOURS[photometric]
    extras = page.samplesperpixel - COLOUR_CHANNELS[colour]
    # Without the tag, a single further sample is taken for alpha, as viewers take it.
    kinds = page.extrasamples or (EXTRASAMPLE.UNASSALPHA if extras == 1 else EXTRASAMPLE.UNSPECIFIED,)
    alpha = extras > 0 and kinds[0] != EXTRASAMPLE.UNSPECIFIED
    result = Page(_stored(path, page, shift), colour, alpha, bilevel=bits == 1 and page.samplesperpixel == 1)
    if photometric == PHOTOMETRIC.PALETTE:
        result = replace(_looked_up(result, page.colormap, bits), bilevel=False)
    elif result.open().dtype.kind in "ub" and bits % 8:
        result = result.mapped(partial(widened, bits=bits), dtype=np.dtype(np.uint8 if bits < 8 else np.uint16))
    if photometric == PHOTOMETRIC.CIELAB:
        signs = lab_signs(result.open())
        result = result.mapped(lambda rows: rows ^ signs)
    if alpha and kinds[0] == EXTRASAMPLE.ASSOCALPHA and colour != "lab":
        result = result.mapped(partial(convert.unpremultiplied, colours=COLOUR_CHANNELS[result.colour]))
    if colour == "ink" and result.open().dtype.kind == "u" and not keep_values:
        return convert.in_srgb(result)
    return result
