"""The paper's measures: MSE, mean, standard deviation and matched Prewitt edges, beside bicubic and spline."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
from scipy import ndimage

from keras_symsr.imaging.resize import bicubic
from keras_symsr.models.upscaler import Upscaler

# From [N, H, W] to [N, 2H, 2W], in 0..1.
type Method = Callable[[np.ndarray], np.ndarray]

PAPER_NOISE_VARIANCE = 25


class Measures(NamedTuple):
    mse: float
    mean: float
    deviation: float
    # Edge pixels that are edge pixels in the true scan too.
    matched_edges: int


def by_bicubic(lows: np.ndarray) -> np.ndarray:
    return bicubic(lows.transpose(1, 2, 0), 2 * lows.shape[1], 2 * lows.shape[2]).transpose(2, 0, 1).clip(0, 1)


def by_spline(lows: np.ndarray) -> np.ndarray:
    return np.array([ndimage.zoom(low, 2, order=3, mode="reflect", grid_mode=True) for low in lows]).clip(0, 1)


def by_model(model: Upscaler) -> Method:
    grey = model.rebuilt(channels=1)
    return lambda lows: keras.ops.convert_to_numpy(grey(lows[..., None]))[..., 0].clip(0, 1)


BASELINES: dict[str, Method] = {"bicubic": by_bicubic, "spline": by_spline}


def with_paper_noise(lows: np.ndarray, seed: int = 0) -> np.ndarray:
    noise = np.random.default_rng(seed).normal(0, PAPER_NOISE_VARIANCE**0.5 / 255, lows.shape)
    return (lows + noise).clip(0, 1).astype(np.float32)


def prewitt_edges(images: np.ndarray) -> np.ndarray:
    """Pixels of [N, H, W] whose squared gradient is over four times the mean, and a peak along its main axis."""
    down, across = (
        ndimage.uniform_filter1d(ndimage.correlate1d(images, [-1, 0, 1], axis), 3, 3 - axis) for axis in (1, 2)
    )
    strength = down**2 + across**2
    peak_down, peak_across = (strength >= ndimage.maximum_filter1d(strength, 3, axis) for axis in (1, 2))
    return (strength > 4 * strength.mean()) & np.where(np.abs(down) > np.abs(across), peak_down, peak_across)


def measure(results: np.ndarray, truths: np.ndarray) -> Measures:
    matched = int(np.count_nonzero(prewitt_edges(results) & prewitt_edges(truths)))
    return Measures(float(np.mean((results - truths) ** 2)), float(results.mean()), float(results.std()), matched)
