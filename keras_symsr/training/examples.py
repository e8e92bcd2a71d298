"""From a recipe's folders to the pictures that a run learns from and is validated on."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from keras_symsr.data import drawn
from keras_symsr.data.documents import Scribe, font_families
from keras_symsr.data.pairs import Pair, partners, read_pair
from keras_symsr.errors import InputError
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.resize import bicubic, from_unit, luma, to_unit
from keras_symsr.runtime.network import Contract
from keras_symsr.training.recipe import Recipe

log = logging.getLogger(__name__)

_VALIDATION_SIDE = 512
_COPY_ZOOMS = 0.7, 1.5
_LEAST_LIKENESS = 0.5


class Example(NamedTuple):
    """[H, W, planes], and the input that belongs to it if that is given."""

    high: np.ndarray
    low: np.ndarray | None = None


class Page(Example):
    """A drawn page, which may be degraded in a way of its own."""


def _as_planes(pixels: np.ndarray, planes: int) -> np.ndarray:
    """Bytes stay bytes, and all else becomes floats."""
    unit = luma(to_unit(pixels)) if planes == 1 else np.broadcast_to(to_unit(pixels), (*pixels.shape[:2], 3))
    return from_unit(unit, np.uint8) if pixels.dtype == np.uint8 else unit


def _check_alike(pair: Pair, low_path: Path, high_path: Path) -> None:
    low = luma(to_unit(pair.low))[..., 0]
    high = bicubic(luma(to_unit(pair.high))[..., 0], *low.shape)
    # At a coarse scale, where noise and blur no longer count.
    coarse = [bicubic(plane, *(max(8, side // 4) for side in low.shape)).ravel() for plane in (low, high)]
    if not np.ptp(coarse[0]) or not np.corrcoef(coarse)[0, 1] >= _LEAST_LIKENESS:
        raise InputError(f"{low_path} does not show what {high_path} shows, or is turned or shifted")
    if abs(low.mean() - high.mean()) > max(high.std(), 0.1 * abs(high.mean())):
        means = f"{low.mean():.3g} and {high.mean():.3g} of white"
        raise InputError(f"{low_path} and {high_path} differ in brightness ({means}): give both the same range")


def _example(path: Path, low_path: Path | None, contract: Contract) -> Example:
    if not low_path:
        high = _as_planes(read_pixels(path), contract.planes)
        return Example(high if high.dtype == np.uint8 else high / max(1, np.abs(high).max()))
    pair = read_pair(low_path, path, contract.scale)
    _check_alike(pair, low_path, path)
    return Example(_as_planes(pair.high, contract.planes), _as_planes(pair.low, contract.planes))


def read_examples(folder: Path, low_folder: Path | None, contract: Contract, least_side: int) -> list[Example]:
    """Every usable image. The others are named in a warning, or, among pairs, stop the run."""
    files, examples = image_files(folder), []
    lows = partners(files, folder, low_folder) if low_folder else {}
    for path in files:
        try:
            example = _example(path, lows.get(path), contract)
            height, width, _ = example.high.shape
            if min(height, width) < least_side:
                raise InputError(f"{path}: {width}x{height} is under {least_side} pixels a side")
            if not np.ptp(example.high, axis=(0, 1)).any():
                raise InputError(f"{path}: it is one flat colour")
            examples.append(example)
        except InputError as error:
            if low_folder:
                raise
            log.warning("skipped %s", error)
    if not examples:
        raise InputError(f"{folder} holds no usable image")
    return examples


def _middle(example: Example, scale: int) -> Example:
    high, low = example
    side = _VALIDATION_SIDE // scale
    y, x = np.maximum(0, np.array(high.shape[:2]) // scale - side) // 2
    high = high[y * scale : (y + side) * scale, x * scale : (x + side) * scale]
    return Example(high, None if low is None else low[y : y + side, x : x + side])


def split(recipe: Recipe, contract: Contract) -> tuple[list[Example], list[Example]]:
    """For training and for validation. That uses the middle of large images, to stay quick."""
    data, scale = recipe.places()[0], contract.scale
    training = read_examples(data, recipe.low, contract, max(recipe.patch_size, 16) * scale)
    if recipe.validation:
        validation = read_examples(recipe.validation, recipe.validation_low, contract, 16 * scale)
    elif len(training) == 1:
        log.warning("%s has one usable image, so validation scores are of the training image", data)
        validation = training
    else:
        held_out = np.linspace(0, len(training) - 1, min(8, max(1, len(training) // 10))).astype(int)
        validation = [training[n] for n in held_out]
        training = [example for n, example in enumerate(training) if n not in held_out]
    return training, [_middle(example, scale) for example in validation]


def digest(arrays: Iterable[np.ndarray | None]) -> str:
    hasher = hashlib.sha256()
    for array in arrays:
        hasher.update(b"" if array is None else array.tobytes())
    return hasher.hexdigest()


def filling_the_range(examples: list[Example]) -> list[Example]:
    """Such as 12 bits in 16, brightened, since what counts as a small error is stated for pictures that reach white."""
    if any(example.high.dtype == np.uint8 for example in examples):
        return examples
    gain = np.float32(1 / max(np.abs(example.high).max() for example in examples))
    return [Example(high * gain, None if low is None else to_unit(low) * gain) for high, low in examples]


def _zoomed(high: np.ndarray, zoom: float) -> np.ndarray:
    size = round(high.shape[1] * zoom), round(high.shape[0] * zoom)
    planes = [Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS) for plane in high.transpose(2, 0, 1)]
    return np.dstack([np.asarray(plane) for plane in planes])


def with_copies_and_drawings(examples: list[Example], recipe: Recipe, contract: Contract) -> Iterator[Example]:
    rng, least_side = np.random.default_rng(recipe.seed), recipe.patch_size * contract.scale
    for example in examples:
        yield example
        for _ in range(recipe.copies - 1):
            yield Example(
                _zoomed(example.high, max(rng.uniform(*_COPY_ZOOMS), least_side / min(example.high.shape[:2])))
            )
    for _ in range(recipe.synthetic):
        yield Example(np.atleast_3d(drawn.random_scene(max(384, least_side), rng, contract.planes == 3)))
    photographs = [high for high, _ in examples if high.dtype == np.uint8]
    scribe = Scribe(rng, contract.scale, font_families(recipe.fonts) if recipe.fonts else (), photographs)
    for kind, draw, count in ((Example, scribe.screen, recipe.screens), (Page, scribe.page, recipe.pages)):
        for _ in range(count):
            picture = draw(max(192, recipe.patch_size) * contract.scale)
            yield kind(picture if contract.planes == 3 else _as_planes(picture, 1))
