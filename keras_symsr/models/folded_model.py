"""A folded network built again as a Keras model, from plain `Conv2D`s."""

from collections.abc import Sequence

import keras

from keras_symsr import layers
from keras_symsr.layers.gate import EPSILON, Gate
from keras_symsr.models.folded_network import Conv, FoldedNetwork, Gated, Leaky
from keras_symsr.models.folding import NotFoldableError, as_upscaler, fold_network
from keras_symsr.models.upscaler import Upscaler

FOLDED_NAME = "folded"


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
        match conv.activation:
            case Gated(mix):
                stack.append(Gate(_plain_conv(Conv(mix), f"mix_{n}"), epsilon, name=f"gate_{n}"))
            case Leaky(slope):
                initializer = keras.initializers.Constant(slope)
                stack.append(keras.layers.PReLU(initializer, shared_axes=(1, 2), name=f"prelu_{n}"))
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
