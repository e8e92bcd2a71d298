"""PBM, PGM and PPM, through netpbmfile: Pillow cuts 16-bit colour to 8 bits."""

from functools import partial
from pathlib import Path

import numpy as np
from netpbmfile import NetpbmFile

from keras_symsr.errors import InputError
from keras_symsr.images.formats import PNM
from keras_symsr.images.picture import Page, Picture
from keras_symsr.imaging.raster import Raster, check_size


def read_pnm(path: Path) -> Picture:
    with NetpbmFile(path) as file:
        check_size(file.width, file.height, max(file.frames, 1))
        if file.maxval > 65535:
            raise InputError(f"a largest value of {file.maxval} is past PNM's 65535")
        frames = file.asarray().reshape(-1, file.height, file.width, file.depth)
        dtype = np.dtype(np.uint8 if file.maxval < 256 else np.uint16)
        levels = np.rint(np.linspace(0, 256**dtype.itemsize - 1, file.maxval + 1)).astype(dtype)
        # In a bitmap, 1 is black.
        levels = levels[::-1] if file.magicnumber in ("P1", "P4") else levels
        colour = "grey" if file.depth == 1 else "rgb"
    pages = [Page(partial(Raster.of, frame), colour, False) for frame in frames]
    return Picture([page.mapped(partial(levels.take, mode="clip"), dtype=dtype) for page in pages], PNM)
