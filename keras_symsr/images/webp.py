"""WebP, through Pillow."""

from pathlib import Path

from PIL import WebPImagePlugin

from keras_symsr.images import pillow
from keras_symsr.images.picture import Picture
from keras_symsr.imaging.raster import check_size


def read(path: Path) -> Picture:
    content = path.read_bytes()
    if content[12:16] == b"VP8X":
        # The decoder sets aside the canvas as it opens the file.
        check_size(*(1 + int.from_bytes(content[start : start + 3], "little") for start in (24, 27)))
    picture = pillow.read_frames(WebPImagePlugin.WebPImageFile, content)
    is_lossy = b"VP8 " in content and b"VP8L" not in content
    return pillow.as_lossy(picture, len(content)) if is_lossy else picture


def write(picture: Picture, path: Path) -> None:
    options = pillow.metadata_options(picture.pages[0].metadata)
    # `exact` keeps the colour under alpha 0, which a texture may need.
    options |= {"quality": picture.quality} if picture.quality else {"lossless": True, "quality": 20, "method": 1}
    pillow.save_frames(picture, [*map(pillow.image_of, picture.pages)], path, "WEBP", exact=True, **options)
