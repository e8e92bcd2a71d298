"""PSNR and SSIM as the super-resolution literature reports them."""

from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from keras_symsr.imaging.resize import inset, luma, to_unit

SSIM_WINDOW = 11


class Score(NamedTuple):
    psnr: float
    ssim: float


def studio_y(image: np.ndarray) -> np.ndarray:
    """The BT.601 Y plane (16..235, unrounded) of an [H, W, 1 or 3] image."""
    return 16 + 219 * luma(to_unit(image))[..., 0].astype(np.float64)


def psnr(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    error = np.mean(np.square(np.subtract(result, truth, dtype=np.float64)))
    return float(10 * np.log10(peak**2 / error)) if error else float("inf")


def _gaussian_mean(plane: np.ndarray) -> np.ndarray:
    window = np.exp(-0.5 * ((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) / 1.5) ** 2)
    for _ in range(2):
        rows = np.lib.stride_tricks.sliding_window_view(plane, SSIM_WINDOW, axis=0)
        plane = np.ascontiguousarray(((window / window.sum()) @ rows.swapaxes(1, 2)).T)
    return plane


def ssim(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """Wang et al.'s index for two planes: an 11x11 Gaussian window of sigma 1.5, kept inside the image."""
    mean_result, mean_truth = _gaussian_mean(result), _gaussian_mean(truth)
    product, squares = mean_result * mean_truth, mean_result**2 + mean_truth**2
    covariance = _gaussian_mean(result * truth) - product
    variances = _gaussian_mean(result**2 + truth**2) - squares
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return float(np.mean((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))))


def _planes(image: np.ndarray, rgb: bool) -> np.ndarray:
    return np.moveaxis(255 * to_unit(image).astype(np.float64), 2, 0) if rgb else studio_y(image)[None]


def score(result: np.ndarray, truth: np.ndarray, shave: int, rgb: bool = False) -> Score:
    """Both measures on studio-range Y, or over the colours, with `shave` pixels left out on every side."""
    # A grey picture may have been enlarged in colour, or the reverse.
    results, truths = np.broadcast_arrays(_planes(inset(result, shave), rgb), _planes(inset(truth, shave), rgb))
    return Score(psnr(results, truths), fmean(map(ssim, results, truths, strict=True)))


def mean_score(results: Iterable[np.ndarray], truths: Iterable[np.ndarray], shave: int, rgb: bool = False) -> Score:
    """The figure that every table and every choice of a model rests on: the mean over pictures."""
    scores = [score(result, truth, shave, rgb) for result, truth in zip(results, truths, strict=True)]
    return Score(*map(fmean, zip(*scores, strict=True)))
