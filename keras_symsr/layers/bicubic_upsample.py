from typing import Any

import keras
import numpy as np
from keras import ops

from keras_symsr.imaging.resize import BICUBIC_RADIUS, subpixel_taps
from keras_symsr.layers.common import Config, Shape, Tensor, checked_scale, resized_shape, serializable
from keras_symsr.layers.depth_to_space import depth_to_space


@serializable
class BicubicUpsample(keras.layers.Layer):
    """Bicubic enlargement as fixed `valid` convolutions: two input pixels on each side are used up."""

    def __init__(self, scale: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = checked_scale(scale)
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, x: Tensor) -> Tensor:
        for shape in ((1, 5), (5, 1)):
            channels = x.shape[-1]
            kernel = np.einsum("ts,io->tiso", subpixel_taps(self.scale), np.eye(channels))
            kernel = ops.convert_to_tensor(kernel.reshape(*shape, channels, -1), self.compute_dtype)
            x = ops.conv(x, kernel, data_format="channels_last")
        return depth_to_space(x, self.scale)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return resized_shape(shape, add=-2 * BICUBIC_RADIUS, scale=self.scale)

    def get_config(self) -> Config:
        return {**super().get_config(), "scale": self.scale}
