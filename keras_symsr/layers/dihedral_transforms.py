from typing import Any

import keras
from keras import ops

from keras_symsr.imaging import d4
from keras_symsr.layers.common import Shape, Tensor, serializable


def transform(x: Tensor, element: d4.Element) -> Tensor:
    """Flips and rotates a batch of NHWC images."""
    # One axis at a time: not every runtime reverses two at once.
    if element.flip_rows:
        x = ops.flip(x, axis=1)
    if element.flip_columns:
        x = ops.flip(x, axis=2)
    return ops.transpose(x, (0, 2, 1, 3)) if element.transpose else x


@serializable
class DihedralTransforms(keras.layers.Layer):
    """Returns the eight flips and rotations of its input, in the order that `SEFDepthToSpace` expects."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, x: Tensor) -> list[Tensor]:
        return [transform(x, element) for element in d4.ELEMENTS]

    def compute_output_shape(self, shape: Shape) -> list[Shape]:
        transposed = shape[0], shape[2], shape[1], shape[3]
        return [transposed if element.transpose else shape for element in d4.ELEMENTS]
