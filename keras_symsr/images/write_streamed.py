"""Single PNGs and JPEGs, of any size.

libvips encodes the pixels, but always states a resolution and rewrites EXIF. So Pillow writes the
metadata, around a one-pixel image, and that takes the place of libvips's own.
"""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyvips
from PIL import Image

from keras_symsr.images import vips
from keras_symsr.images.formats import JPEG, PNG, Format
from keras_symsr.images.picture import Page
from keras_symsr.images.write_frames import JPEG_QUALITY, metadata_options

_MOST_BYTES_IN_MEMORY = 1 << 27


@contextmanager
def _vips_image(page: Page, output: Path) -> Iterator[pyvips.Image]:
    raster = page.open()
    interpretation = vips.interpretation(page.colour, raster.dtype)
    shape = raster.width, raster.height, raster.channels
    format = "ushort" if raster.dtype.itemsize == 2 else "uchar"
    if raster.nbytes <= _MOST_BYTES_IN_MEMORY:
        pixels = raster.array().astype(raster.dtype, order="C", copy=False)
        yield pyvips.Image.new_from_memory(pixels.data, *shape, format).copy(interpretation=interpretation)
        return
    # libvips pulls pixels and cannot be pushed to, so a huge image waits on disk, beside its output.
    spool = output.with_name(f"{output.name}.raw")
    try:
        with spool.open("wb") as file:
            for strip in raster.strips():
                file.write(strip.tobytes())
        yield pyvips.Image.rawload(str(spool), *shape, format=format, interpretation=interpretation, revalidate=True)
    finally:
        spool.unlink(missing_ok=True)


def _png_header(file: IO[bytes]) -> tuple[bytes, bytes]:
    """Reads up to the pixels. Returns the part that describes their layout, and the rest."""
    layout, metadata = file.read(33), b""
    while (head := file.read(8))[4:] != b"IDAT":
        metadata += head + file.read(int.from_bytes(head[:4]) + 4)
    file.seek(-8, os.SEEK_CUR)
    return layout, metadata


def _jpeg_header(file: IO[bytes]) -> tuple[bytes, bytes]:
    """The same, for JPEG's JFIF, EXIF, XMP, ICC and comment segments."""
    start, metadata = file.read(2), b""
    while (head := file.read(4))[1] in (0xE0, 0xE1, 0xE2, 0xFE):
        metadata += head + file.read(int.from_bytes(head[2:]) - 2)
    file.seek(-4, os.SEEK_CUR)
    return start, metadata


def write_streamed(page: Page, format: Format, path: Path) -> None:
    read_header = _png_header if format is PNG else _jpeg_header
    carrier = io.BytesIO()
    mode = {"grey": "L", "rgb": "RGB", "cmyk": "CMYK"}[page.colour]
    Image.new(mode, (1, 1)).save(carrier, format.name, **metadata_options(page.metadata, format))
    carrier.seek(0)
    options: dict[str, Any] = (
        {"Q": JPEG_QUALITY, "subsample_mode": "off"} if format is JPEG else {"compression": 2, "filter": "up"}
    )
    with _vips_image(page, path) as image, tempfile.TemporaryFile(dir=path.parent) as bare, path.open("wb") as file:
        target = pyvips.Target.new_to_descriptor(bare.fileno())
        try:
            getattr(image, f"{format.name.lower()}save_target")(target, keep="none", **options)
        except pyvips.Error as error:
            raise OSError(" ".join(error.detail.split()) or error.message) from error
        bare.seek(0)
        file.write(read_header(bare)[0] + read_header(carrier)[1])
        shutil.copyfileobj(bare, file)
