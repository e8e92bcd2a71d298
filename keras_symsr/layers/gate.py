from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, serializable

# Keeps 0 / 0 away on flat paper, and is far below any picture's contrast.
EPSILON = 1e-12


@serializable
class Gate(keras.layers.Layer):
    """An activation that scales each channel by how the pixel's magnitude is shared among all of them.

    It is x * mix(|x| / mean(|x|)). The gain is blind to the size and the sign of x, so an edge
    and its negative use the same channels, where ReLUs need a channel for each.

    Args:
        mix: A 1x1 convolution that keeps the number of channels. With a `D4Conv2D`, the gate is symmetric too.
        epsilon: Added to the mean.
    """

    def __init__(self, mix: keras.Layer, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mix, self.epsilon = mix, epsilon

    def build(self, shape: Shape) -> None:
        if not self.mix.built:
            self.mix.build(shape)

    def call(self, x: Tensor) -> Tensor:
        magnitude = ops.abs(x)
        # One division a pixel: dividing each channel is far slower to train.
        return x * self.mix(magnitude * ops.reciprocal(ops.mean(magnitude, axis=-1, keepdims=True) + self.epsilon))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    def get_config(self) -> Config:
        return {**super().get_config(), "mix": keras.saving.serialize_keras_object(self.mix), "epsilon": self.epsilon}

    @classmethod
    def from_config(cls, config: Config) -> "Gate":
        return cls(**{**config, "mix": keras.saving.deserialize_keras_object(config["mix"])})
