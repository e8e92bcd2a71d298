"""Any of our networks as plain convolutions: ties averaged, and flips and rotations moved onto the kernels."""

import functools
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from keras_symsr import layers
from keras_symsr.imaging import d4
from keras_symsr.layers.gate import EPSILON, Gate
from keras_symsr.models.folded_network import Conv, FoldedNetwork, Gated, Leaky
from keras_symsr.models.upscaler import Upscaler

# Folding adds dead channels and puts pixels side by side, which these activations would notice.
_ACROSS_CHANNELS = "glu", "log_softmax", "softmax", "sparsemax"


class NotFoldableError(Exception):
    """The network has a layer, or a layout, that folding does not know."""


def _is_conv(layer: keras.Layer) -> bool:
    return isinstance(layer, layers.D4Conv2D | layers.ZeroSumConv2D) or type(layer) is keras.layers.Conv2D


def _conv(layer: keras.Layer) -> Conv:
    tied = isinstance(layer, layers.D4Conv2D | layers.ZeroSumConv2D)
    kernel = ops.convert_to_numpy(layer.effective_kernel() if tied else layer.kernel)
    if isinstance(layer, layers.D4Conv2D):
        return Conv(kernel)
    settings = layer.padding, layer.strides, layer.dilation_rate, layer.groups, kernel.shape[0]
    if settings != ("valid", (1, 1), (1, 1), 1, kernel.shape[1]):
        raise NotFoldableError(layer.name)
    activation = getattr(layer.activation, "__name__", "")
    if getattr(keras.activations, activation, None) is not layer.activation or activation in _ACROSS_CHANNELS:
        raise NotFoldableError(layer.name)
    return Conv(kernel, ops.convert_to_numpy(layer.bias) if layer.use_bias else None, activation)


def _activation(layer: keras.layers.PReLU | Gate) -> Leaky | Gated:
    if isinstance(layer, keras.layers.PReLU) and layer.alpha.shape == (1, 1, 1):
        return Leaky(layer.alpha.numpy().item())
    if isinstance(layer, Gate) and layer.epsilon == EPSILON and _is_conv(layer.mix):
        mix = _conv(layer.mix)
        if mix.activation == "linear" and mix.bias is None and mix.kernel.shape[2] == mix.kernel.shape[3]:
            return Gated(mix.kernel)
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


def _repeats_a_layer(model: keras.Model) -> bool:
    """Beyond once for each transform. `operations` lists such a layer only once."""
    transformed = any(isinstance(layer, layers.DihedralTransforms) for layer in model.layers)
    calls = max(len(entry["inbound_nodes"]) for entry in model.get_config()["layers"])
    return calls > (len(d4.ELEMENTS) if transformed else 1)


def _with_layer(network: FoldedNetwork, layer: keras.Layer) -> FoldedNetwork:
    stack = network.branches[0]
    if len(network.branches) > 1 or network.subpixels > 1:
        raise NotFoldableError(f"{layer.name} follows the output")
    if _is_conv(layer):
        return replace(network, branches=[[*stack, _conv(layer)]])
    if isinstance(layer, keras.layers.PReLU | Gate) and stack and stack[-1].activation == "linear":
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
    if isinstance(layer, keras.Sequential):
        return functools.reduce(_with_layer, layer.layers, network)
    if isinstance(layer, keras.Function):
        network = functools.reduce(_with_layer, layer.operations, network)
        if _repeats_a_layer(layer):
            raise NotFoldableError(f"{layer.name} applies a layer more than once")
        return network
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
