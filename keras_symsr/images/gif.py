"""GIF, through Pillow."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image

from keras_symsr.images import convert, pillow
from keras_symsr.images.picture import Picture
from keras_symsr.imaging.raster import check_size


def read(path: Path) -> Picture:
    content = path.read_bytes()
    # Pillow sets aside the first frame's memory as it opens the file.
    check_size(*struct.unpack_from("<HH", content, 6))
    picture = pillow.read_frames(GifImagePlugin.GifImageFile, content)
    # A transparent colour also stands for "unchanged since the last frame".
    if picture.pages[0].alpha and all(page.open().array()[..., -1].all() for page in picture.pages):
        picture = replace(picture, pages=[convert.without_extras(replace(page, alpha=False)) for page in picture.pages])
    # GIF counts repeats, where the others count plays.
    return replace(picture, plays=picture.plays + (picture.plays > 0 and b"NETSCAPE2.0" in content))


def _paletted(image: Image.Image) -> Image.Image:
    """The frame in 255 colours and one for transparency, cut at half opacity so that outlines keep their place."""
    if image.mode == "L":
        return image
    paletted = image.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=0)
    if image.has_transparency_data:
        colours = paletted.getpalette() or []
        paletted.putpalette(colours + [0] * (768 - len(colours)))
        paletted.paste(255, mask=Image.fromarray(np.asarray(image.getchannel("A")) < 128))
        paletted.info["transparency"] = 255
    return paletted


def write(picture: Picture, path: Path) -> None:
    frames = [_paletted(pillow.image_of(page)) for page in picture.pages]
    # With no count at all, it plays once.
    repeats = max(picture.plays - 1, 0) if picture.animated and picture.plays != 1 else None
    disposal = 2 if picture.pages[0].alpha else 1
    pillow.save_frames(picture, frames, path, "GIF", loop=repeats, disposal=disposal, optimize=False)
