from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, checked_scale, resized_shape, serializable


def depth_to_space(x: Tensor, scale: int) -> Tensor:
    """Spreads channels ordered (sub-row, sub-column, colour) over a grid `scale` times finer."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # One operator in every export, where the reshapes below would need shape arithmetic.
        return tf.nn.depth_to_space(x, scale)
    batch, height, width, _ = ops.shape(x)
    blocks = ops.transpose(ops.reshape(x, (batch, height, width, scale, -1)), (0, 1, 3, 2, 4))
    return ops.reshape(blocks, (batch, height * scale, width * scale, -1))


@serializable
class DepthToSpace(keras.layers.Layer):
    """Turns scale * scale channels into one channel of a grid `scale` times finer."""

    def __init__(self, scale: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = checked_scale(scale)
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, x: Tensor) -> Tensor:
        return depth_to_space(x, self.scale)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return resized_shape(shape, scale=self.scale, channels=(shape[3] or 0) // self.scale**2)

    def get_config(self) -> Config:
        return {**super().get_config(), "scale": self.scale}
