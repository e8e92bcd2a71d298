"""Any of our networks as plain convolutions: ties averaged, and flips and rotations moved onto the kernels."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from keras_symsr import d4, layers
from keras_symsr.layers.common import Tensor
from keras_symsr.layers.dihedral_ensemble import median_of_eight
from keras_symsr.layers.gate import EPSILON, Gate
from keras_symsr.models.upscaler import Upscaler

FOLDED_NAME = "folded"


class NotFoldableError(Exception):
    """The network has a layer, or a layout, that folding does not know."""


class Conv(NamedTuple):
    """A `valid` convolution and what follows it."""

    kernel: np.ndarray
    bias: np.ndarray | None = None
    # A Keras activation's name, PReLU's slope, or the 1x1 kernel of a `Gate`.
    activation: str | float | np.ndarray = "linear"

    @property
    def macs(self) -> int:
        return self.kernel.size + (self.activation.size if isinstance(self.activation, np.ndarray) else 0)


@dataclass(frozen=True)
class FoldedNetwork:
    """Parallel stacks of convolutions on a luma plane, merged into `subpixels` squared outputs."""

    branches: list[list[Conv]]
    # A 1x1 kernel over all the branches' outputs. Without it, eight branches are pooled by their median.
    merge: np.ndarray | None = None
    subpixels: int = 1
    # SRCNN runs on the bicubic enlargement by this factor, less `trim` pixels on each side.
    enlargement: int = 1
    trim: int = 0

    @property
    def macs(self) -> int:
        """Multiply-accumulates per input pixel, in the learnt convolutions."""
        return sum(conv.macs for branch in self.branches for conv in branch) * self.enlargement**2

    def widened(self, multiple: int, below: int | None = None) -> "FoldedNetwork":
        """Hidden layers (of fewer than `below` channels) padded with dead channels to a multiple, for SIMD kernels."""
        branches = []
        for branch in self.branches:
            convs, added = [], 0
            for n, (kernel, bias, activation) in enumerate(branch, 1):
                filters = kernel.shape[3]
                adding = -filters % multiple if n < len(branch) and (below is None or filters < below) else 0
                kernel = np.pad(kernel, [(0, 0), (0, 0), (0, added), (0, adding)])
                if isinstance(activation, np.ndarray):
                    # Dead channels lower the gate's mean.
                    activation = np.pad(activation, [(0, 0)] * 2 + [(0, adding)] * 2) * (filters / (filters + adding))
                convs.append(Conv(kernel, None if bias is None else np.pad(bias, (0, adding)), activation))
                added = adding
            branches.append(convs)
        return replace(self, branches=branches)

    def pool(self, outputs: list[Tensor]) -> Tensor:
        if len(outputs) == 1:
            return outputs[0]
        if self.merge is None:
            return median_of_eight(outputs)
        return ops.conv(ops.concatenate(outputs, axis=-1), self.merge, data_format="channels_last")


def _is_conv(layer: keras.Layer) -> bool:
    return isinstance(layer, layers.D4Conv2D | layers.ZeroSumConv2D) or type(layer) is keras.layers.Conv2D


def _is_linear(conv: Conv) -> bool:
    return isinstance(conv.activation, str) and conv.activation == "linear"


def _conv(layer: keras.Layer) -> Conv:
    tied = isinstance(layer, layers.D4Conv2D | layers.ZeroSumConv2D)
    kernel = ops.convert_to_numpy(layer.effective_kernel() if tied else layer.kernel)
    if isinstance(layer, layers.D4Conv2D):
        return Conv(kernel)
    settings = layer.padding, layer.strides, layer.dilation_rate, layer.groups, kernel.shape[0]
    if settings != ("valid", (1, 1), (1, 1), 1, kernel.shape[1]):
        raise NotFoldableError(layer.name)
    return Conv(kernel, ops.convert_to_numpy(layer.bias) if layer.use_bias else None, layer.activation.__name__)


def _activation(layer: keras.layers.PReLU | Gate) -> float | np.ndarray:
    if isinstance(layer, keras.layers.PReLU) and layer.alpha.shape == (1, 1, 1):
        return layer.alpha.numpy().item()
    if isinstance(layer, Gate) and layer.epsilon == EPSILON and _is_conv(layer.mix):
        mix = _conv(layer.mix)
        if _is_linear(mix) and mix.bias is None and mix.kernel.shape[2] == mix.kernel.shape[3]:
            return mix.kernel
    raise NotFoldableError(layer.name)


def _turned(branch: list[Conv], element: d4.Element) -> list[Conv]:
    """The branch that gives, on an image, what `branch` gives on the transformed image, turned back."""
    return [conv._replace(kernel=np.ascontiguousarray(element.inverse.apply(conv.kernel))) for conv in branch]


def _ensemble(inner: FoldedNetwork, reduction: str) -> FoldedNetwork:
    single = len(inner.branches) == 1
    if not single and (inner.merge is None or reduction == "median"):
        raise NotFoldableError("a median within or around another ensemble")
    orders = [np.argsort(g.permutation(inner.subpixels)) for g in d4.ELEMENTS]
    branches = [_turned(branch, g) for g in d4.ELEMENTS for branch in inner.branches]
    if reduction == "median":
        for branch, order in zip(branches, orders, strict=True):
            kernel, bias, activation = branch[-1]
            branch[-1] = Conv(kernel[..., order], None if bias is None else bias[order], activation)
        return replace(inner, branches=branches)
    merge = np.eye(inner.subpixels**2, dtype=np.float32)[None, None] if inner.merge is None else inner.merge
    return replace(inner, branches=branches, merge=np.concatenate([merge[..., order] / 8 for order in orders], axis=2))


def _with_layer(network: FoldedNetwork, layer: keras.Layer) -> FoldedNetwork:
    stack = network.branches[0]
    if len(network.branches) > 1 or network.subpixels > 1:
        raise NotFoldableError(f"{layer.name} follows the output")
    if _is_conv(layer):
        return replace(network, branches=[[*stack, _conv(layer)]])
    if isinstance(layer, keras.layers.PReLU | Gate) and stack and _is_linear(stack[-1]):
        return replace(network, branches=[[*stack[:-1], stack[-1]._replace(activation=_activation(layer))]])
    if isinstance(layer, layers.DepthToSpace):
        return replace(network, subpixels=layer.scale)
    if isinstance(layer, layers.SEFDepthToSpace):
        merge = d4.sef_placement(layer.scale).reshape(1, 1, -1, layer.scale**2)
        return replace(network, branches=[_turned(stack, g) for g in d4.ELEMENTS], merge=merge, subpixels=layer.scale)
    if isinstance(layer, layers.BicubicUpsample) and not stack:
        return replace(network, enlargement=layer.scale)
    if isinstance(layer, keras.layers.Cropping2D) and not stack and network.enlargement > 1:
        return replace(network, trim=layer.cropping[0][0])
    if isinstance(layer, layers.DihedralEnsemble) and not stack:
        return _ensemble(_with_layer(network, layer.model), layer.reduction)
    if isinstance(layer, keras.Sequential | keras.Function):
        return functools.reduce(_with_layer, getattr(layer, "operations", layer.layers), network)
    if isinstance(layer, keras.layers.InputLayer | layers.DihedralTransforms):
        return network
    raise NotFoldableError(layer.name)


def fold_network(model: Upscaler) -> FoldedNetwork:
    return _with_layer(FoldedNetwork([[]]), model.network)


def as_upscaler(model: keras.Model) -> keras.Model:
    """Moves an ensemble around one of our models to around its network, since bicubic is symmetric already."""
    if not isinstance(model, layers.DihedralEnsemble):
        return model
    inner = as_upscaler(model.model)
    if not isinstance(inner, Upscaler):
        return model
    return inner.rebuilt(network=layers.DihedralEnsemble(inner.network, model.reduction), origin=None)


def _plain_conv(conv: Conv, name: str) -> keras.layers.Conv2D:
    kernel, bias, activation = conv
    size, _, inputs, filters = kernel.shape
    named = activation if isinstance(activation, str) else None
    layer = keras.layers.Conv2D(
        filters, size, activation=named, use_bias=bias is not None, kernel_initializer="zeros", name=name
    )
    layer.build((None, None, None, inputs))
    layer.set_weights([kernel] if bias is None else [kernel, bias])
    return layer


def plain_stack(convs: Sequence[Conv], epsilon: float = EPSILON) -> list[keras.Layer]:
    stack: list[keras.Layer] = []
    for n, conv in enumerate(convs):
        stack.append(_plain_conv(conv, f"conv_{n}"))
        if isinstance(conv.activation, np.ndarray):
            stack.append(Gate(_plain_conv(Conv(conv.activation), f"mix_{n}"), epsilon, name=f"gate_{n}"))
        elif not isinstance(conv.activation, str):
            slope = keras.initializers.Constant(conv.activation)
            stack.append(keras.layers.PReLU(slope, shared_axes=(1, 2), name=f"prelu_{n}"))
    return stack


def plain_network(network: FoldedNetwork, epsilon: float) -> keras.Model:
    x = luma = keras.Input((None, None, 1))
    if network.enlargement > 1:
        x = layers.BicubicUpsample(network.enlargement, name="enlarge")(x)
        x = keras.layers.Cropping2D(network.trim, name="trim")(x)
    outputs = [
        keras.Sequential([keras.Input((None, None, 1)), *plain_stack(branch, epsilon)], name=f"branch_{n}")(x)
        for n, branch in enumerate(network.branches)
    ]
    output = network.pool(outputs)
    if network.subpixels > 1:
        output = layers.DepthToSpace(network.subpixels, name="subpixels")(output)
    return keras.Model(luma, output, name="network")


def fold(model: keras.Model, channel_multiple: int = 1, epsilon: float = EPSILON) -> keras.Model:
    """The same function from plain `Conv2D`s, with no flips or transposes. Other people's networks pass unchanged."""
    model = as_upscaler(model)
    if not isinstance(model, Upscaler):
        return model
    try:
        return model.rebuilt(
            network=plain_network(fold_network(model).widened(channel_multiple), epsilon), origin=None, name=FOLDED_NAME
        )
    except NotFoldableError:
        return model
