"""TIFF: tags through tifffile and Pillow, pixels through libvips wherever it can."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from keras_symsr.errors import InputError
from keras_symsr.images import exif, vips
from keras_symsr.images.formats import TIFF
from keras_symsr.images.orientation import to_upright
from keras_symsr.images.picture import COLOUR_CHANNELS, Metadata, Page, Picture
from keras_symsr.images.read_frames import samples
from keras_symsr.imaging.raster import Raster, check_size

logging.getLogger("tifffile").addHandler(logging.NullHandler())

_COLOURS = {0: "grey", 1: "grey", 2: "rgb", 3: "rgb", 5: "cmyk", 6: "rgb", 8: "lab"}


def _metadata(file: tifffile.TiffFile, page: tifffile.TiffPage, path: Path) -> Metadata:
    tags, kept = Image.Exif(), Image.Exif()
    tags.bigtiff, tags.endian = file.is_bigtiff, file.byteorder
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        # Pillow reads a tag's value when it is first asked for, so the stream must still be open.
        tags.load_from_fp(stream, page.offset)
        dpi = exif.stated_dpi(tags)
        kept.update({tag: tags[tag] for tag in (*exif.DESCRIPTIVE_TAGS, Base.Orientation) if tag in tags})
        kept.update({tag: tags.get_ifd(tag) for tag in (IFD.Exif, IFD.GPSInfo) if tag in tags})
    kept.get(IFD.Exif, {}).pop(IFD.Interop, None)
    if page.is_shaped or page.is_imagej or page.is_ome:
        # These descriptions give the old dimensions, and their readers believe them.
        kept.pop(Base.ImageDescription, None)
    xmp = page.tags.valueof(Base.XMLPacket)
    return Metadata(
        dpi=dpi,
        icc=page.iccprofile,
        exif=kept.tobytes() if len(kept) else None,
        xmp=xmp.encode() if isinstance(xmp, str) else xmp and bytes(xmp),
    )


def _by_pillow(path: Path, number: int) -> np.ndarray:
    with TiffImagePlugin.TiffImageFile(path) as image:
        image.seek(number)
        # Pillow turns a TIFF upright as it decodes; every reader here returns it as stored.
        to_stored = to_upright(image.tag_v2.get(Base.Orientation)).inverse
        return to_stored.apply(samples(image))


def _by_tifffile(path: Path, number: int) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        # As [planes, depth, H, W, interleaved channels].
        planes = file.pages[number].asarray(squeeze=False)
    return np.concatenate(planes[:, 0], axis=2)


def _pixels(path: Path, number: int, page: tifffile.TiffPage) -> Raster:
    def whole(dtype: Any, decode: Callable[[], np.ndarray]) -> Raster:
        shape = page.imagelength, page.imagewidth, page.samplesperpixel
        return Raster(*shape, np.dtype(dtype), lambda top, bottom: decode()[top:bottom]).held()

    is_lab = page.photometric == tifffile.PHOTOMETRIC.CIELAB
    # libvips refuses these kinds.
    if page.bitspersample == 12:
        return whole(np.uint16, lambda: np.rint(_by_pillow(path, number) * (65535 / 4095)).astype(np.uint16))
    if page.bitspersample == 64 or Base.PhotometricInterpretation not in page.tags:
        return whole(page.dtype, partial(_by_tifffile, path, number))
    if is_lab and page.bitspersample == 8:
        return whole(np.uint8, lambda: _by_pillow(path, number) ^ np.array([0, 128, 128], np.uint8))
    raster = vips.streamed(vips.load(path, "tiffload", page=number, unlimited=True))
    if not is_lab:
        return raster
    # Its 16-bit Lab is all signed, with lightness and alpha halved.
    chroma = np.isin(np.arange(raster.channels), (1, 2))
    return raster.mapped(
        lambda rows: np.where(chroma, rows.view(np.uint16) ^ 0x8000, rows.view(np.uint16) * 2),
        dtype=np.dtype(np.uint16),
    )


def _page(file: tifffile.TiffFile, number: int, page: tifffile.TiffPage, path: Path) -> Page:
    check_size(page.imagewidth, page.imagelength)
    if page.photometric not in _COLOURS:
        raise InputError(f"TIFF's photometric interpretation {page.photometric!r} is not supported")
    if any(
        start + count > file.filehandle.size
        for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)
    ):
        raise InputError("the file is truncated")
    colour = _COLOURS[page.photometric]
    open_pixels = partial(_pixels, path, number, page)
    extra = open_pixels().channels - COLOUR_CHANNELS[colour]
    if extra < 0:
        raise InputError(f"{page.samplesperpixel} channels are too few for {colour.upper()}")
    alpha = extra > 0 and page.extrasamples[:1] != (tifffile.EXTRASAMPLE.UNSPECIFIED,)
    return Page(open_pixels, colour, alpha, _metadata(file, page, path))


def _points_onward(file: tifffile.TiffFile) -> bool:
    """tifffile stops quietly at a page that it cannot reach, which would lose the rest."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def read_tiff(path: Path) -> Picture:
    with tifffile.TiffFile(path) as file:
        numbered = [(number, page.aspage()) for number, page in enumerate(file.pages)]
        # Previews and pyramid levels are not pages.
        full_size = [(number, page) for number, page in numbered if not page.is_reduced] or numbered
        if not full_size or _points_onward(file):
            raise InputError("the file is damaged or truncated")
        return Picture([_page(file, number, page, path) for number, page in full_size], TIFF)
