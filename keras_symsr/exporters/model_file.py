"""Saving a model together with its compiled graph."""

import contextlib
from pathlib import Path

import keras

from keras_symsr.atomic import atomic_path
from keras_symsr.models.folding import NotFoldableError
from keras_symsr.models.upscaler import Upscaler


def save_model(model: Upscaler, path: Path) -> None:
    """An ordinary `.keras` file, written atomically. With TensorFlow, it also holds the graph for `upscale`."""
    with atomic_path(path) as draft:
        model.save(draft)
        if keras.backend.backend() == "tensorflow":
            from keras_symsr.exporters.runtime_graph import compile_network

            with contextlib.suppress(NotFoldableError):
                compile_network(model).append_to(draft)
