"""TIFF: its pages and their tags. The samples are read in tiff_samples.py."""

import json
import logging
import math
import mmap
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from isal import isal_zlib
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, PHOTOMETRIC

from keras_symsr.errors import InputError
from keras_symsr.images import exif, fax, ifd, measurements
from keras_symsr.images.ifd import Directory, Entry
from keras_symsr.images.measurements import Measurements
from keras_symsr.images.metadata import with_iptc
from keras_symsr.images.picture import COLOUR_CHANNELS, Metadata, Page, Picture
from keras_symsr.images.tiff_samples import lab_signs, samples
from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.resize import from_unit, to_unit

logging.getLogger("tifffile").addHandler(logging.NullHandler())

_EXIF_TAGS = exif.DESCRIPTIVE | {IFD.Exif, IFD.GPSInfo, Base.Orientation}
_RESOLUTION_TAGS = {Base.XResolution, Base.YResolution, Base.ResolutionUnit}
_BLOCKS = {Base.XMLPacket, Base.IPTCNAA, Base.ImageResources, Base.InterColorProfile}
_WANTED = {*_EXIF_TAGS, *_RESOLUTION_TAGS, *_BLOCKS, *measurements.TAGS, Base.ExtraSamples}
_PHOTOSHOP_LAYERS = 37724
_PHOTOMETRIC = {"ink": 0, "grey": 1, "rgb": 2, "cmyk": 5, "lab": 8}
_STRIP_BYTES, _MOST_CLASSIC_BYTES = 1 << 20, 4_000_000_000


def _measurements(tags: Directory, page: tifffile.TiffPage, first: tifffile.TiffPage) -> Measurements:
    dialect = "imagej" if first.is_imagej else "ome" if first.is_ome else "shaped" if page.is_shaped else ""
    is_imagej = dialect == "imagej"
    own = {*measurements.TAGS, *([Base.ImageDescription] if dialect else []), *(_RESOLUTION_TAGS if is_imagej else [])}
    # An alpha that does not come first is enlarged as any band is, and stays marked.
    if page.extrasamples[:1] == (tifffile.EXTRASAMPLE.UNSPECIFIED,):
        own.add(Base.ExtraSamples)
    kept, leading = {tag: entry for tag, entry in tags.items() if tag in own}, []
    if dialect == "shaped" and not page.description.startswith("{"):
        del kept[Base.ImageDescription]
    elif dialect == "shaped":
        leading = json.loads(page.description)["shape"]
        pages = math.prod(leading) // page.size
        while leading and math.prod(leading) > pages:
            leading.pop()
    return Measurements(kept, dialect, tuple(leading))


def _metadata(tags: Directory, page: tifffile.TiffPage, first: tifffile.TiffPage) -> Metadata:
    measured = _measurements(tags, page, first)
    dropped = {Base.ImageDescription} if measured.dialect else set()
    described = {tag: entry for tag, entry in tags.items() if tag in _EXIF_TAGS - dropped}
    ifd.subdirectory(described, IFD.Exif).pop(IFD.Interop, None)
    iptc = ifd.data(tags, Base.IPTCNAA) or ifd.data(tags, Base.ImageResources)
    return Metadata(
        dpi=exif.stated_dpi(tags),
        icc=ifd.data(tags, Base.InterColorProfile) or None,
        exif=exif.Exif(described),
        xmp=with_iptc(ifd.data(tags, Base.XMLPacket) or None, iptc),
        measurements=measured,
    )


def _masked(page: Page, mask: Page) -> Page:
    """A mask says which pixels count, as alpha does."""
    count = COLOUR_CHANNELS[page.colour]

    def open_pixels() -> Raster:
        pixels, shown = page.open(), mask.open()
        if page.alpha or (shown.height, shown.width) != (pixels.height, pixels.width):
            raise InputError("a TIFF with a mask of another size, or with a mask and alpha, is not supported")

        def read(top: int, bottom: int) -> np.ndarray:
            rows, alpha = pixels.read(top, bottom), from_unit(to_unit(shown.read(top, bottom)[..., :1]), pixels.dtype)
            return np.dstack([rows[..., :count], alpha, rows[..., count:]])

        return replace(pixels, channels=pixels.channels + 1, read=read)

    return replace(page, open=open_pixels, alpha=True, bilevel=False)


