"""TGA, through Pillow."""

from pathlib import Path

from PIL import TgaImagePlugin

from keras_symsr.images import pillow
from keras_symsr.images.picture import Picture


def read(path: Path) -> Picture:
    return pillow.read_frames(TgaImagePlugin.TgaImageFile, path.read_bytes())


def write(picture: Picture, path: Path) -> None:
    pillow.image_of(picture.pages[0]).save(path, "TGA")
