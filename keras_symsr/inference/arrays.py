"""`upscale`, for images in memory."""

# So that `inspect.signature` does not look for the names under TYPE_CHECKING.
from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging.raster import Raster, check_size
from keras_symsr.inference.choice import Model
from keras_symsr.inference.request import Request
from keras_symsr.inference.stages import Enlargement, Layout

if TYPE_CHECKING:
    from PIL import Image


def _enlarge(array: np.ndarray, request: Request, colours: int, rgb: bool) -> np.ndarray:
    height, width, channels = array.shape
    if not array.size:
        raise InputError(f"the image is empty: {width}x{height}")
    check_size(width, height)
    result = Enlargement(lambda: Raster.of(array), Layout(colours, rgb, channels > colours), request).open().array()
    return result.copy() if np.may_share_memory(result, array) else result


def _upscale_array(array: np.ndarray, request: Request) -> np.ndarray:
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        raise InputError(f"an image has the shape HW, or HWC with 1 to 4 channels; received {array.shape}")
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "uint16"):
        raise InputError(f"an image is uint8, uint16 or float; received {array.dtype}")
    pixels = np.atleast_3d(array)
    rgb = pixels.shape[2] >= 3
    result = _enlarge(pixels, request, 3 if rgb else 1, rgb)
    return result if array.ndim == 3 else result[..., 0]


def _upscale_pillow(image: Image.Image, request: Request) -> Image.Image:
    from PIL import Image

    from keras_symsr.images.pillow import continuous_tone, samples

    source = image.convert("RGB") if image.mode in ("YCbCr", "HSV") else continuous_tone(image)
    colours = len(source.getbands()) - (source.mode in ("LA", "RGBA"))
    # Pillow hands over Lab's a and b as signed bytes.
    sign = np.array([0, 128, 128], np.uint8) if source.mode == "LAB" else None
    pixels = samples(source)
    result = _enlarge(pixels if sign is None else pixels ^ sign, request, colours, source.mode.startswith("RGB"))
    result = result if sign is None else result ^ sign
    enlarged = Image.frombuffer(
        source.mode, result.shape[1::-1], np.ascontiguousarray(result), "raw", source.mode, 0, 1
    )
    enlarged = enlarged.convert(image.mode) if image.mode in ("YCbCr", "HSV") else enlarged.copy()
    enlarged.info = {key: image.info[key] for key in ("icc_profile", "exif", "xmp", "gamma") if key in image.info}
    if "dpi" in image.info:
        factors = enlarged.width / image.width, enlarged.height / image.height
        enlarged.info["dpi"] = tuple(
            float(dpi) * factor for dpi, factor in zip(image.info["dpi"], factors, strict=True)
        )
    return enlarged


def upscale[Pixels: (np.ndarray, Image.Image)](
    image: Pixels,
    model: Model | None = None,
    scale: float | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    gpu: bool = False,
    denoise: float | None = None,
    wrap: bool = False,
    alpha: str = "opacity",
) -> Pixels:
    """Enlarges an image and returns the same kind of thing.

    Args:
        image: A PIL image, or an HW or HWC array of uint8, uint16 or float. With 2 or 4 channels, the
            last is alpha. Floats may have any range, and are not clipped. NaN marks pixels with no data.
        model: A preset, a family of presets such as "symsr_small", a `.keras` file or a Keras model.
        scale: Any factor. By default the model's own, or 2.
        width: The width wanted, in place of a scale. With a height too, the result fits within both.
        gpu: Run presets and files on the GPU, if there is one. This imports TensorFlow.
        denoise: How much noise to remove, in 255ths of white. By default it is measured; 0 keeps the grain.
        wrap: The picture repeats, as a texture does, so each edge continues at the opposite one.
        alpha: "data" if the last channel is no opacity, so that the colour under its zeros counts.

    Example:
        >>> upscale(np.zeros((20, 30, 3), np.uint8), scale=3).shape
        (60, 90, 3)
    """
    request = Request(model, scale, width, height, gpu, denoise, wrap, alpha)
    if isinstance(image, np.ndarray):
        return _upscale_array(image, request)
    pillow: Any = sys.modules.get("PIL.Image")
    if pillow and isinstance(image, pillow.Image):
        return _upscale_pillow(image, request)
    hint = ": for a file, call upscale_file" if isinstance(image, str) or hasattr(image, "__fspath__") else ""
    raise InputError(f"image must be a NumPy array or a PIL image; received {type(image).__name__}{hint}")
