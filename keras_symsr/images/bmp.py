"""BMP, through Pillow."""

import struct
from pathlib import Path

from PIL import BmpImagePlugin

from keras_symsr.images import pillow
from keras_symsr.images.picture import Picture


def read(path: Path) -> Picture:
    return pillow.read_frames(BmpImagePlugin.BmpImageFile, path.read_bytes())


def write(picture: Picture, path: Path) -> None:
    page = picture.pages[0]
    # Zero means "not stated". Pillow's default would claim 96.
    image, dpi = pillow.image_of(page), page.metadata.dpi or (0, 0)
    if not page.alpha:
        image.save(path, "BMP", dpi=dpi)
        return
    # Pillow writes alpha under a header that tells readers to ignore it. BITMAPV4HEADER declares it.
    pixels, per_metre = image.convert("RGBA").tobytes("raw", "BGRA", 0, -1), (round(each / 0.0254) for each in dpi)
    masks = 0xFF0000, 0xFF00, 0xFF, 0xFF000000
    header = struct.pack(
        "<IiiHHIIiiII4I4s48x", 108, *image.size, 1, 32, 3, len(pixels), *per_metre, 0, 0, *masks, b"BGRs"
    )
    path.write_bytes(struct.pack("<2sI4xI", b"BM", 122 + len(pixels), 122) + header + pixels)
