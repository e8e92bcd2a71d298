"""JPEG and MPO. Pillow reads the markers, and libvips the pixels, a strip at a time."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from PIL import JpegImagePlugin, MpoImagePlugin

from keras_symsr.images import pillow, vips
from keras_symsr.images.exif import Exif, stated_dpi
from keras_symsr.images.metadata import with_iptc
from keras_symsr.images.picture import PILLOW_MODES, Metadata, Page, Picture
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.imaging.strength import table_step

COLOURS = {mode: colour for colour, mode in PILLOW_MODES.items()}
_SEGMENT_BYTES = 65500
_FRAME, _SCAN, _END, _LAST_RESTART = 0xC0, 0xDA, b"\xff\xd9", b"\xff\xd7"
# Restart markers count to eight, and one follows each row of blocks.
_RESTART_CYCLE_ROWS = 64
# What cameras append to a JPEG, by a mark that it holds.
_APPENDED = {
    "the gain map": rb"hdrgm|HDRGainMap|urn:iso:std:iso:ts:21496",
    "the motion clip": rb"ftyp(mp4|iso|qt)",
    "the depth map": rb"[Dd]epth_?[Mm]ap|apdi:|depthData",
}


def _segments(content: bytes | mmap.mmap) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each, up to the first scan's header."""
    start, marker = 2, 0
    while marker != _SCAN:
        # Fill bytes, and at times rubbish, may lie between segments.
        found = re.compile(rb"\xff[\xc0-\xfe]").search(content, start)
        if not found:
            return
        marker, size = struct.unpack_from(">xBH", content, start := found.start())
        yield marker, start, start + 2 + size
        start += 2 + size


def step(image: JpegImagePlugin.JpegImageFile) -> float:
    table = image.quantization.get(image.layer[0][3])
    return table_step(table) if table else 0


def _metadata(image: JpegImagePlugin.JpegImageFile) -> Metadata:
    info, exif = image.info, Exif.parse(image.info.get("exif"))
    # Pillow's own "dpi" is 72 when the file has EXIF and states none.
    stated_in_jfif = info.get("jfif_unit") in (1, 2) and all(info["jfif_density"])
    return Metadata(
        dpi=info["dpi"] if stated_in_jfif else stated_dpi(exif.tags),
        icc=info.get("icc_profile"),
        exif=exif,
        xmp=with_iptc(info.get("xmp"), info.get("photoshop", {}).get(0x0404, b"")),
        text={"Comment": info["comment"].decode("latin-1")} if "comment" in info else {},
    )


def _further_views(image: JpegImagePlugin.JpegImageFile, path: Path) -> list[Page]:
    """An MPO's other pictures. The previews, depth maps and gain maps that cameras append to a JPEG are not pages."""
    if not isinstance(image, MpoImagePlugin.MpoImageFile):
        return []
    assert image.mpinfo is not None
    pages = []
    for number, entry in list(enumerate(image.mpinfo[0xB002]))[1:]:
        kind = entry["Attribute"]["MPType"]
        if kind.startswith("Multi-Frame") or (path.suffix.lower() == ".mpo" and "Thumbnail" not in kind):
            image.seek(number)
            check_size(*image.size)
            pixels = partial(Raster.of, pillow.samples(image))
            pages.append(Page(pixels, COLOURS[image.mode], False, _metadata(image), jpeg_step=step(image)))
    return pages


def _left_out(content: mmap.mmap, image: JpegImagePlugin.JpegImageFile) -> tuple[str, ...]:
    end = content.find(_END, max(end for _, _, end in _segments(content)))
    names = [name for name, mark in _APPENDED.items() if end > 0 and re.compile(mark).search(content, end)]
    if any(body.startswith(b"http://ns.adobe.com/xmp/extension/") for _, body in image.applist):
        names.append("the extended XMP")
    if any(marker == "APP11" and b"c2pa" in body for marker, body in image.applist):
        names.append("the content credentials")
    return tuple(names)


def read(path: Path) -> Picture:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        image = JpegImagePlugin.jpeg_factory(file)
        check_size(*image.size)
        pixels, left_out = partial(vips.streamed, path, "jpegload"), _left_out(content, image)
        first = Page(pixels, COLOURS[image.mode], False, _metadata(image), jpeg_step=step(image))
        return Picture([first, *_further_views(image, path)], lossy=True, left_out=left_out)


def _options(metadata: Metadata) -> tuple[dict[str, Any], list[str]]:
    """Pillow's `save` arguments, and what is too long for a segment."""
    comment = metadata.text.get("Comment", "")
    options = pillow.metadata_options(metadata)
    options["comment"] = comment.encode("latin-1" if max(comment, default="") <= "\xff" else "utf-8", "replace")
    names = {"exif": "the EXIF", "xmp": "the XMP", "comment": "the comment"}
    too_long = [key for key in names if len(options.get(key, b"")) > _SEGMENT_BYTES]
    return {key: value for key, value in options.items() if key not in too_long}, [names[key] for key in too_long]


def encoded(page: Page, quality: int | None, **options: Any) -> Iterator[bytes]:
    """One JPEG of any size. Strips are encoded alone and joined at restart markers, where a decoder starts afresh."""
    raster = page.open()
    for number, strip in enumerate(raster.strips(_RESTART_CYCLE_ROWS)):
        stream, settings = io.BytesIO(), {"quality": quality, "subsampling": 0, "restart_marker_rows": 1}
        pillow.image_of(page, strip).save(stream, "JPEG", **settings, **({} if number else options))
        content = stream.getvalue()
        places = {marker: (start, end) for marker, start, end in _segments(content)}
        height, scan = places[_FRAME][0] + 5, places[_SCAN][1]
        yield _LAST_RESTART if number else content[:height] + raster.height.to_bytes(2) + content[height + 2 : scan]
        yield content[scan : -len(_END)]
    yield _END


def write(picture: Picture, path: Path) -> list[str]:
    quality, (options, left_out) = picture.quality, _options(picture.pages[0].metadata)
    if len(picture.pages) == 1:
        with path.open("wb") as file:
            file.writelines(encoded(picture.pages[0], quality, **options))
        return left_out
    frames = [*map(pillow.image_of, picture.pages)]
    for frame, page in zip(frames[1:], picture.pages[1:], strict=True):
        frame.encoderinfo = {"exif": b"", "xmp": b""} | _options(page.metadata)[0]
    pillow.save_frames(picture, frames, path, "MPO", quality=quality, subsampling=0, **options)
    return left_out
