"""The layers that the builders share, named so that one network can start from another."""

from typing import Any

import keras

from keras_symsr.layers.zero_sum_conv2d import ZeroSumConv2D
from keras_symsr.models.initializers import HEAD_VARIANCE, variance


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
