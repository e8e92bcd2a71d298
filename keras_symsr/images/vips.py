"""The bridge to libvips, which decodes PNG and JPEG without holding the image, and converts between profiles.

Pixels are only ever fetched by region. Its other ways use a pool of threads, which a forked child waits on for ever.
"""

import logging
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from keras_symsr.imaging.raster import Raster

# Its warnings about harmless tags would otherwise reach stderr.
logging.getLogger("pyvips").addHandler(logging.NullHandler())

# Cached operations would keep files open and their pixels in memory.
pyvips.cache_set_max(0)

# libvips keeps several buffers the size of a request.
_BAND_ROWS = 64


def _failure(error: pyvips.Error) -> ValueError:
    """libvips reports a chain of messages, the cause first."""
    return ValueError((error.detail or error.message).strip())


def raster(image: pyvips.Image) -> Raster:
    dtype, region = np.dtype("uint16" if image.format == "ushort" else "uint8"), cache(lambda: pyvips.Region.new(image))

    def fetch(top: int, bottom: int) -> np.ndarray:
        try:
            fetched = region().fetch(0, top, image.width, bottom - top)
        except pyvips.Error as error:
            raise _failure(error) from error
        return np.frombuffer(fetched, dtype).reshape(-1, image.width, image.bands)

    return Raster.of_bands(image.height, image.width, image.bands, dtype, _BAND_ROWS, fetch)


def streamed(path: Path, loader: str, **options: Any) -> Raster:
    try:
        # A source, not a name: names are cached across rewrites, and a "[...]" in one is read as options.
        source = pyvips.Source.new_from_file(os.fsencode(path))
        return raster(
            getattr(pyvips.Image, f"{loader}_source")(source, access="sequential", fail_on="error", **options)
        )
    except pyvips.Error as error:
        raise _failure(error) from error


def in_srgb(samples: np.ndarray, colour: str, icc: bytes | None) -> np.ndarray:
    """From 16-bit grey, RGB or CMYK, or from Lab as floats, to 16-bit sRGB."""
    interpretation = {"grey": "grey16", "rgb": "rgb16"}.get(colour, colour)
    image = pyvips.Image.new_from_array(samples, interpretation=interpretation).copy()
    if colour == "lab":
        return raster(image.icc_export(output_profile="srgb", depth=16, intent="relative")).array()
    if icc:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
    return raster(image.icc_transform("srgb", embedded=True, depth=16, intent="relative")).array()
