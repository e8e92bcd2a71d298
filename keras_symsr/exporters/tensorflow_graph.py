"""What SavedModel and TFLite hold: the pipeline as a TensorFlow function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import DENOISE_NAME, INPUT_NAME, OUTPUT_NAME
from keras_symsr.runtime.network import Leaky


class _Operators:
    """TensorFlow's, on NHWC maps."""

    def conv(self, x: tf.Tensor, kernel: np.ndarray, bias: np.ndarray | None = None, name: str = "") -> tf.Tensor:
        x = tf.nn.conv2d(x, kernel.astype(np.float32), 1, "VALID", name=name or None)
        return x if bias is None else tf.nn.bias_add(x, bias.astype(np.float32))

    def activate(self, x: tf.Tensor, activation: str | Leaky) -> tf.Tensor:
        return tf.nn.leaky_relu(x, activation.slope) if isinstance(activation, Leaky) else getattr(tf.nn, activation)(x)

    def magnitude(self, x: tf.Tensor, channels: int) -> tf.Tensor:
        return tf.abs(x)

    def mean(self, x: tf.Tensor, channels: int, plus: float) -> tf.Tensor:
        return tf.reduce_mean(x, 3, keepdims=True) + plus

    def gated(self, x: tf.Tensor, gain: tf.Tensor, divisor: tf.Tensor, channels: int) -> tf.Tensor:
        # In this order, since x * gain would underflow on a delegate that computes in float16.
        return x * (gain * (1 / divisor))

    def add(self, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return a + b

    def shift(self, x: tf.Tensor, pixel: tf.Tensor) -> tf.Tensor:
        return x + pixel

    def either(self, pixel: tf.Tensor, if_positive: tf.Tensor, otherwise: tf.Tensor) -> tf.Tensor:
        return tf.where(pixel > 0, if_positive, otherwise)

    def ordered(self, a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.minimum(a, b), tf.maximum(a, b)

    def concatenate(self, maps: Sequence[tf.Tensor]) -> tf.Tensor:
        return tf.concat(maps, 3)

    def crop(self, x: tf.Tensor, margin: int) -> tf.Tensor:
        return x[:, margin:-margin, margin:-margin] if margin else x

    def spread(self, x: tf.Tensor, scale: int, margin: int) -> tf.Tensor:
        return tf.nn.depth_to_space(x, scale) if scale > 1 else x


def _mirrored(x: tf.Tensor, halo: int) -> tf.Tensor:
    """`tf.pad` fails where the image is smaller than the halo, and `MirrorPad` where Keras is on JAX."""
    for axis in (2, 1):
        size = x.shape[axis] or tf.shape(x)[axis]
        # Whole periods are added so that the remainder is never taken of a negative number.
        wrapped = [(tf.range(halo) + start) % (2 * size) for start in ((2 * size - 1) * halo, size)]
        before, after = (tf.gather(x, tf.minimum(n, 2 * size - 1 - n), axis=axis) for n in wrapped)
        x = tf.concat([before, x, after], axis)
    return x


def _upscaled(deployment: Deployment, image: tf.Tensor, denoise: tf.Tensor | None = None) -> tf.Tensor:
    is_bytes, image = image.dtype == tf.uint8, tf.cast(image, tf.float32)
    if deployment.network is None:
        output, scale = deployment.model(image * (1 / 255) if is_bytes else image, training=False), 1
        output = tf.cast(output, tf.float32) * 255 + 0.5 if is_bytes else tf.cast(output, tf.float32)
    else:
        level = None if denoise is None else tf.reshape(denoise, (-1, 1, 1, 1))
        output, scale = deployment.lowered(_Operators(), _mirrored(image, deployment.contract.halo or 0), level)
    output = _Operators().spread(tf.clip_by_value(output, 0, 255) if is_bytes else output, scale, 0)
    return tf.cast(output, tf.uint8) if is_bytes else output


def signature(deployment: Deployment) -> list[tf.TensorSpec]:
    options = deployment.options
    sides = (1, *options.shape) if options.shape else (None, None, None)
    image = tf.TensorSpec((*sides, deployment.contract.channels), options.dtype, name=INPUT_NAME)
    return [image, tf.TensorSpec(sides[:1], name=DENOISE_NAME)] if options.takes_denoise else [image]


def frozen_module(deployment: Deployment) -> tf.Module:
    """With the weights as constants, which TensorFlow can fuse and pre-pack. `named` gives its output a name."""

    def traced(function: Any) -> Any:
        # SavedModel takes the inputs' names from the arguments', where it is called by keyword.
        if deployment.options.takes_denoise:
            return tf.function(lambda image, denoise: function(image, denoise), signature(deployment), autograph=False)
        return tf.function(lambda image: function(image), signature(deployment), autograph=False)

    live = traced(lambda *inputs: _upscaled(deployment, *inputs))
    frozen, module = convert_variables_to_constants_v2(live.get_concrete_function()), tf.Module()
    module.serve = traced(lambda *inputs: frozen(*inputs)[0])
    module.named = traced(lambda *inputs: {OUTPUT_NAME: module.serve(*inputs)})
    return module
