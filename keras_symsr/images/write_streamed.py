"""Single PNGs and JPEGs, of any size.

libvips encodes the pixels, but always states a resolution and rewrites EXIF. So Pillow writes the
metadata, around a one-pixel image, and that takes the place of libvips's own.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import pyvips
from PIL import Image

from keras_symsr.images import vips
from keras_symsr.images.formats import PNG, Format
from keras_symsr.images.picture import PILLOW_MODES, Page
from keras_symsr.images.write_frames import JPEG_QUALITY, metadata_options

_MOST_BYTES_IN_MEMORY = 1 << 27
# With no metadata, libvips writes far less than this before the pixels.
_MOST_HEADER_BYTES = 1024
_HeaderReader: TypeAlias = Callable[[IO[bytes]], tuple[bytes, bytes]]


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


class _Splicer:
    """Takes libvips's bytes, and writes them with other metadata in the header."""

    def __init__(self, file: IO[bytes], read_header: _HeaderReader, metadata: bytes) -> None:
        self._file, self._read_header, self._metadata = file, read_header, metadata
        self._start: bytes | None = b""
        # An exception cannot pass through libvips, so it waits here.
        self.error: OSError | None = None

    def write(self, chunk: bytes) -> int:
        try:
            if self._start is None:
                self._file.write(chunk)
            else:
                self._start += bytes(chunk)
                if len(self._start) > _MOST_HEADER_BYTES:
                    self.finish()
        except OSError as error:
            self.error = error
            return -1
        return len(chunk)

    def finish(self) -> None:
        if self._start is not None:
            start, self._start = io.BytesIO(self._start), None
            self._file.write(self._read_header(start)[0] + self._metadata + start.read())


def write_streamed(page: Page, format: Format, path: Path) -> None:
    read_header = _png_header if format is PNG else _jpeg_header
    carrier = io.BytesIO()
    mode = PILLOW_MODES[page.colour]
    Image.new(mode, (1, 1)).save(carrier, format.name, **metadata_options(page.metadata, format))
    carrier.seek(0)
    with _vips_image(page, path) as image, path.open("wb") as file:
        splicer, target = _Splicer(file, read_header, read_header(carrier)[1]), pyvips.TargetCustom()
        target.on_write(splicer.write)
        try:
            if format is PNG:
                # A light compression level: on enlarged pictures, higher ones take far longer to save a little.
                image.pngsave_target(target, keep="none", compression=2, filter="up")
            else:
                image.jpegsave_target(target, keep="none", Q=JPEG_QUALITY, subsample_mode="off")
        except pyvips.Error as error:
            raise splicer.error or OSError(vips.reason(error)) from error
        if splicer.error:
            raise splicer.error
        splicer.finish()
