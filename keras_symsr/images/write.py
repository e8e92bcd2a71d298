"""Writes a picture that `adapted` has fitted to its format."""

from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images.formats import JPEG, PNG, PNM, TIFF
from keras_symsr.images.picture import Picture
from keras_symsr.images.write_frames import write_frames
from keras_symsr.images.write_streamed import write_streamed
from keras_symsr.imaging.raster import MAX_PIXELS


def _write_pnm(picture: Picture, path: Path) -> None:
    with path.open("wb") as file:
        for page in picture.pages:
            raster = page.open()
            kind = 5 if page.colour == "grey" else 6
            file.write(b"P%d\n%d %d\n%d\n" % (kind, raster.width, raster.height, np.iinfo(raster.dtype).max))
            for strip in raster.strips():
                file.write(strip.astype(raster.dtype.newbyteorder(">")).tobytes())


def write_picture(picture: Picture, path: Path) -> None:
    format = picture.format
    sizes = [(raster.width, raster.height) for raster in (page.open() for page in picture.pages)]
    if max(map(max, sizes)) > format.max_side:
        raise InputError(f"{format.name} holds at most {format.max_side} pixels a side, not {max(map(max, sizes))}")
    if format is TIFF:
        from keras_symsr.images.write_tiff import write_tiff

        write_tiff(picture, path)
    elif format is PNM:
        _write_pnm(picture, path)
    elif format in (PNG, JPEG) and len(picture.pages) == 1:
        write_streamed(picture.pages[0], format, path)
    elif sum(width * height for width, height in sizes) > MAX_PIXELS:
        raise InputError(f"the result is past the limit of {MAX_PIXELS // 10**6} million pixels for {format.name}")
    else:
        write_frames(picture, path)
