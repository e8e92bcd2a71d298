"""PBM, PGM and PPM, read through netpbmfile: Pillow cuts 16-bit colour to 8 bits."""

from functools import partial
from pathlib import Path

import numpy as np
from netpbmfile import NetpbmFile

from keras_symsr.errors import InputError
from keras_symsr.images.picture import Page, Picture
from keras_symsr.imaging.raster import Raster, check_size


def read(path: Path) -> Picture:
    with NetpbmFile(path) as file:
        check_size(file.width, file.height, max(file.frames, 1))
        if file.maxval > 65535:
            raise InputError(f"a largest value of {file.maxval} is past PNM's 65535")
        frames = file.asarray().reshape(-1, file.height, file.width, file.depth)
        dtype = np.dtype(np.uint8 if file.maxval < 256 else np.uint16)
        levels = np.rint(np.linspace(0, 256**dtype.itemsize - 1, file.maxval + 1)).astype(dtype)
        # In a bitmap, 1 is black.
        bilevel = file.magicnumber in ("P1", "P4")
        levels = levels[::-1] if bilevel else levels
        colour = "grey" if file.depth == 1 else "rgb"
    pages = [Page(partial(Raster.of, frame), colour, False, bilevel=bilevel) for frame in frames]
    return Picture([page.mapped(partial(levels.take, mode="clip"), dtype=dtype) for page in pages])


def write(picture: Picture, path: Path) -> None:
    with path.open("wb") as file:
        for page in picture.pages:
            raster = page.open()
            kind = 5 if page.colour == "grey" else 6
            file.write(b"P%d\n%d %d\n%d\n" % (kind, raster.width, raster.height, np.iinfo(raster.dtype).max))
            for strip in raster.strips():
                file.write(strip.astype(raster.dtype.newbyteorder(">")).tobytes())
