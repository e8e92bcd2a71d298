"""`evaluate`: PSNR and SSIM by the literature's protocol, always beside bicubic."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from keras_symsr.errors import InputError
from keras_symsr.evaluation.contenders import BICUBIC, Models, labelled
from keras_symsr.evaluation.results import Evaluation, Row
from keras_symsr.images.formats import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.metrics import SSIM_WINDOW, score
from keras_symsr.imaging.resize import bicubic, degrade, from_unit, to_unit
from keras_symsr.inference.arrays import upscale
from keras_symsr.inference.choice import engine_for


def _partners(highs: list[Path], data: Path, low_folder: Path) -> dict[Path, Path]:
    """Matches files by their names without ending, or without a mark of scale too, as in DIV2K's 0801x3.png."""
    lows = {path: path.relative_to(low_folder).with_suffix("").as_posix() for path in image_files(low_folder)}
    partners = {}
    for high in highs:
        stem = high.relative_to(data).with_suffix("").as_posix()
        found = [path for path, name in lows.items() if name == stem]
        found = found or [path for path, name in lows.items() if re.fullmatch(re.escape(stem) + r"[_-]?[xX]\d", name)]
        if len(found) != 1:
            raise InputError(f"{high}: {low_folder} has {len(found)} images of that name, not one")
        partners[high] = found[0]
    return partners


def _paired(path: Path, low_path: Path, scale: int | None) -> tuple[np.ndarray, np.ndarray, int]:
    low, high = read_pixels(low_path), read_pixels(path)
    scale = scale or max(1, high.shape[0] // low.shape[0])
    if (high.shape[0] // scale, high.shape[1] // scale) != low.shape[:2]:
        raise InputError(f"{path} is {high.shape[1]}x{high.shape[0]}, which is not {scale} times {low_path}")
    return low, high[: low.shape[0] * scale, : low.shape[1] * scale], scale


def _cases(path: Path, low_path: Path | None, scales: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    if low_path:
        yield from (_paired(path, low_path, scale) for scale in scales or [0])
        return
    high = read_pixels(path)
    for scale in scales or [2]:
        _check_size(path, high, scale)
        yield *degrade(high, scale), scale


def _check_size(path: Path, high: np.ndarray, scale: int) -> None:
    if min(high.shape[:2]) // scale * scale < SSIM_WINDOW + 2 * scale:
        raise InputError(f"{path}: {high.shape[1]}x{high.shape[0]} is too small to score at x{scale}")


def evaluate(
    models: Models,
    data: str | os.PathLike[str],
    *,
    low: str | os.PathLike[str] | None = None,
    scale: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Scores each model at its own scale on every image under `data`.

    Args:
        models: One or a list of what `upscale` takes, or a mapping from labels to those.
        low: A folder of the matching low-resolution images. By default they are made by bicubic reduction.
        scale: Score bicubic at this scale too.
    """
    if scale is not None and scale < 2:
        raise InputError(f"scale must be a whole number from 2; received {scale!r}")
    data, contenders = Path(data), labelled(models)
    scale_of = {label: engine_for(model).contract.scale for label, model in contenders.items()}
    scales = sorted({*scale_of.values(), *([scale] if scale else [])})
    files = image_files(data)
    if not files:
        raise InputError(f"{data} holds no images")
    partners = _partners(files, data, Path(low)) if low else {}
    rows = []
    for path in tqdm(files, unit="image", disable=None if progress else True, leave=False):
        for small, high, factor in _cases(path, partners.get(path), scales):
            _check_size(path, high, factor)
            results = {BICUBIC: from_unit(bicubic(to_unit(small), *high.shape[:2]), small.dtype)}
            results |= {
                label: upscale(small, model) for label, model in contenders.items() if scale_of[label] == factor
            }
            name = path.relative_to(data).as_posix()
            rows += [Row(label, factor, name, *score(result, high, factor)) for label, result in results.items()]
    return Evaluation(rows, paired=bool(low))
