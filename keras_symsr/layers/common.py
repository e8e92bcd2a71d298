"""Types and shape arithmetic that the layers share."""

from typing import Any

import keras

from keras_symsr.errors import InputError

type Tensor = Any
type Shape = tuple[int | None, ...]
type Config = dict[str, Any]

serializable = keras.saving.register_keras_serializable(package="keras_symsr")


def resized_shape(shape: Shape, *, add: int = 0, scale: int = 1, channels: int | None = None) -> Shape:
    """An NHWC shape whose known sides become (side + add) * scale."""
    height, width = (None if side is None else (side + add) * scale for side in shape[1:3])
    return shape[0], height, width, channels or shape[3]


def checked_scale(scale: int, least: int = 2) -> int:
    if not isinstance(scale, int) or scale < least:
        raise InputError(f"scale must be a whole number from {least}; received {scale!r}")
    return scale
