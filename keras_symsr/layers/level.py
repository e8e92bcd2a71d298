from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, serializable


@serializable
class Level(keras.layers.Layer):
    """A fixed noise level for each image of a batch, as [batch, 1, 1, 1]."""

    def __init__(self, level: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.level = level

    def call(self, x: Tensor) -> Tensor:
        return ops.zeros_like(x[:, :1, :1, :1]) + self.level

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], 1, 1, 1

    def get_config(self) -> Config:
        return {**super().get_config(), "level": self.level}
