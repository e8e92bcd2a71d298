"""The one reader behind `upscale`, `train`, `evaluate` and `calibrate`."""

import importlib
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyvips
from PIL import Image
from PIL.ExifTags import Base

from keras_symsr.errors import InputError, first_line, naming
from keras_symsr.images import convert, exif, vips
from keras_symsr.images.formats import format_of_content
from keras_symsr.images.orientation import upright
from keras_symsr.images.picture import Page, Picture
from keras_symsr.imaging.raster import Raster

# Imported when needed, for a quick start.
_READER_MODULES = {"PNG": "png", "JPEG": "jpeg", "TIFF": "tiff", "PNM": "pnm"}
_DECODER_ERRORS = SyntaxError, ValueError, EOFError, LookupError, TypeError, struct.error, zlib.error


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(first_line(error)) from error
    except pyvips.Error as error:
        raise InputError(f"the file is damaged or of an unsupported kind ({vips.reason(error)})") from error
    except (OSError, *_DECODER_ERRORS) as error:
        reason = getattr(error, "strerror", None) or f"the file is damaged or truncated ({first_line(error)})"
        raise InputError(reason) from error


def _guarded(page: Page) -> Page:
    def open_pixels() -> Raster:
        with _decoding():
            raster = page.open()
        return replace(raster, read=_decoding()(raster.read))

    return replace(page, open=open_pixels)


def read_picture(path: Path) -> Picture:
    """Opens an image file. Pages come upright, and are decoded as they are read."""
    with naming(path), _decoding():
        name = format_of_content(path).name
        module = importlib.import_module(f"keras_symsr.images.read_{_READER_MODULES.get(name, 'frames')}")
        picture = getattr(module, f"read_{name.lower()}")(path)
        pages = [
            upright(_guarded(page), exif.parse(page.metadata.exif).get(Base.Orientation)) for page in picture.pages
        ]
    return replace(picture, pages=pages)


def read_pixels(path: Path) -> np.ndarray:
    """A file's first page as [H, W, 1 or 3] grey or RGB at its own depth, laid on white if it has alpha."""
    with naming(path):
        return convert.visible(read_picture(path).pages[0]).open().finite().array()
