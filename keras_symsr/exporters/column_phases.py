"""Convolutions on a feature map that is held as four tensors, one for each column modulo 4.

In that form a 3x3 convolution is Winograd's F(4, 3): six 3x1 convolutions on a quarter of the
columns, which is half the multiplications.
"""

import math

import numpy as np
import tensorflow as tf

from keras_symsr.layers.common import Tensor

PHASES = 4
# XNNPACK computes outputs in blocks of 8 or 16, and is slow to store a part of a block.
LANES = 8
# F(4, 3)'s kernel transform, for the points 0, 1, -1, 2, -2 and infinity.
_WINOGRAD_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def valid_conv(x: Tensor, kernel: np.ndarray) -> Tensor:
    return tf.nn.conv2d(x, kernel.astype(np.float32), 1, "VALID")


def spare_groups(reach: int, pack: int = PHASES) -> int:
    """How many more groups of `pack` columns go in than come out, to see this far on each side."""
    return math.ceil(2 * reach / pack)


def packed_kernels(kernel: np.ndarray, pack: int) -> list[np.ndarray]:
    """For input with `pack` columns side by side in its channels: the kernel that makes each of those columns."""
    rows, columns, inputs, outputs = kernel.shape
    groups = 1 + spare_groups(columns // 2, pack)
    shifted = [np.pad(kernel, [(0, 0), (n, groups * pack - columns - n), (0, 0), (0, 0)]) for n in range(pack)]
    return [wide.reshape(rows, groups, pack * inputs, outputs) for wide in shifted]


def _extended(x: Tensor, groups: int) -> Tensor:
    return tf.pad(x, [(0, 0), (0, 0), (0, groups), (0, 0)]) if groups else x


def _winograd(phases: list[Tensor], kernel: np.ndarray, padding: int) -> list[Tensor]:
    d0, d1, d2, d3 = phases if padding else (x[:, :, :-1] for x in phases)
    d4, d5 = (_extended(x[:, :, 1:], padding) for x in phases[:2])
    even, odd = d4 - d2, d3 - d1
    even_far, odd_far, odd_twice = d4 - 4 * d2, d3 - 4 * d1, odd + odd
    transformed = (
        even + 4 * (d0 - d2),
        even_far + odd_far,
        even_far - odd_far,
        even + odd_twice,
        even - odd_twice,
        d5 - d3 - 4 * odd,
    )
    kernels = np.einsum("px,yxio->pyio", _WINOGRAD_KERNEL, kernel)[:, :, None]
    m0, m1, m2, m3, m4, m5 = map(valid_conv, transformed, kernels)
    near_sum, near_difference, far_sum, far_difference = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return [
        m0 + near_sum + far_sum,
        near_difference + 2 * far_difference,
        near_sum + 4 * far_sum,
        near_difference + 8 * far_difference + m5,
    ]


def _direct(packed: Tensor, kernel: np.ndarray) -> list[Tensor]:
    kernels = packed_kernels(kernel, PHASES)
    if kernel.shape[3] >= LANES:
        return [valid_conv(packed, wide) for wide in kernels]
    return tf.split(valid_conv(packed, np.concatenate(kernels, axis=-1)), PHASES, axis=-1)


def _by_taps(phases: list[Tensor], kernel: np.ndarray, padding: int) -> list[Tensor]:
    """For a kernel with few outputs: each tap's products fill the lanes, and a small convolution sums them."""
    rows, columns, inputs, outputs = kernel.shape
    products = [valid_conv(x, kernel.transpose(0, 2, 1, 3).reshape(rows, 1, inputs, -1)) for x in phases]
    sums = np.eye(columns * outputs).reshape(-1, columns, outputs).swapaxes(0, 1)[None]
    return _direct(_extended(tf.concat(products, -1), padding), sums)


def _padding(kernel: np.ndarray, reach: int) -> int:
    """Groups to add on the right. A 3x3 uses up half a group, so every other one keeps the width."""
    radius = len(kernel) // 2
    return spare_groups(radius) + spare_groups(reach - radius) - spare_groups(reach)


def convolve_packed(packed: Tensor, kernel: np.ndarray, reach: int) -> list[Tensor]:
    """Like `convolve`, for the phases side by side in the channels."""
    return _direct(_extended(packed, _padding(kernel, reach)), kernel)


def convolve(phases: list[Tensor], kernel: np.ndarray, reach: int) -> list[Tensor]:
    """`reach` is how far this convolution and the later ones see together."""
    (size, _, inputs, outputs), padding = kernel.shape, _padding(kernel, reach)
    if size == 1:
        return [valid_conv(x, kernel) for x in phases]
    if inputs >= 2 * LANES and outputs < LANES:
        return _by_taps(phases, kernel, padding)
    if size == 3 and inputs >= LANES:
        return _winograd(phases, kernel, padding)
    return convolve_packed(tf.concat(phases, -1), kernel, reach)
