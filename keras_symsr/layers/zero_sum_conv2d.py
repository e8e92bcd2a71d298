import keras
from keras import ops

from keras_symsr.layers.common import Tensor, serializable


def zero_sum(kernel: Tensor) -> Tensor:
    return kernel - ops.mean(kernel, axis=(0, 1), keepdims=True)


@serializable
class ZeroSumConv2D(keras.layers.Conv2D):
    """A `Conv2D` whose kernels each sum to zero, so that it cannot see the image's brightness."""

    def effective_kernel(self) -> Tensor:
        """The kernel that is applied: a plain `Conv2D` with it computes the same."""
        return zero_sum(self.kernel)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return super().convolution_op(inputs, self.effective_kernel())
