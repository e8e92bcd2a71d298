"""The graph that `upscale` runs: a folded network rearranged for XNNPACK.

Every feature map is held as four tensors, one for each column modulo 4. In that form a 3x3
convolution is Winograd's F(4, 3): six 3x1 convolutions on a quarter of the columns, which is half
the multiplications. docs/design.md has the reasoning.
"""

import math

import keras
import numpy as np
import tensorflow as tf

from keras_symsr.layers.common import Tensor
from keras_symsr.layers.gate import EPSILON
from keras_symsr.models.folded_network import Conv, FoldedNetwork, Gated, Leaky
from keras_symsr.models.folding import fold_network
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.compiled import PACK, CompiledNetwork

# F(4, 3)'s kernel transform, for the points 0, 1, -1, 2, -2 and infinity.
_WINOGRAD_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
# XNNPACK computes outputs in blocks of 8 or 16, and is slow to store a part of a block.
_LANES = 8


def _conv(x: Tensor, kernel: np.ndarray) -> Tensor:
    return tf.nn.conv2d(x, kernel.astype(np.float32), 1, "VALID")


def spare_groups(reach: int) -> int:
    """How many more groups of input than of output are needed to see this far on each side."""
    return math.ceil(2 * reach / PACK)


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
    m0, m1, m2, m3, m4, m5 = map(_conv, transformed, kernels)
    near_sum, near_difference, far_sum, far_difference = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return [
        m0 + near_sum + far_sum,
        near_difference + 2 * far_difference,
        near_sum + 4 * far_sum,
        near_difference + 8 * far_difference + m5,
    ]


def _direct(packed: Tensor, kernel: np.ndarray) -> list[Tensor]:
    """Any kernel, on the four phases side by side in the channels."""
    rows, columns, inputs, outputs = kernel.shape
    groups = 1 + spare_groups(columns // 2)
    shifted = [
        np.pad(kernel, [(0, 0), (phase, groups * PACK - columns - phase), (0, 0), (0, 0)]) for phase in range(PACK)
    ]
    kernels = [wide.reshape(rows, groups, PACK * inputs, outputs) for wide in shifted]
    if outputs >= _LANES:
        return [_conv(packed, wide) for wide in kernels]
    return tf.split(_conv(packed, np.concatenate(kernels, axis=-1)), PACK, axis=-1)


def _by_taps(phases: list[Tensor], kernel: np.ndarray) -> list[Tensor]:
    """For a kernel with few outputs: each tap's products fill the lanes, and a small convolution sums them."""
    rows, columns, inputs, outputs = kernel.shape
    products = [_conv(x, kernel.transpose(0, 2, 1, 3).reshape(rows, 1, inputs, -1)) for x in phases]
    return _direct(
        tf.concat(products, -1), np.eye(columns * outputs).reshape(-1, columns, outputs).swapaxes(0, 1)[None]
    )


def _padding(kernel: np.ndarray, reach: int) -> int:
    """Groups to add on the right. A 3x3 uses up half a group, so every other one keeps the width."""
    radius = len(kernel) // 2
    return spare_groups(radius) + spare_groups(reach - radius) - spare_groups(reach)


def convolve(phases: list[Tensor], kernel: np.ndarray, reach: int) -> list[Tensor]:
    """`reach` is how far this convolution and the later ones see together."""
    (size, _, inputs, outputs), padding = kernel.shape, _padding(kernel, reach)
    if size == 1:
        return [_conv(x, kernel) for x in phases]
    if size == 3 and inputs >= _LANES:
        return _winograd(phases, kernel, padding)
    if inputs >= 2 * _LANES and outputs < _LANES:
        return _by_taps([_extended(x, padding) for x in phases], kernel)
    return _direct(_extended(tf.concat(phases, -1), padding), kernel)


def _activated(x: Tensor, conv: Conv) -> Tensor:
    x = x if conv.bias is None else x + conv.bias
    match conv.activation:
        case Gated(mix):
            # `Gate`'s formula in the order that XNNPACK runs fastest, with one operator fewer.
            magnitude = tf.abs(x)
            return x / (tf.reduce_mean(magnitude, -1, keepdims=True) + EPSILON) * _conv(magnitude, mix)
        case Leaky(slope):
            return tf.nn.leaky_relu(x, slope)
        case name:
            return keras.activations.get(name)(x)


def _reach(convs: list[Conv]) -> int:
    return sum(len(conv.kernel) // 2 for conv in convs)


def _branch(packed: Tensor, convs: list[Conv]) -> list[Tensor]:
    first = convs[0]
    phases = _direct(_extended(packed, _padding(first.kernel, _reach(convs))), first.kernel)
    phases = [_activated(x, first) for x in phases]
    for n, conv in enumerate(convs[1:], 1):
        phases = [_activated(x, conv) for x in convolve(phases, conv.kernel, _reach(convs[n:]))]
    return phases


def _graph(network: FoldedNetwork, packed: Tensor) -> Tensor:
    branches = [_branch(packed, convs) for convs in network.widened(_LANES, below=_LANES).branches]
    subpixels = tf.concat([network.pool(list(outputs)) for outputs in zip(*branches, strict=True)], -1)
    # As one long row, since a reshape with two unknown sides would leave XNNPACK.
    row = tf.reshape(subpixels, (1, 1, -1, network.subpixels**2))
    return tf.nn.depth_to_space(row, network.subpixels) if network.subpixels > 1 else row


def compile_network(model: Upscaler) -> CompiledNetwork:
    network = fold_network(model)
    traced = tf.function(lambda packed: _graph(network, packed), autograph=False)
    function = traced.get_concrete_function(tf.TensorSpec((1, None, None, PACK)))
    graph = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()
    reach = _reach(network.branches[0])
    return CompiledNetwork(
        graph, model.scale, model.halo, model.residual, network.enlargement, network.trim, reach, spare_groups(reach)
    )
