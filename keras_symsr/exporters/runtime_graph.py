"""The graph that `upscale` runs: a folded network rearranged for XNNPACK. docs/design.md has the reasoning."""

import keras
import numpy as np
import tensorflow as tf

from keras_symsr.exporters.column_phases import (
    LANES,
    PHASES,
    convolve,
    convolve_packed,
    packed_kernels,
    spare_groups,
    valid_conv,
)
from keras_symsr.layers.common import Tensor
from keras_symsr.layers.gate import EPSILON
from keras_symsr.models.folded_network import Conv, FoldedNetwork, Gated, Leaky
from keras_symsr.models.folding import fold_network
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.compiled import CompiledNetwork

_PAIR = 2


def _activated(x: Tensor, conv: Conv) -> Tensor:
    """The channels of `x` hold one pixel, or several side by side."""
    width = conv.kernel.shape[3]
    pixels = x.shape[3] // width
    x = x if conv.bias is None else x + np.tile(conv.bias, pixels)
    match conv.activation:
        case Gated(mix):
            # `Gate`'s formula in the order that XNNPACK runs fastest, with one operator fewer.
            magnitude, each_pixel = tf.abs(x), np.eye(pixels)
            if pixels == 1:
                mean = tf.reduce_mean(magnitude, -1, keepdims=True)
            else:
                mean = valid_conv(magnitude, np.kron(each_pixel, np.full(mix.shape, 1 / width)))
            return x / (mean + EPSILON) * valid_conv(magnitude, np.kron(each_pixel, mix))
        case Leaky(slope):
            return tf.nn.leaky_relu(x, slope)
        case name:
            return keras.activations.get(name)(x)


def _reach(convs: list[Conv]) -> int:
    return sum(len(conv.kernel) // 2 for conv in convs)


def _in_pairs(network: FoldedNetwork, x: Tensor) -> Tensor:
    """For a narrow network: two pixels' channels fill the lanes that one would leave half empty."""
    for conv in network.branches[0]:
        x = _activated(valid_conv(x, np.concatenate(packed_kernels(conv.kernel, _PAIR), axis=-1)), conv)
    return x


def _first_layers(network: FoldedNetwork, packed: Tensor) -> list[list[Tensor]]:
    """Each branch's first convolution. Several branches share the work of gathering each pixel's neighbours."""
    kernels, reach = [convs[0].kernel for convs in network.branches], _reach(network.branches[0])
    if len(kernels) == 1:
        return [convolve_packed(packed, kernels[0], reach)]
    size = len(kernels[0])
    neighbours = convolve_packed(packed, np.eye(size**2).reshape(size, size, 1, -1), reach)
    return [convolve(neighbours, kernel.reshape(1, 1, size**2, -1), reach - size // 2) for kernel in kernels]


def _in_phases(network: FoldedNetwork, packed: Tensor) -> Tensor:
    outputs = []
    for convs, phases in zip(network.branches, _first_layers(network, packed), strict=True):
        phases = [_activated(x, convs[0]) for x in phases]
        for n, conv in enumerate(convs[1:], 1):
            phases = [_activated(x, conv) for x in convolve(phases, conv.kernel, _reach(convs[n:]))]
        outputs.append(phases)
    return tf.concat([network.pool(list(phase)) for phase in zip(*outputs, strict=True)], -1)


def _by_subrow(outputs: Tensor, subpixels: int) -> Tensor:
    # As one long row, since a reshape with two unknown sides would leave XNNPACK.
    row = tf.reshape(outputs, (1, 1, -1, subpixels**2))
    return tf.nn.depth_to_space(row, subpixels) if subpixels > 1 else row


def compile_network(model: Upscaler) -> CompiledNetwork:
    network = fold_network(model).widened(LANES, below=LANES)
    convs, *other_branches = network.branches
    narrow = not other_branches and all(conv.kernel.shape[2] <= LANES for conv in convs)
    layout, pack = (_in_pairs, _PAIR) if narrow else (_in_phases, PHASES)
    traced = tf.function(lambda packed: _by_subrow(layout(network, packed), network.subpixels), autograph=False)
    function = traced.get_concrete_function(tf.TensorSpec((1, None, None, pack)))
    graph = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()
    reach = _reach(convs)
    return CompiledNetwork(
        graph,
        model.scale,
        model.halo,
        model.residual,
        network.enlargement,
        network.trim,
        reach,
        spare_groups(reach, pack),
    )
