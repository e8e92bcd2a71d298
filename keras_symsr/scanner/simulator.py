"""A simulated flatbed scanner, to try calibration without one."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.data import drawn
from keras_symsr.errors import InputError
from keras_symsr.imaging.resize import bicubic, from_unit, to_unit
from keras_symsr.scanner.filters import by_area, moved, turned, warped

_A4_INCHES = 11.69, 8.27


def drawn_page(
    dpi: int = 400, seed: int = 0, inches: tuple[float, float] = _A4_INCHES, photographs: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """An 8-bit grey page of text, shapes and line art, in panels of several sizes, or first the grey `photographs`."""
    rng = np.random.default_rng(seed)
    height, width = (round(side * dpi) for side in inches)
    page, margin = np.full((height, width), 235, np.uint8), width // 24
    side = (width - 2 * margin) // 3
    kinds = "leaves", "grids", "text"
    for n, (row, column) in enumerate(np.ndindex((height - 2 * margin) // side, 3)):
        panel = drawn.scene(kinds[(n + row) % 3], max(64, int(min(side, 900) / rng.uniform(1.5, 3.5))), rng)
        panel = photographs[n] if n < len(photographs) else panel
        y, x = margin + row * side, margin + column * side
        page[y : y + side, x : x + side] = bicubic(panel, side, side).clip(0, 255) * 0.85 + 15
    return page


@dataclass(frozen=True)
class SimulatedScanner:
    """Each pixel averages its own area of a Gaussian-blurred page, with a fresh placement and exposure in each pass.

    Args:
        blur: The Gaussian's sigma across and along the travel, in pixels of whatever resolution is scanned.
        noise: The standard deviation of the sensor's noise, in grey levels.
        shift: The most that the page moves between passes, in pixels of the scan.
        skew: The most that it turns, in degrees.
        gain: The most that exposure differs between two passes, as a fraction.
    """

    blur: tuple[float, float] = (0.5, 0.8)
    noise: float = 2.0
    shift: float = 4.0
    skew: float = 0.2
    gain: float = 0.03

    def scan(self, page: np.ndarray, page_dpi: int, dpi: int, seed: int = 0, aligned: bool = False) -> np.ndarray:
        """One 8-bit pass over a grey or RGB `page`. If `aligned`, with no shift, skew or change of exposure."""
        if not 0 < dpi <= page_dpi or min(page.shape[:2]) * dpi < page_dpi:
            raise InputError(f"a {page.shape[1]}x{page.shape[0]} page of {page_dpi} dpi cannot be scanned at {dpi}")
        rng, pitch = np.random.default_rng([seed, dpi]), page_dpi / dpi
        height, width = (int(side / pitch) for side in page.shape[:2])
        # Four samples a pixel are enough to carry the blur, and far cheaper than the page's own.
        fine = min(4, math.ceil(pitch))
        image = to_unit(page[: round(height * pitch), : round(width * pitch)])
        image = np.atleast_3d(by_area(image, height * fine, width * fine))
        if not aligned:
            turn = turned(rng.uniform(-1, 1) * self.skew, width * fine / 2, height * fine / 2)
            move = np.linalg.inv(moved(*rng.uniform(-1, 1, 2) * self.shift * fine) @ turn)
            image = np.dstack([warped(plane, move, plane.shape) for plane in np.moveaxis(image, 2, 0)])
            image = image * np.float32(1 + rng.uniform(-0.5, 0.5) * self.gain)
        across, along = (sigma * fine for sigma in self.blur)
        image = by_area(ndimage.gaussian_filter(image, (along, across, 0)), height, width)
        image = image.reshape(height, width, *page.shape[2:])
        return from_unit(image + rng.standard_normal(image.shape, np.float32) * (self.noise / 255), np.uint8)

    def write_scans(
        self,
        page: np.ndarray,
        page_dpi: int,
        folder: str | os.PathLike[str],
        resolutions: Sequence[int] = (25, 50, 100, 200),
        seed: int = 0,
        overwrite: bool = False,
    ) -> list[Path]:
        """One PNG with a dpi tag for each resolution."""
        paths = [Path(folder, f"simulated_{dpi}dpi.png") for dpi in resolutions]
        for path in paths:
            refuse_existing(path, overwrite)
        for path, dpi in zip(paths, resolutions, strict=True):
            with atomic_path(path) as draft:
                Image.fromarray(self.scan(page, page_dpi, dpi, seed)).save(draft, dpi=(dpi, dpi), compress_level=1)
        return paths
