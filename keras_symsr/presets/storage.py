"""Presets and model files as Keras models, and back."""

# So that `inspect.signature` does not look for the names under TYPE_CHECKING.
from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from keras_symsr.atomic import atomic_path
from keras_symsr.errors import InputError, first_line
from keras_symsr.presets.records import model_file

if TYPE_CHECKING:
    import keras


def _read(path: Path) -> keras.Model:
    import keras

    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras lets through whatever its parsers raise.
        cause: BaseException = error
        while cause.__cause__ or cause.__context__:
            cause = cause.__cause__ or cause.__context__ or cause
        raise InputError(f"{path}: the model cannot be loaded ({first_line(cause)[:200]})") from error


def load(name_or_path: str | os.PathLike[str], channels: int = 3, denoise: float | None = None) -> keras.Model:
    """A preset or a `.keras` file as a Keras model: NHWC float in and out. No code in the file is run.

    Args:
        channels: 3 for RGB or 1 for grey. A model that this package did not build keeps its own.
        denoise: For a model that cleans: the noise to remove, in 255ths of white, from input in 0..1. By default none.

    Example:
        >>> load("symsr_small_x3", channels=1).compute_output_shape((1, 20, 30, 1))
        (1, 60, 90, 1)
    """
    model = _read(model_file(name_or_path))
    from keras_symsr.models.upscaler import Upscaler, adjusted

    return adjusted(model, channels if isinstance(model, Upscaler) else None, denoise)


def save(model: keras.Model, path: Path) -> None:
    with atomic_path(path) as draft:
        model.save(draft)
