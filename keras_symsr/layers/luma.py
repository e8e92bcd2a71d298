from typing import Any

import keras
from keras import ops

from keras_symsr.imaging.resize import LUMA_WEIGHTS
from keras_symsr.layers.common import Shape, Tensor, resized_shape, serializable


@serializable
class Luma(keras.layers.Layer):
    """The BT.601 luma of an RGB image, as one channel."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: 3})

    def call(self, x: Tensor) -> Tensor:
        kernel = ops.convert_to_tensor(LUMA_WEIGHTS.reshape(1, 1, 3, 1), self.compute_dtype)
        return ops.conv(x, kernel, data_format="channels_last")

    def compute_output_shape(self, shape: Shape) -> Shape:
        return resized_shape(shape, channels=1)
