"""`compare`: the same zoomed crop from several models, side by side."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from keras_symsr.errors import InputError
from keras_symsr.evaluation.contenders import BICUBIC, Models, labelled
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.crops import busiest_corner, contact_sheet
from keras_symsr.imaging.metrics import psnr, studio_y
from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.resize import degrade, luma, to_unit
from keras_symsr.inference.choice import Model, engine_for
from keras_symsr.inference.request import Request
from keras_symsr.inference.stages import Enlargement, Layout
from keras_symsr.presets.records import DEFAULT_FAMILY
from keras_symsr.runtime.engine import bicubic_engine

_PANEL_PIXELS = 288


def _stated_scale(models: Models | None) -> int:
    scales = [engine_for(model).contract.scale for model in labelled(models or []).values()]
    return 3 if 3 in scales or not scales else scales[0]


def _contenders(models: Models | None, scale: int | None) -> tuple[dict, int]:
    # With no scale given, families follow a model that has one.
    contenders = labelled(models or ["symsr_small", DEFAULT_FAMILY], scale or _stated_scale(models))
    scales = {engine_for(model).contract.scale for model in contenders.values()} | ({scale} if scale else set())
    if len(scales) != 1:
        raise InputError(f"the models must share one scale; they have {sorted(scales)}")
    return contenders, scales.pop()


def compare(
    image: str | os.PathLike[str],
    models: Models | None = None,
    *,
    scale: int | None = None,
    crop: tuple[int, int, int, int] | None = None,
    reduce: bool = False,
) -> Image.Image:
    """Draws a crop of an image file as it is, by bicubic, and by each model.

    Args:
        crop: (left, top, width, height) in the file's pixels. By default the most detailed square.
        reduce: Reduce the image first, so that the original can be shown as the truth, with each crop's PSNR.
    """
    contenders, scale = _contenders(models, scale)
    original = read_pixels(Path(image))
    if reduce and min(original.shape[:2]) < scale:
        raise InputError(f"{image} is too small to reduce {scale} times")
    low, truth = degrade(original, scale) if reduce else (original, None)
    if crop is None:
        side, grey = _PANEL_PIXELS // 2 // scale, luma(to_unit(low))[..., 0]
        top, left = busiest_corner(np.hypot(*np.gradient(np.pad(grey, (0, 1), "edge")))[:-1, :-1], side)
        width, height = min(side, low.shape[1]), min(side, low.shape[0])
    else:
        left, top, width, height = (value // scale if reduce else value for value in crop)
    if min(left, top) < 0 or min(width, height) < 1 or left + width > low.shape[1] or top + height > low.shape[0]:
        raise InputError(f"the crop {crop} is not inside {image}, which is {original.shape[1]}x{original.shape[0]}")

    def cut(pixels: np.ndarray, y: int, x: int, factor: int) -> np.ndarray:
        return pixels[y * factor : (y + height) * factor, x * factor : (x + width) * factor]

    def enlarged_crop(model: Model) -> np.ndarray:
        # Rows of the whole picture's result, since the strength of cleaning is measured on all of it.
        layout = Layout(low.shape[2], low.shape[2] == 3, alpha=False)
        rows = (
            Enlargement(lambda: Raster.of(low), layout, Request(model)).open().read(top * scale, (top + height) * scale)
        )
        return cut(rows, 0, left, scale)

    panels = {BICUBIC: cut(bicubic_engine(scale).enlarge(low, range(top, top + height)), 0, left, scale)}
    panels |= {label: enlarged_crop(model) for label, model in contenders.items()}
    if truth is not None:
        truth = cut(truth, top, left, scale)
        panels = {f"{label}  {psnr(studio_y(panel), studio_y(truth)):.1f} dB": panel for label, panel in panels.items()}
        panels["original"] = truth
    zoom = max(1, round(_PANEL_PIXELS / (max(width, height) * scale)))
    return contact_sheet({"input": cut(low, top, left, 1)} | panels, zoom, columns=5)
