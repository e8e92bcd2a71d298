"""TIFF, strip by strip and page by page, through tifffile."""

import os
import struct
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from keras_symsr.cores import core_count
from keras_symsr.images import exif
from keras_symsr.images.picture import COLOUR_CHANNELS, Page, Picture
from keras_symsr.imaging.raster import Raster

_PHOTOMETRIC = {"grey": "minisblack", "rgb": "rgb", "cmyk": "separated", "lab": "cielab"}
_STRIP_BYTES = 1 << 20
# tifffile refuses to write pointers to EXIF directories, so these unused neighbours hold their places.
_PLACEHOLDERS = {IFD.Exif - 1: IFD.Exif, IFD.GPSInfo - 1: IFD.GPSInfo}


def _compressed(strip: np.ndarray) -> bytes:
    strip = np.ascontiguousarray(strip, strip.dtype.newbyteorder("<"))
    if strip.dtype.kind != "f":
        differences = strip.copy()
        differences[:, 1:] -= strip[:, :-1]
        strip = differences
    return zlib.compress(strip.data, 1)


def _strips(raster: Raster, rows: int) -> Iterator[bytes]:
    step = max(1, raster.strip_rows // rows) * rows
    with ThreadPoolExecutor(core_count()) as pool:
        for top in range(0, raster.height, step):
            block = raster.read(top, min(top + step, raster.height))
            yield from pool.map(_compressed, np.split(block, range(rows, len(block), rows)))


def _tags(page: Page) -> list[tuple[Any, ...]]:
    stated = exif.parse(page.metadata.exif)
    texts = {tag: stated[tag] for tag in exif.DESCRIPTIVE_TAGS if isinstance(stated.get(tag), str)}
    tags: list[tuple[Any, ...]] = [
        (tag, "s", 0, text.encode("latin-1", "replace"), False) for tag, text in texts.items()
    ]
    tags += [(holder, "I", 1, 0, False) for holder, pointer in _PLACEHOLDERS.items() if pointer in stated]
    if page.metadata.xmp:
        tags.append((Base.XMLPacket, "B", len(page.metadata.xmp), page.metadata.xmp, False))
    return tags


def _write_page(file: tifffile.TiffWriter, page: Page) -> None:
    raster = page.open()
    if page.colour == "lab":
        half = np.iinfo(raster.dtype).max // 2 + 1
        sign = np.array([0, half, half] + [0] * (raster.channels - 3), raster.dtype)
        raster = raster.mapped(lambda rows: rows ^ sign)
    extras = raster.channels - COLOUR_CHANNELS[page.colour] - page.alpha
    rows = min(raster.height, max(1, _STRIP_BYTES * raster.height // raster.nbytes))
    file.write(
        _strips(raster, rows),
        shape=(raster.height, raster.width, raster.channels)[: 2 + (raster.channels > 1)],
        dtype=raster.dtype,
        photometric=_PHOTOMETRIC[page.colour],
        planarconfig="contig" if raster.channels > 1 else None,
        extrasamples=["unassalpha"] * page.alpha + ["unspecified"] * extras,
        rowsperstrip=rows,
        compression="adobe_deflate",
        predictor=raster.dtype.kind != "f",
        resolution=page.metadata.dpi or page.metadata.aspect,
        resolutionunit="inch" if page.metadata.dpi else "none",
        iccprofile=page.metadata.icc,
        extratags=_tags(page),
        metadata=None,
        software=False,
    )


def _link_exif_directories(path: Path, pages: list[Page]) -> None:
    with tifffile.TiffFile(path) as file:
        big = file.is_bigtiff
        holders = [
            (page, tag, _PLACEHOLDERS[tag.code])
            for page, written in zip(pages, file.pages, strict=True)
            for tag in written.aspage().tags
            if tag.code in _PLACEHOLDERS
        ]
    with path.open("r+b") as stream:
        header = stream.read(16 if big else 8)
        for page, tag, pointer in holders:
            directory = ImageFileDirectory_v2(header, group=pointer)
            directory.update(exif.parse(page.metadata.exif).get_ifd(pointer))
            directory.pop(IFD.Interop, None)
            start = stream.seek(stream.seek(0, os.SEEK_END) % 2, os.SEEK_END)
            stream.write(directory.tobytes(start))
            stream.seek(tag.offset)
            stream.write(struct.pack("<HHQQ" if big else "<HHII", pointer, 16 if big else 4, 1, start))


def write_tiff(picture: Picture, path: Path) -> None:
    big = sum(page.open().nbytes for page in picture.pages) > 4_000_000_000
    with tifffile.TiffWriter(path, bigtiff=big, byteorder="<") as file:
        for page in picture.pages:
            _write_page(file, page)
    _link_exif_directories(path, picture.pages)
