"""What a Keras model promises as an upscaler, whoever built it."""

from dataclasses import dataclass

import keras
import numpy as np

from keras_symsr.errors import InputError, first_line
from keras_symsr.layers.dihedral_ensemble import DihedralEnsemble
from keras_symsr.models.upscaler import Upscaler


@dataclass(frozen=True)
class Contract:
    scale: int
    channels: int
    # None where it is not known how far the model sees.
    halo: int | None
    # Whether f(a * x + b) = a * f(x) + b. If not, input must be in 0..1.
    range_free: bool


def _probe(model: keras.Model) -> Contract:
    if not isinstance(model, keras.Model):
        raise InputError(
            f"model must be a preset's name, a .keras file or a Keras model; received {type(model).__name__}"
        )
    stated = getattr(model, "inputs", None)
    shape = tuple(stated[0].shape) if stated else (None, None, None, 3)
    if len(shape) != 4 or shape[1:3] != (None, None) or shape[3] not in (1, 3):
        raise InputError(f"{model.name} must take NHWC images of any size with 1 or 3 channels; it takes {shape}")
    height, width, channels = 32, 48, shape[3]
    try:
        output = tuple(model(np.zeros((1, height, width, channels), np.float32)).shape)
    except Exception as error:  # The model is the user's, and may raise anything.
        raise InputError(f"{model.name} does not run on an image ({first_line(error)})") from error
    scale = output[1] // height if len(output) == 4 else 0
    if not scale or output != (1, height * scale, width * scale, channels):
        raise InputError(f"{model.name} does not enlarge by a whole factor: {height}x{width} became {output[1:]}")
    return Contract(scale, channels, None, False)


def contract(model: keras.Model) -> Contract:
    if isinstance(model, DihedralEnsemble):
        return contract(model.model)
    if isinstance(model, Upscaler):
        return Contract(model.scale, model.channels, model.halo, model.residual)
    return _probe(model)
