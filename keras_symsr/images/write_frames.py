"""Formats that Pillow encodes whole: GIF, WebP, BMP, animated PNG and MPO."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from keras_symsr.images.exif import HEADER
from keras_symsr.images.formats import BMP, GIF, JPEG, PNG, WEBP, Format
from keras_symsr.images.picture import PILLOW_MODES, Metadata, Page, Picture

JPEG_QUALITY = 95
_JPEG_SEGMENT_BYTES = 65500


def _png_chunks(metadata: Metadata) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    for name, data in metadata.colour_chunks.items():
        chunks.add(name, data)
    for key, text in metadata.text.items():
        chunks.add_text(key, text)
    if metadata.xmp:
        chunks.add(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp)
    if metadata.aspect and not metadata.dpi:
        chunks.add(b"pHYs", struct.pack(">IIB", *metadata.aspect, 0))
    return chunks


def metadata_options(metadata: Metadata, format: Format) -> dict[str, Any]:
    """Pillow's `save` arguments. What a format has no place for, Pillow ignores."""
    options: dict[str, Any] = {"dpi": metadata.dpi, "icc_profile": metadata.icc, "xmp": metadata.xmp}
    options["exif"] = metadata.exif and HEADER + metadata.exif.removeprefix(HEADER)
    if format is PNG:
        options["pnginfo"] = _png_chunks(metadata)
    if format is JPEG:
        options["comment"] = metadata.text.get("Comment", "").encode("latin-1", "replace")
        # Each has to fit one segment.
        options |= {key: None for key in ("exif", "xmp", "comment") if len(options[key] or b"") > _JPEG_SEGMENT_BYTES}
    if format is BMP:
        # Zero means "not stated". Pillow's default would claim 96.
        options["dpi"] = metadata.dpi or (0, 0)
    return {key: value for key, value in options.items() if value}


def _pillow_image(page: Page) -> Image.Image:
    pixels = page.open().array()
    mode = PILLOW_MODES[page.colour] + "A" * page.alpha
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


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


def _write_bmp_with_alpha(image: Image.Image, metadata: Metadata, path: Path) -> None:
    """Pillow writes alpha under a header that tells readers to ignore it. BITMAPV4HEADER declares it."""
    pixels = image.convert("RGBA").tobytes("raw", "BGRA", 0, -1)
    per_metre = (round(dpi / 0.0254) for dpi in metadata.dpi or (0, 0))
    masks = 0xFF0000, 0xFF00, 0xFF, 0xFF000000
    header = struct.pack(
        "<IiiHHIIiiII4I4s48x", 108, *image.size, 1, 32, 3, len(pixels), *per_metre, 0, 0, *masks, b"BGRs"
    )
    path.write_bytes(struct.pack("<2sI4xI", b"BM", 122 + len(pixels), 122) + header + pixels)


def write_frames(picture: Picture, path: Path) -> None:
    format, first = picture.format, picture.pages[0]
    frames = [_pillow_image(page) for page in picture.pages]
    if format is BMP and first.alpha:
        return _write_bmp_with_alpha(frames[0], first.metadata, path)
    options = metadata_options(first.metadata, format)
    if picture.animated:
        options |= {"duration": [page.duration_ms for page in picture.pages], "loop": picture.plays}
    if format is GIF:
        frames = [_paletted(frame) for frame in frames]
        options |= {"disposal": 2 if first.alpha else 1, "optimize": False}
        # GIF counts repeats, and plays once when it has no count.
        plays = options.pop("loop", 1)
        options |= {} if plays == 1 else {"loop": max(plays - 1, 0)}
    if format is WEBP:
        options |= {"quality": JPEG_QUALITY} if picture.lossy else {"lossless": True, "quality": 20, "method": 1}
    if format is JPEG:
        options |= {"quality": JPEG_QUALITY, "subsampling": 0}
        for frame, page in zip(frames[1:], picture.pages[1:], strict=True):
            frame.encoderinfo = {"exif": b"", "xmp": b""} | metadata_options(page.metadata, format)
    if len(frames) > 1:
        options |= {"save_all": True, "append_images": frames[1:]}
    frames[0].save(path, "MPO" if format is JPEG else format.name, **options)
    return None
