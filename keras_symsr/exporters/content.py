"""Real pictures for checking and calibrating an export."""

from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.resize import degrade, from_unit, luma, mirror_indices, to_unit

SAMPLE = Path(__file__).parent.parent / "sample.png"

_CALIBRATION_IMAGES, _CALIBRATION_SHAPE = 32, (128, 128)


def _middle(pixels: np.ndarray, shape: tuple[int, int], channels: int) -> np.ndarray:
    """The middle of a picture, mirrored outward if it is too small, as 8-bit grey or RGB."""
    rows, columns = (
        mirror_indices(np.arange(n) + (old - n) // 2, old) for n, old in zip(shape, pixels.shape, strict=False)
    )
    unit = to_unit(pixels[rows][:, columns])
    return from_unit(luma(unit) if channels == 1 else np.broadcast_to(unit, (*shape, 3)), np.uint8)


def check_pairs(shape: tuple[int, int] | None, scale: int, channels: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Two (low, high) pairs: at two odd, non-square sizes, or both at the fixed `shape`."""
    sample = read_pixels(SAMPLE)
    pictures = (sample, shape or (61, 83)), (sample[::-1, ::-1], shape or (97, 45))
    return [degrade(_middle(pixels, (h * scale, w * scale), channels), scale) for pixels, (h, w) in pictures]


def calibration_batches(folder: Path, shape: tuple[int, int] | None, channels: int, dtype: str) -> list[np.ndarray]:
    files = image_files(folder)
    if not files:
        raise InputError(f"{folder} holds no images to calibrate on")
    chosen = files[:: -(-len(files) // _CALIBRATION_IMAGES)]
    crops = [_middle(read_pixels(path), shape or _CALIBRATION_SHAPE, channels)[None] for path in chosen]
    return crops if dtype == "uint8" else [to_unit(crop) for crop in crops]
