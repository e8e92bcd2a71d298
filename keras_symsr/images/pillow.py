"""What the formats that Pillow decodes and encodes whole have in common."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageSequence

from keras_symsr.errors import InputError
from keras_symsr.images.exif import HEADER, Exif, stated_dpi
from keras_symsr.images.picture import PILLOW_MODES, Metadata, Page, Picture
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.imaging.strength import smoothed_step


def continuous_tone(image: Image.Image) -> Image.Image:
    """Expands palettes, single bits, colour keys and premultiplied alpha. Other modes pass unchanged."""
    if image.mode not in ("1", "L", "LA", "La", "P", "PA", "RGB", "RGBX", "RGBa"):
        return image
    base = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return image.convert(base + "A" * image.has_transparency_data)


def samples(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image))


def page_of(pixels: np.ndarray, metadata: Metadata, **facts: Any) -> Page:
    """Grey or RGB, with alpha if it has two or four channels."""
    channels = pixels.shape[2]
    return Page(partial(Raster.of, pixels), "rgb" if channels > 2 else "grey", channels % 2 == 0, metadata, **facts)


def metadata_of(info: dict[Any, Any]) -> Metadata:
    exif = Exif.parse(info.get("exif"))
    dpi = info["dpi"] if all(info.get("dpi", (0,))) else stated_dpi(exif.tags)
    return Metadata(dpi, icc=info.get("icc_profile") or None, exif=exif, xmp=info.get("xmp"))


def read_frames(
    plugin: Callable[[io.BytesIO], ImageFile.ImageFile], content: bytes, metadata: Metadata | None = None
) -> Picture:
    # The plug-in itself, not Image.open, whose own size limit is below ours.
    with plugin(io.BytesIO(content)) as image:
        check_size(*image.size, getattr(image, "n_frames", 1))
        bilevel = image.mode == "1"
        frames = [continuous_tone(frame).copy() for frame in ImageSequence.Iterator(image)]
    info = frames[0].info
    if unknown := {frame.mode for frame in frames} - {"L", "LA", "RGB", "RGBA"}:
        raise InputError(f"pixels of the mode {unknown.pop()} are not supported in this format")
    # An animated PNG may begin with a still that only viewers without animation show.
    frames = frames[1:] if info.get("default_image") else frames
    mode = "L" if all(frame.mode in ("L", "LA") for frame in frames) else "RGB"
    mode += "A" if any(frame.has_transparency_data for frame in frames) else ""
    metadata, pages = metadata or metadata_of(info), []
    for frame in frames:
        duration = frame.info.get("duration", 0) if len(frames) > 1 else None
        pages.append(page_of(samples(frame.convert(mode)), metadata, duration_ms=duration, bilevel=bilevel))
    return Picture(pages, info.get("loop", 1))


def as_lossy(picture: Picture, size: int) -> Picture:
    """From a file of `size` bytes whose codec smooths its blocks."""
    first = picture.pages[0].open()
    step = smoothed_step(8 * size / (first.width * first.height * len(picture.pages)))
    return replace(picture, pages=[replace(page, jpeg_step=step) for page in picture.pages], lossy=True)


def image_of(page: Page, pixels: np.ndarray | None = None) -> Image.Image:
    """The page, or some rows of it."""
    pixels = page.open().array() if pixels is None else pixels
    return Image.frombytes(
        PILLOW_MODES[page.colour] + "A" * page.alpha, pixels.shape[1::-1], np.ascontiguousarray(pixels)
    )


def metadata_options(metadata: Metadata) -> dict[str, Any]:
    """Pillow's `save` arguments."""
    exif = metadata.exif.encoded()
    options = {"dpi": metadata.dpi, "icc_profile": metadata.icc, "xmp": metadata.xmp, "exif": exif and HEADER + exif}
    return {key: value for key, value in options.items() if value}


def save_frames(picture: Picture, frames: list[Image.Image], path: Path, format: str, **options: Any) -> None:
    if picture.animated:
        options = {
            "duration": [round(page.duration_ms or 0) for page in picture.pages],
            "loop": picture.plays,
        } | options
    if len(frames) > 1:
        options |= {"save_all": True, "append_images": frames[1:]}
    frames[0].save(path, format, **{key: value for key, value in options.items() if value is not None})
