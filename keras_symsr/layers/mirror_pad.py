from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, resized_shape, serializable


def _gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # ops.take would put its handling of negative indices into every export.
        return tf.gather(x, indices, axis=axis)
    return ops.take(x, indices, axis=axis)


@serializable
class MirrorPad(keras.layers.Layer):
    """Pads as NumPy's `symmetric` mode does, even where the image is smaller than the padding."""

    def __init__(self, padding: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.padding = padding
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, x: Tensor) -> Tensor:
        for axis in (1, 2):
            size = ops.shape(x)[axis]
            # Whole periods are added so that the remainder is never taken of a negative number.
            positions = ops.arange(size + 2 * self.padding, dtype="int32") + (2 * size - 1) * self.padding
            wrapped = ops.mod(positions, 2 * size)
            x = _gather(x, ops.minimum(wrapped, 2 * size - 1 - wrapped), axis)
        return x

    def compute_output_shape(self, shape: Shape) -> Shape:
        return resized_shape(shape, add=2 * self.padding)

    def get_config(self) -> Config:
        return {**super().get_config(), "padding": self.padding}
