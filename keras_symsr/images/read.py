"""The one reader behind `upscale`, `train`, `evaluate` and `calibrate`."""

import logging
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from keras_symsr.errors import InputError, first_line, naming
from keras_symsr.images import convert
from keras_symsr.images.formats import PICTURE_FORMATS, format_of_content
from keras_symsr.images.orientation import upright
from keras_symsr.images.picture import Page, Picture
from keras_symsr.imaging.raster import Raster

# Its warnings about harmless details would otherwise reach stderr.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

# The codecs of imagecodecs raise RuntimeErrors.
_DECODER_ERRORS = OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, ArithmeticError, RuntimeError
_DECLINED = re.compile("unsupported|not supported|cannot handle|unimplemented|not implemented", re.IGNORECASE)


@contextmanager
def decoding() -> Iterator[None]:
    """Turns a decoder's complaint into ours. It calls a file damaged only if the decoder has not declined it."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(first_line(error)) from error
    except (*_DECODER_ERRORS, struct.error, zlib.error) as error:
        declined = isinstance(error, NotImplementedError) or _DECLINED.search(str(error))
        verdict = "the file is of a kind that is not supported" if declined else "the file is damaged or truncated"
        raise InputError(getattr(error, "strerror", None) or f"{verdict} ({first_line(error)})") from error


def guarded(page: Page) -> Page:
    def open_pixels() -> Raster:
        with decoding():
            raster = page.open()
        return replace(raster, read=decoding()(raster.read))

    return replace(page, open=open_pixels)


def read_picture(path: Path) -> Picture:
    """Opens an image file. Pages come upright, and are decoded as they are read."""
    with naming(path), decoding():
        format = format_of_content(path)
        if format not in PICTURE_FORMATS:
            raise InputError(f"a still image is needed here, and not a {format.name}")
        picture = format.module.read(path)
        return replace(picture, pages=[upright(guarded(page)) for page in picture.pages])


def read_pixels(path: Path) -> np.ndarray:
    """A file's first page as [H, W, 1 or 3] grey or RGB at its own depth, laid on white if it has alpha."""
    with naming(path):
        return convert.visible(read_picture(path).pages[0]).open().finite().array()
