"""From folders of ordinary images to pairs of luma planes."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from keras_symsr.data import drawn
from keras_symsr.errors import InputError
from keras_symsr.images.formats import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.resize import degrade, from_unit, luma, to_unit
from keras_symsr.training.recipe import Recipe

log = logging.getLogger(__name__)

_VALIDATION_SIDE = 512
_COPY_ZOOMS = 0.7, 1.5


def read_planes(folder: Path, least_side: int) -> list[np.ndarray]:
    """The luma of every usable image. The others are named in a warning."""
    planes = []
    for path in image_files(folder):
        try:
            pixels = read_pixels(path)
            if min(pixels.shape[:2]) < least_side:
                raise InputError(f"{path}: {pixels.shape[1]}x{pixels.shape[0]} is under {least_side} pixels a side")
            if not np.ptp(pixels, axis=(0, 1)).any():
                raise InputError(f"{path}: it is one flat colour")
        except InputError as error:
            log.warning("skipped %s", error)
            continue
        plane = luma(to_unit(pixels))[..., 0]
        planes.append(from_unit(plane, np.uint8) if pixels.dtype == np.uint8 else plane / max(1, np.abs(plane).max()))
    if not planes:
        raise InputError(f"{folder} holds no usable image")
    return planes


def split(recipe: Recipe, data: Path, scale: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Training and validation planes. Validation uses the middle of large images, to stay quick."""
    least_side = max(recipe.patch_size, 16) * scale
    training = read_planes(data, least_side)
    if recipe.validation:
        validation = read_planes(recipe.validation, 16 * scale)
    elif len(training) == 1:
        log.warning("%s has one usable image, so validation scores are of the training image", data)
        validation = training
    else:
        held_out = np.linspace(0, len(training) - 1, min(8, max(1, len(training) // 10))).astype(int)
        validation = [training[n] for n in held_out]
        training = [plane for n, plane in enumerate(training) if n not in held_out]
    corners = [np.maximum(0, np.subtract(plane.shape, _VALIDATION_SIDE) // 2) for plane in validation]
    side = _VALIDATION_SIDE
    return training, [plane[y : y + side, x : x + side] for plane, (y, x) in zip(validation, corners, strict=True)]


def digest(planes: list[np.ndarray]) -> str:
    hasher = hashlib.sha256()
    for plane in planes:
        hasher.update(plane.tobytes())
    return hasher.hexdigest()


def training_pairs(planes: list[np.ndarray], recipe: Recipe, scale: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(recipe.seed)
    least_side = recipe.patch_size * scale
    for plane in planes:
        yield degrade(plane, scale)
        for _ in range(recipe.copies - 1):
            zoom = max(rng.uniform(*_COPY_ZOOMS), least_side / min(plane.shape))
            size = round(plane.shape[1] * zoom), round(plane.shape[0] * zoom)
            yield degrade(np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS)), scale)
    for _ in range(recipe.synthetic):
        yield degrade(drawn.random_scene(max(384, least_side), rng), scale)
