"""The layers that the builders share, named so that one network can start from another."""

from typing import Any

import keras

from keras_symsr.layers.gate import Gate
from keras_symsr.layers.zero_sum_conv2d import ZeroSumConv2D
from keras_symsr.models.initializers import HEAD_VARIANCE, variance


def network_inputs(planes: int, denoises: bool) -> list[keras.KerasTensor]:
    image = keras.Input((None, None, planes))
    return [image, keras.Input((1, 1, 1))] if denoises else [image]


def chained(layers: list[keras.Layer], planes: int = 1, denoises: bool = False, name: str = "network") -> keras.Model:
    """One layer after another. If it `denoises`, its second input is the level for every gate."""
    inputs = network_inputs(planes, denoises)
    if not denoises:
        return keras.Sequential([*inputs, *layers], name=name)
    x, level = inputs
    for layer in layers:
        x = layer([x, level] if isinstance(layer, Gate) else x)
    return keras.Model(inputs, x, name=name)


def first_conv(filters: int, size: int, literal: bool, activation: str | None = None) -> keras.layers.Conv2D:
    kind = keras.layers.Conv2D if literal else ZeroSumConv2D
    return kind(filters, size, use_bias=literal, kernel_initializer=variance(1), activation=activation, name="conv_0")


def hidden_conv(
    number: int, filters: int, size: int, literal: bool, initializer: Any = None, activation: str | None = None
) -> keras.layers.Conv2D:
    initializer = initializer or variance(1)
    return keras.layers.Conv2D(
        filters, size, use_bias=literal, kernel_initializer=initializer, activation=activation, name=f"conv_{number}"
    )


def head_conv(filters: int, size: int, literal: bool) -> keras.layers.Conv2D:
    return keras.layers.Conv2D(filters, size, use_bias=literal, kernel_initializer=variance(HEAD_VARIANCE), name="head")


def prelu(number: int) -> keras.layers.PReLU:
    """One slope for the layer, as in Dong's FSRCNN. It commutes with any permutation of the channels."""
    return keras.layers.PReLU(keras.initializers.Constant(0.25), shared_axes=(1, 2, 3), name=f"prelu_{number}")
