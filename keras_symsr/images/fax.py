"""CCITT's compressions of 1-bit pages, for TIFF and PDF, by way of libtiff."""

import io

import imagecodecs
import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base

from keras_symsr.images import ifd


def encoded(black: np.ndarray) -> bytes:
    """An [H, W] array of booleans as one block of group 4."""
    stream = io.BytesIO()
    Image.fromarray(black).save(stream, "TIFF", compression="group4", strip_size=black.size)
    tags = TiffImagePlugin.ImageFileDirectory_v2(stream.getvalue()[:8])
    stream.seek(tags.next)
    tags.load(stream)
    return stream.getvalue()[tags[Base.StripOffsets][0] :][: tags[Base.StripByteCounts][0]]


def decoded(block: bytes, width: int, height: int, compression: int, options: int = 0) -> np.ndarray:
    """The reverse, for TIFF's compression 2, 3 or 4, and its options for group 3."""
    values = {Base.ImageWidth: width, Base.ImageLength: height, Base.RowsPerStrip: height, Base.BitsPerSample: 1}
    values |= {Base.Compression: compression, Base.PhotometricInterpretation: 0, Base.StripOffsets: 8}
    values |= {Base.StripByteCounts: len(block)} | ({Base.T4Options: options} if compression == 3 else {})
    block += bytes(len(block) % 2)
    directory, _ = ifd.encoded({tag: ifd.Entry.of(ifd.LONG, value) for tag, value in values.items()}, 8 + len(block))
    return imagecodecs.tiff_decode(ifd.header(8 + len(block)) + block + directory).astype(bool)
