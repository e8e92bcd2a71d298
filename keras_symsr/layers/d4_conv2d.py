from typing import Any

import keras
import numpy as np
from keras import ops

from keras_symsr.imaging import d4
from keras_symsr.layers.common import Config, Shape, Tensor, resized_shape, serializable
from keras_symsr.layers.zero_sum_conv2d import zero_sum


@serializable
class D4Conv2D(keras.layers.Layer):
    """A `valid`, bias-free convolution that commutes with the eight flips and rotations.

    Its kernel is averaged over the group on every call, so no update can break the symmetry.

    Args:
        fields_in: How D4 permutes the input channels: fields joined by "+". A field is "8" (one
            channel per element), "4a" (the axes), "4d" (the diagonals), "1" (a plain image),
            "grid<n>" (n x n sub-pixels), or "rgb<n>" (the same, each with three colours).
        fields_out: The same, for the output channels.
        kernel_size: The side of the square kernel.
        zero_sum: Whether each kernel is made to sum to zero.
    """

    def __init__(
        self,
        fields_in: str,
        fields_out: str,
        kernel_size: int,
        zero_sum: bool = False,
        kernel_initializer: Any = "he_normal",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fields_in, self.fields_out = fields_in, fields_out
        self.kernel_size, self.zero_sum = kernel_size, zero_sum
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.orbits = d4.kernel_orbits(kernel_size, fields_in, fields_out).astype(np.int32)
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: self.orbits.shape[2]})

    def build(self, shape: Shape) -> None:
        # The whole kernel is stored, not one value per orbit: the optimiser preconditions it as a matrix.
        self.kernel = self.add_weight(self.orbits.shape, self.kernel_initializer, name="kernel")

    def effective_kernel(self) -> Tensor:
        """The kernel that is applied: a plain `Conv2D` with it computes the same."""
        sizes = np.bincount(self.orbits.ravel())
        sums = ops.segment_sum(ops.reshape(self.kernel, (-1,)), self.orbits.ravel(), len(sizes))
        tied = ops.take(sums / ops.cast(sizes, sums.dtype), self.orbits, axis=0)
        return zero_sum(tied) if self.zero_sum else tied

    def call(self, x: Tensor) -> Tensor:
        return ops.conv(x, self.effective_kernel(), data_format="channels_last")

    def compute_output_shape(self, shape: Shape) -> Shape:
        return resized_shape(shape, add=1 - self.kernel_size, channels=self.orbits.shape[3])

    def get_config(self) -> Config:
        names = "fields_in", "fields_out", "kernel_size", "zero_sum"
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in names},
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
        }
