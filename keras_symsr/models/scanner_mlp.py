"""The 25-10-10-4 perceptron of Panagiotopoulou and Anastassopoulos (2008), written as convolutions."""

import keras
import numpy as np

from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.models.upscaler import Upscaler

# For each activation, half the width of the range in which it is not saturated.
_ACTIVE_RANGE = {"tanh": 2.0, "sigmoid": 4.0}


def nguyen_widrow(
    inputs: int, units: int, input_range: tuple[float, float], active_range: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [inputs, units] and biases that spread the units' active regions evenly over the input range."""
    magnitude = 0.7 * units ** (1 / inputs) * active_range
    weights = rng.uniform(-1, 1, (inputs, units))
    weights *= magnitude / np.linalg.norm(weights, axis=0)
    biases = magnitude * np.linspace(-1, 1, units) * np.sign(weights[0])
    # So far for inputs in -1..1.
    middle, half_width = np.mean(input_range), np.ptp(input_range) / 2
    weights /= half_width
    return weights, biases - middle * weights.sum(axis=0)


@keras_defaults()
def scanner_mlp(channels: int = 3, seed: int | None = None) -> Upscaler:
    """5x5 pixels in 0..1, to 10 tansig, 10 tansig and 4 logsig units: the four sub-pixels of the middle one."""
    rng = np.random.default_rng(seed)
    convolutions = [
        keras.layers.Conv2D(10, 5, activation="tanh", name="conv_0"),
        keras.layers.Conv2D(10, 1, activation="tanh", name="conv_1"),
        keras.layers.Conv2D(4, 1, activation="sigmoid", name="head"),
    ]
    layers = [keras.Input((None, None, 1)), *convolutions, DepthToSpace(2, name="subpixels")]
    network = keras.Sequential(layers, name="network")
    for layer, input_range in zip(convolutions, [(0, 1), (-1, 1), (-1, 1)], strict=True):
        shape = layer.kernel.shape
        active_range = _ACTIVE_RANGE[layer.activation.__name__]
        weights, biases = nguyen_widrow(int(np.prod(shape[:3])), shape[3], input_range, active_range, rng)
        layer.set_weights([weights.reshape(shape), biases])
    return Upscaler(network, 2, 2, channels, residual=False, name="scanner_mlp_x2")
