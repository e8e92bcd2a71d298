"""Formats that Pillow decodes whole: GIF, WebP, BMP, and animated PNG."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageSequence

from keras_symsr.images.formats import BMP, GIF, WEBP, Format
from keras_symsr.images.picture import Metadata, Page, Picture
from keras_symsr.imaging.raster import Raster, check_size


def continuous_tone(image: Image.Image) -> Image.Image:
    """Expands palettes, single bits, colour keys and premultiplied alpha. Other modes pass unchanged."""
    if image.mode not in ("1", "L", "LA", "La", "P", "PA", "RGB", "RGBX", "RGBa"):
        return image
    base = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return image.convert(base + "A" * image.has_transparency_data)


def samples(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image))


def frames_picture(
    plugin: Callable[[io.BytesIO], ImageFile.ImageFile], path: Path, format: Format, metadata: Metadata | None = None
) -> Picture:
    data = path.read_bytes()
    # The plug-in itself, not Image.open, whose own size limit is below ours.
    with plugin(io.BytesIO(data)) as image:
        check_size(*image.size, getattr(image, "n_frames", 1))
        frames = [continuous_tone(frame).copy() for frame in ImageSequence.Iterator(image)]
        info = frames[0].info
    # An animated PNG may begin with a still that only viewers without animation show.
    frames = frames[1:] if info.get("default_image") else frames
    alpha = any(frame.has_transparency_data for frame in frames)
    if alpha and format is GIF:
        # GIFs use a transparent colour for "unchanged since the last frame" too.
        alpha = any(np.asarray(frame.convert("RGBA"))[..., 3].min() == 0 for frame in frames)
    grey = all(frame.mode in ("L", "LA") for frame in frames)
    metadata = metadata or Metadata(
        dpi=info["dpi"] if all(info.get("dpi", (0,))) else None,
        icc=info.get("icc_profile"),
        exif=info.get("exif"),
        xmp=info.get("xmp"),
    )
    pages = [
        Page(
            partial(Raster.of, samples(frame.convert(("L" if grey else "RGB") + "A" * alpha))),
            "grey" if grey else "rgb",
            alpha,
            metadata,
            frame.info.get("duration", 0) if len(frames) > 1 else None,
        )
        for frame in frames
    ]
    plays = info.get("loop", 1)
    # GIF counts repeats, where the others count plays.
    plays += format is GIF and bool(info.get("loop"))
    return Picture(pages, format, plays, lossy=format is WEBP and b"VP8 " in data and b"VP8L" not in data)


def read_gif(path: Path) -> Picture:
    from PIL.GifImagePlugin import GifImageFile

    return frames_picture(GifImageFile, path, GIF)


def read_webp(path: Path) -> Picture:
    from PIL.WebPImagePlugin import WebPImageFile

    return frames_picture(WebPImageFile, path, WEBP)


def read_bmp(path: Path) -> Picture:
    from PIL.BmpImagePlugin import BmpImageFile

    return frames_picture(BmpImageFile, path, BMP)