def _points_onward(file: tifffile.TiffFile) -> bool:
    """tifffile stops quietly at a page that it cannot reach, which would lose the rest."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _full_size_pages(file: tifffile.TiffFile, head: bytes) -> list[tifffile.TiffPage]:
    pages = [page.aspage() for page in file.pages]
    if not pages or _points_onward(file):
        raise InputError("the file is damaged or truncated")
    # Previews and pyramid levels are not pages.
    full_size = [page for page in pages if not page.is_reduced]
    is_mosaic = any(page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for page in pages)
    if pages[0].is_dng or is_mosaic or head[8:11] == b"CR\2" or (not full_size and pages[0].subifds):
        raise InputError("camera raw files are not supported: develop it to TIFF or JPEG first")
    return full_size or pages


def _planes_without_directories(file: tifffile.TiffFile, page: tifffile.TiffPage) -> int:
    """ImageJ and others store a large stack with one directory, and the further planes after the first."""
    if len(file.pages) > 1 or not (page.is_imagej or page.is_shaped or page.is_stk):
        return 0
    count = (file.imagej_metadata or {}).get("images", 1) if page.is_imagej else file.series[0].size // page.size
    if count > 1 and not page.is_final:
        raise InputError("a TIFF with a compressed stack in one directory is not supported")
    if count > 1 and page.dataoffsets[0] + count * page.nbytes > file.filehandle.size:
        raise InputError("the file is truncated")
    return count - 1


def read(path: Path) -> Picture:
    pages: list[Page] = []
    with (
        path.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        # For that microscope's files, it would take pages for frames with no tags of their own.
        tifffile.TiffFile(stream, is_scanimage=False) as file,
    ):
        stored, reader = _full_size_pages(file, content[:16]), ifd.Reader(content)
        for page in stored:
            metadata = _metadata(reader.directory(page.offset, _WANTED), page, stored[0])
            keep_values = stored[0].is_imagej or measurements.NO_DATA in metadata.measurements.tags
            if page.is_mask and pages:
                pages[-1] = _masked(pages[-1], samples(path, page))
                continue
            # Programs that read maps go by the georeferencing alone.
            orientation = 1 if metadata.measurements.is_placed else None
            pages.append(replace(samples(path, page, keep_values), metadata=metadata, orientation=orientation))
        for plane in range(1, 1 + _planes_without_directories(file, page)):
            further = samples(path, page, keep_values, plane * page.nbytes)
            # They are measurements as the first is, but only that has the description.
            pages.append(
                replace(further, metadata=Metadata(measurements=Measurements(dialect=metadata.measurements.dialect)))
            )
        return Picture(pages, left_out=("the Photoshop layers",) if _PHOTOSHOP_LAYERS in stored[0].tags else ())


def _strips(raster: Raster, rows: int, bilevel: bool) -> Iterator[bytes]:
    for block in raster.strips(rows):
        for strip in np.split(block, range(rows, len(block), rows)):
            if bilevel:
                yield fax.encoded(strip[..., 0] < 128)
                continue
            stored = strip.astype(strip.dtype.newbyteorder("<"), "C")
            if strip.dtype.kind != "f":
                np.subtract(strip[:, 1:], strip[:, :-1], out=stored[:, 1:])
            yield isal_zlib.compress(stored.data, 1)


def _described(metadata: Metadata) -> Directory:
    tags = {tag: entry for tag, entry in metadata.exif.tags.items() if tag in _EXIF_TAGS and entry}
    tags |= exif.resolution_tags(metadata.dpi or metadata.aspect or (1, 1), unit=2 if metadata.dpi else 1)
    if metadata.xmp:
        tags[Base.XMLPacket] = Entry(ifd.BYTE, metadata.xmp)
    if metadata.icc:
        tags[Base.InterColorProfile] = Entry(ifd.UNDEFINED, metadata.icc)
    return tags | metadata.measurements.tags


def _write_page(file: BinaryIO, page: Page, big: bool) -> Directory:
    """Writes the samples, and returns the directory for them."""
    raster = page.open()
    if page.colour == "lab":
        signs = lab_signs(raster)
        raster = raster.mapped(lambda rows: rows ^ signs)
    rows, offsets = min(raster.height, max(1, _STRIP_BYTES * raster.height // raster.nbytes)), [file.tell()]
    for strip in _strips(raster, rows, page.bilevel):
        offsets.append(offsets[-1] + file.write(strip))
    extras = [2] * page.alpha + [0] * (raster.channels - COLOUR_CHANNELS[page.colour] - page.alpha)
    shorts: dict[int, list[int]] = {
        Base.BitsPerSample: [1 if page.bilevel else 8 * raster.dtype.itemsize] * raster.channels,
        Base.Compression: [COMPRESSION.CCITTFAX4 if page.bilevel else COMPRESSION.ADOBE_DEFLATE],
        Base.PhotometricInterpretation: [_PHOTOMETRIC["ink" if page.bilevel else page.colour]],
        Base.SamplesPerPixel: [raster.channels],
        Base.PlanarConfiguration: [1],
        Base.Predictor: [] if page.bilevel or raster.dtype.kind == "f" else [2],
        Base.ExtraSamples: extras,
        Base.SampleFormat: {"i": [2], "f": [3]}.get(raster.dtype.kind, []) * raster.channels,
    }
    longs = {Base.ImageWidth: raster.width, Base.ImageLength: raster.height, Base.RowsPerStrip: rows}
    places = {Base.StripOffsets: offsets[:-1], Base.StripByteCounts: np.diff(offsets).tolist()}
    tags: Directory = {tag: Entry.of(ifd.SHORT, *values) for tag, values in shorts.items() if values}
    tags |= {tag: Entry.of(ifd.LONG, value) for tag, value in longs.items()}
    tags |= {tag: Entry.of(ifd.LONG8 if big else ifd.LONG, *values) for tag, values in places.items()}
    described = _described(page.metadata)
    if page.alpha:
        described.pop(Base.ExtraSamples, None)
    return tags | described


def write(picture: Picture, path: Path) -> None:
    """Not through tifffile, which cannot write EXIF's directories."""
    big = sum(page.open().nbytes for page in picture.pages) > _MOST_CLASSIC_BYTES
    with path.open("wb") as file:
        pointer = file.write(ifd.header(0, big)) - (8 if big else 4)
        for page in picture.pages:
            tags = _write_page(file, page, big)
            start = file.tell() + file.write(bytes(file.tell() % 2))
            directory, following = ifd.encoded(tags, start, big)
            file.seek(pointer)
            file.write(struct.pack("<Q" if big else "<I", start))
            file.seek(start)
            file.write(directory)
            pointer = following
