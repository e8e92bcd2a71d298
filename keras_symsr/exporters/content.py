"""Real pictures for checking an export."""

from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.exporters.options import ExportOptions
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.resize import degrade, from_unit, luma, mirror_indices, to_unit
from keras_symsr.runtime.network import Contract

SAMPLE = Path(__file__).parent.parent / "sample.png"

_CALIBRATION_IMAGES, _CALIBRATION_SHAPE, _CALIBRATION_CROP = 32, (128, 128), (1024, 1024)


def _middle(pixels: np.ndarray, shape: tuple[int, int], channels: int) -> np.ndarray:
    """The middle of a picture, mirrored outward if it is too small, as 8-bit grey or RGB."""
    rows, columns = (
        mirror_indices(np.arange(n) + (old - n) // 2, old) for n, old in zip(shape, pixels.shape, strict=False)
    )
    unit = to_unit(pixels[rows][:, columns])
    return from_unit(luma(unit) if channels == 1 else np.broadcast_to(unit, (*shape, 3)), np.uint8)


def check_pairs(contract: Contract, options: ExportOptions) -> list[tuple[np.ndarray, np.ndarray]]:
    """(low, high) pairs at two odd, non-square sizes or at the fixed one, and from the calibration images if any."""
    sample = read_pixels(SAMPLE)
    pictures = [(sample, (61, 83)), (sample[::-1, ::-1], (97, 45))]
    if options.calibration:
        files = image_files(options.calibration)
        if not files:
            raise InputError(f"{options.calibration} holds no images to calibrate on")
        chosen = files[:: -(-len(files) // _CALIBRATION_IMAGES)]
        pictures += [(_middle(read_pixels(path), _CALIBRATION_CROP, 3), _CALIBRATION_SHAPE) for path in chosen]
    pairs = []
    for pixels, shape in pictures:
        height, width = (side * contract.scale for side in options.shape or shape)
        pairs.append(degrade(_middle(pixels, (height, width), contract.channels), contract.scale))
    return pairs
