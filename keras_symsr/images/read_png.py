"""PNG: chunks through Pillow, pixels through libvips, which keeps 16 bits."""

import os
from pathlib import Path
from typing import Any

from PIL import PngImagePlugin

from keras_symsr.errors import InputError
from keras_symsr.images import vips
from keras_symsr.images.formats import PNG
from keras_symsr.images.picture import Metadata, Page, Picture
from keras_symsr.images.read_frames import frames_picture
from keras_symsr.imaging.raster import Raster, check_size

_COLOUR_CHUNKS = b"gAMA", b"cHRM", b"sRGB", b"cICP"
_DESCRIPTIVE_CHUNKS = b"iCCP", b"pHYs", b"eXIf", b"tEXt", b"zTXt", b"iTXt"


def _chunks(path: Path) -> tuple[dict[Any, Any], dict[str, str], dict[bytes, bytes]]:
    """Skips over the pixels, since EXIF and text may follow them."""
    colour_chunks = {}
    with path.open("rb") as file:
        file.seek(len(PNG.signatures[0]))
        stream = PngImagePlugin.PngStream(file)
        size, name = os.fstat(file.fileno()).st_size, b""
        while name != b"IEND" and file.tell() + 8 <= size:
            name, start, length = stream.read()
            if start + length > size:
                raise InputError("the file is truncated")
            if name in _COLOUR_CHUNKS:
                colour_chunks[name] = file.read(length)
            elif name in _DESCRIPTIVE_CHUNKS:
                stream.call(name, start, length)
            file.seek(start + length + 4)
    return stream.im_info, dict(stream.im_text), colour_chunks


def _metadata(path: Path) -> Metadata:
    info, text, colour_chunks = _chunks(path)
    exif = info.get("exif")
    if not exif and "Raw profile type exif" in text:
        exif = bytes.fromhex("".join(text["Raw profile type exif"].split("\n")[3:]))
    # ImageMagick and GIMP repeat EXIF, XMP and IPTC, location and all, under these keys.
    repeats = "raw profile type", "exif", "xml:com.adobe.xmp", "xmp", "iptc", "thumb::"
    return Metadata(
        dpi=info["dpi"] if all(info.get("dpi", (0,))) else None,
        aspect=info.get("aspect"),
        icc=info.get("icc_profile"),
        exif=exif,
        xmp=info.get("xmp"),
        colour_chunks=colour_chunks,
        text={key: value for key, value in text.items() if not key.lower().startswith(repeats)},
    )


def read_png(path: Path) -> Picture:
    with PngImagePlugin.PngImageFile(path) as header:
        check_size(*header.size)
        animated = header.is_animated
    if animated:
        return frames_picture(PngImagePlugin.PngImageFile, path, PNG, _metadata(path))
    image = vips.load(path, "pngload", unlimited=True)

    def open_pixels() -> Raster:
        return vips.streamed(vips.load(path, "pngload", unlimited=True))

    return Picture([Page(open_pixels, vips.colour_of(image), image.bands in (2, 4), _metadata(path))], PNG)
