from typing import Any

import keras
import numpy as np
from keras import ops

from keras_symsr.layers.common import Config, Tensor, serializable


@serializable
class NearIdentity(keras.initializers.Initializer):
    """Passes each channel through, plus noise, so that a deep stack trains without skips."""

    def __init__(self, noise: float = 0.5) -> None:
        self.noise = noise

    def __call__(self, shape: tuple[int, ...], dtype: Any = None) -> Tensor:
        noise = keras.initializers.VarianceScaling(self.noise**2)(shape, dtype)
        return noise + ops.cast(self._centre(shape), noise.dtype)

    def _centre(self, shape: tuple[int, ...]) -> np.ndarray:
        identity = np.zeros(shape, np.float32)
        identity[shape[0] // 2, shape[1] // 2] = np.eye(shape[2], shape[3])
        return identity

    def get_config(self) -> Config:
        return {"noise": self.noise}


@serializable
class NearMean(NearIdentity):
    """Averages the channels, plus noise, so that a `Gate` starts with a gain near one."""

    def _centre(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.full(shape, 1 / np.prod(shape[:3]), np.float32)


def variance(scale: float) -> keras.initializers.Initializer:
    """Random weights that multiply the variance of their input by `scale`."""
    return keras.initializers.VarianceScaling(scale)


# A new network starts close to bicubic, but not at it, so that every layer has a gradient at once.
HEAD_VARIANCE = 1e-3
