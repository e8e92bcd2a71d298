"""`evaluate`: PSNR and SSIM by the literature's protocol, always beside bicubic."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keras_symsr.data.degradations import Degradation
from keras_symsr.data.pairs import Pair, partners, read_pair
from keras_symsr.errors import InputError
from keras_symsr.evaluation.contenders import BICUBIC, Models, labelled
from keras_symsr.evaluation.results import Evaluation, Row
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.metrics import SSIM_WINDOW, score
from keras_symsr.inference.arrays import upscale
from keras_symsr.inference.choice import engine_for
from keras_symsr.runtime.engine import bicubic_engine


def _check_size(path: Path, high: np.ndarray, scale: int) -> None:
    if min(high.shape[:2]) // scale * scale < SSIM_WINDOW + 2 * scale:
        raise InputError(f"{path}: {high.shape[1]}x{high.shape[0]} is too small to score at x{scale}")


def _pair(path: Path, low_path: Path | None, scale: int | None, degradation: Degradation, seed: int) -> Pair:
    if low_path:
        pair = read_pair(low_path, path, scale)
        _check_size(path, pair.high, pair.scale)
        return pair
    high = read_pixels(path)
    _check_size(path, high, scale or 2)
    return Pair(*degradation.apply(high, scale or 2, np.random.default_rng(seed))[:2])


def evaluate(
    models: Models,
    data: str | os.PathLike[str],
    *,
    low: str | os.PathLike[str] | None = None,
    scale: int | None = None,
    degrade: Mapping[str, Any] | None = None,
    rgb: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Scores each model at its own scale on every image under `data`.

    Args:
        models: One or a list of what `upscale` takes, or a mapping from labels to those.
        low: A folder of the matching low-resolution images. By default they are made by bicubic reduction.
        scale: Score bicubic at this scale too, and a family at this scale alone.
        degrade: Damage for the reduced images, as `train` takes it: such as {"jpeg": 1, "jpeg_quality": 50}.
        rgb: Score the colours, and not luma alone.
    """
    if scale is not None and scale < (1 if low or degrade else 2):
        raise InputError(f"scale must be a whole number from 2, or 1 with low or degrade; received {scale!r}")
    if low and degrade:
        raise InputError("with `low` the inputs are given, so there is nothing to degrade")
    data, degradation, files = Path(data), Degradation.create(degrade), image_files(Path(data))
    if not files:
        raise InputError(f"{data} holds no images")
    lows = partners(files, data, Path(low)) if low else {}
    contenders = labelled(models, scale or (read_pair(lows[files[0]], files[0], None).scale if low else None))
    scale_of = {label: engine_for(model).contract.scale for label, model in contenders.items()}
    scales = sorted({*scale_of.values(), *([scale] if scale else [])})
    rows = []
    for seed, path in enumerate(tqdm(files, unit="image", disable=None if progress else True, leave=False)):
        for pair in (_pair(path, lows.get(path), each, degradation, seed) for each in scales or [0]):
            results = {BICUBIC: bicubic_engine(pair.scale).enlarge(pair.low)}
            results |= {
                label: upscale(pair.low, model) for label, model in contenders.items() if scale_of[label] == pair.scale
            }
            name = path.relative_to(data).as_posix()
            rows += [
                Row(label, pair.scale, name, *score(x, pair.high, pair.scale, rgb)) for label, x in results.items()
            ]
    return Evaluation(rows, bool(low), dict(degrade or {}), rgb)
