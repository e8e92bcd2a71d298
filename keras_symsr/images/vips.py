"""The bridge to libvips, which decodes and encodes at full depth without holding the image."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from keras_symsr.errors import InputError
from keras_symsr.imaging.raster import Raster

# Its warnings about harmless tags would otherwise reach stderr.
logging.getLogger("pyvips").addHandler(logging.NullHandler())

# Cached operations would keep files open and their pixels in memory.
pyvips.cache_set_max(0)

DTYPES = {
    "uchar": "uint8",
    "char": "int8",
    "ushort": "uint16",
    "short": "int16",
    "uint": "uint32",
    "int": "int32",
    "float": "float32",
    "double": "float64",
}


def reason(error: pyvips.Error) -> str:
    """libvips reports a chain of messages, the cause first."""
    return (error.detail or error.message).strip().splitlines()[0].strip()


def load(path: Path, loader: str, **options: Any) -> pyvips.Image:
    # A source, not a name: names are cached across rewrites, and a "[...]" in one is read as options.
    source = pyvips.Source.new_from_file(os.fsencode(path))
    return getattr(pyvips.Image, f"{loader}_source")(source, access="sequential", fail_on="error", **options)


def streamed(image: pyvips.Image) -> Raster:
    """Reads a sequentially opened image once, top to bottom, keeping only the rows last asked for."""
    dtype = np.dtype(DTYPES[image.format])
    region = pyvips.Region.new(image)
    held, held_top = np.empty((0, image.width, image.bands), dtype), 0

    def read(top: int, bottom: int) -> np.ndarray:
        nonlocal held, held_top
        end = held_top + len(held)
        if bottom > end:
            start = max(top, end)
            rows = np.empty((bottom - top, image.width, image.bands), dtype)
            rows[: start - top] = held[top - held_top :]
            # In small steps, because libvips keeps several buffers the size of a request.
            for row in range(start, bottom, 64):
                target = rows[row - top : row - top + 64]
                try:
                    fetched = region.fetch(0, row, image.width, len(target))
                except pyvips.Error as error:
                    raise InputError(f"the file is damaged or truncated ({reason(error)})") from error
                target[:] = np.frombuffer(fetched, dtype).reshape(target.shape)
            held, held_top = rows, top
        return held[top - held_top : bottom - held_top]

    return Raster(image.height, image.width, image.bands, dtype, read)


def colour_of(image: pyvips.Image) -> str:
    return "cmyk" if image.interpretation == "cmyk" else "rgb" if image.bands >= 3 else "grey"


def interpretation(colour: str, dtype: np.dtype) -> str:
    """The name by which libvips knows these samples."""
    deep = {"grey": "grey16", "rgb": "rgb16"} if dtype == np.uint16 else {"grey": "b-w", "rgb": "srgb"}
    return deep.get(colour, colour)
