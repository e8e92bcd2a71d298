"""A network's arrays built again as a Keras model, from plain `Conv2D`s."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from keras_symsr import layers
from keras_symsr.errors import InputError
from keras_symsr.layers.common import Tensor
from keras_symsr.layers.dihedral_ensemble import median_of_eight
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.models.folding import Probe
from keras_symsr.models.plain_layers import chained, network_inputs
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.runtime.network import Conv, Gated, Leaky, Network, NotFoldableError


def _plain_conv(conv: Conv, name: str) -> keras.layers.Conv2D:
    kernel, bias, activation, _ = conv
    size, _, inputs, filters = kernel.shape
    named = activation if isinstance(activation, str) else None
    layer = keras.layers.Conv2D(
        filters, size, activation=named, use_bias=bias is not None, kernel_initializer="zeros", name=name
    )
    layer.build((None, None, None, inputs))
    layer.set_weights([kernel] if bias is None else [kernel, bias])
    return layer


def plain_stack(convs: Sequence[Conv]) -> list[keras.Layer]:
    stack: list[keras.Layer] = []
    for n, conv in enumerate(convs):
        stack.append(_plain_conv(conv, f"conv_{n}"))
        match conv.activation:
            case Gated(mix):
                stack.append(layers.Gate(_plain_conv(Conv(mix), f"mix_{n}"), name=f"gate_{n}"))
            case Leaky(slope):
                initializer = keras.initializers.Constant(slope)
                stack.append(keras.layers.PReLU(initializer, shared_axes=(1, 2), name=f"prelu_{n}"))
    return stack


def _pooled(outputs: list[Tensor], merge: np.ndarray | None) -> Tensor:
    if merge is not None:
        return ops.conv(ops.concatenate(outputs, axis=-1), merge[None, None], data_format="channels_last")
    return outputs[0] if len(outputs) == 1 else median_of_eight(outputs)


def _plain_network(network: Network) -> keras.Model:
    contract = network.contract
    inputs = network_inputs(contract.planes, contract.denoises)
    x, *level = inputs
    if network.on_bicubic:
        x = layers.BicubicUpsample(contract.scale, name="enlarge")(x)
        x = keras.layers.Cropping2D(network.trim, name="trim")(x)
    branches = [
        chained(plain_stack(branch), contract.planes, contract.denoises, f"branch_{n}")
        for n, branch in enumerate(network.branches)
    ]
    output = _pooled([branch([x, *level] if level else x) for branch in branches], network.merge)
    if network.subpixels > 1:
        output = layers.DepthToSpace(network.subpixels, name="subpixels")(output)
    graph = keras.Model(inputs if level else inputs[0], output, name="network")
    return layers.Specialists(_plain_network(network.clean), graph, name="network") if network.clean else graph


@keras_defaults()
def _plain_model(network: Network, name: str) -> Upscaler:
    contract = network.contract
    assert contract.halo is not None
    frame = contract.scale, contract.halo, contract.channels, contract.residual
    return Upscaler(_plain_network(network), *frame, denoise=contract.denoise, name=name)


def fold(model: keras.Model) -> keras.Model:
    """The same function from plain `Conv2D`s, with no flips or transposes. Other people's networks pass unchanged."""
    try:
        return _plain_model(Probe(model).network(), f"{model.name}_folded")
    except NotFoldableError, InputError:
        return model
