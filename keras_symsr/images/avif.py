"""AVIF: through Pillow, but for more than 8 bits, which it would cut, through imagecodecs."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin

from keras_symsr.errors import InputError
from keras_symsr.images import colour_tags, convert, pillow
from keras_symsr.images.boxes import boxes
from keras_symsr.images.picture import Picture
from keras_symsr.imaging.raster import check_size
from keras_symsr.imaging.resize import widened

_SPEED, _DEEP_BITS = 8, 10


def read(path: Path) -> Picture:
    content = path.read_bytes()
    properties = list(boxes(content))
    flags = next((body[2] for name, body in properties if name == b"av1C"), 0)
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    with AvifImagePlugin.AvifImageFile(io.BytesIO(content)) as image:
        check_size(*image.size, image.n_frames)
        metadata, frames = pillow.metadata_of(image.info), image.n_frames
    # A profile, where there is one, overrules the code points.
    for body in [body for name, body in properties if name == b"colr" and body.startswith(b"nclx")][:1]:
        metadata = metadata if metadata.icc else replace(metadata, colour_chunks=colour_tags.cicp(body[5], body[7]))
    if bits == 8:
        # Pillow does not say how often a sequence plays, and writes all to play for ever.
        picture = replace(pillow.read_frames(AvifImagePlugin.AvifImageFile, content, metadata), plays=0)
    elif frames == 1:
        picture = Picture([pillow.page_of(widened(np.atleast_3d(imagecodecs.avif_decode(content)), bits), metadata)])
    else:
        raise InputError("animated AVIF of more than 8 bits is not supported")
    left_out = ("the gain map",) if any(name == b"iinf" and b"tmap" in body for name, body in properties) else ()
    # The container's rotation, which Pillow gives as EXIF's, is the only one that counts.
    pages = [replace(page, orientation=metadata.exif.orientation or 1) for page in picture.pages]
    return pillow.as_lossy(replace(picture, pages=pages, left_out=left_out), len(content))


def write(picture: Picture, path: Path) -> list[str]:
    page, quality = picture.pages[0], picture.quality
    if page.open().dtype == np.uint8:
        options = pillow.metadata_options(page.metadata) | {"quality": quality, "speed": _SPEED, "subsampling": "4:4:4"}
        pillow.save_frames(picture, [*map(pillow.image_of, picture.pages)], path, "AVIF", **options)
        return []
    primaries, transfer, *_ = page.metadata.colour_chunks.get(b"cICP", colour_tags.SRGB)
    pixels = convert.in_srgb(page).open().array() >> (16 - _DEEP_BITS)
    settings: dict[str, Any] = {
        "speed": _SPEED,
        "pixelformat": imagecodecs.AVIF.PIXEL_FORMAT.YUV444,
        "bitspersample": _DEEP_BITS,
        "primaries": primaries,
        "transfer": transfer,
    }
    path.write_bytes(imagecodecs.avif_encode(pixels, quality, **settings))
    return ["the EXIF and XMP"] if page.metadata.exif.tags or page.metadata.xmp else []
