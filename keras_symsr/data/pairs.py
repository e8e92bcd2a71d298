"""Pictures from folders, alone or with their low-resolution partners."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels


class Pair(NamedTuple):
    """[H, W, C], and what it should become at a whole number of times that size."""

    low: np.ndarray
    high: np.ndarray

    @property
    def scale(self) -> int:
        return len(self.high) // len(self.low)


def partners(highs: list[Path], folder: Path, low_folder: Path) -> dict[Path, Path]:
    """Matches files by their names without ending, or without a mark of scale too, as in DIV2K's 0801x3.png."""
    exact: dict[str, list[Path]] = {}
    unmarked: dict[str, list[Path]] = {}
    for path in image_files(low_folder):
        name = path.relative_to(low_folder).with_suffix("").as_posix()
        exact.setdefault(name, []).append(path)
        if marked := re.fullmatch(r"(.*?)[_-]?[xX]\d", name):
            unmarked.setdefault(marked[1], []).append(path)
    matches = {}
    for high in highs:
        name = high.relative_to(folder).with_suffix("").as_posix()
        found = exact.get(name) or unmarked.get(name, [])
        if len(found) != 1:
            raise InputError(f"{high}: {low_folder} has {len(found)} images of that name, not one")
        matches[high] = found[0]
    return matches


def read_pair(low_path: Path, high_path: Path, scale: int | None) -> Pair:
    """Both files, the larger cropped to a multiple of the smaller. Without a `scale`, their sizes decide it."""
    low, high = read_pixels(low_path), read_pixels(high_path)
    scale = scale or max(1, len(high) // len(low))
    if (high.shape[0] // scale, high.shape[1] // scale) != low.shape[:2]:
        raise InputError(f"{high_path} is {high.shape[1]}x{high.shape[0]}, which is not {scale} times {low_path}")
    return Pair(low, high[: low.shape[0] * scale, : low.shape[1] * scale])
