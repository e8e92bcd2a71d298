from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, serializable
from keras_symsr.runtime.network import EPSILON, HALF_EPSILON


def _has_level(shape: Shape | list[Shape]) -> bool:
    return isinstance(shape[0], list | tuple)


@serializable
class Gate(keras.layers.Layer):
    """An activation that scales each channel by how the pixel's magnitude is shared among all of them.

    It is x * mix(|x| / mean(|x|)). The gain is blind to the size and the sign of x, so an edge
    and its negative use the same channels, where ReLUs need a channel for each.

    Called on [x, level], with a noise level of shape [batch, 1, 1, 1], it is x * mix(|x|, level) / (mean|x| + level).
    It can then tell what stands above the noise from what does not.

    Args:
        mix: A 1x1 convolution that keeps the number of channels, and has one more input for a level. With a
            `D4Conv2D`, the gate is symmetric too.
        epsilon: Added to the mean.
    """

    def __init__(self, mix: keras.Layer, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mix, self.epsilon = mix, epsilon

    def build(self, shape: Shape | list[Shape]) -> None:
        *sides, channels = self.compute_output_shape(shape)
        if not self.mix.built:
            self.mix.build((*sides, (channels or 0) + _has_level(shape)))

    def call(self, inputs: Tensor | list[Tensor]) -> Tensor:
        x, level = inputs if isinstance(inputs, list | tuple) else (inputs, None)
        magnitude = ops.abs(x)
        epsilon = max(self.epsilon, HALF_EPSILON) if self.compute_dtype == "float16" else self.epsilon
        mean = ops.mean(magnitude, axis=-1, keepdims=True) + epsilon
        # One division a pixel: dividing each channel is far slower to train.
        if level is None:
            return x * self.mix(magnitude * ops.reciprocal(mean))
        inverse = ops.reciprocal(mean + level)
        return x * self.mix(ops.concatenate([magnitude * inverse, level * inverse], axis=-1))

    def compute_output_shape(self, shape: Any) -> Shape:
        return tuple(shape[0] if _has_level(shape) else shape)

    def get_config(self) -> Config:
        return {**super().get_config(), "mix": keras.saving.serialize_keras_object(self.mix), "epsilon": self.epsilon}

    @classmethod
    def from_config(cls, config: Config) -> Gate:
        return cls(**{**config, "mix": keras.saving.deserialize_keras_object(config["mix"])})
