"""From whatever a user calls a model to an engine, loading each model once."""

import hashlib
import os
import threading
import weakref
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from keras_symsr.errors import InputError
from keras_symsr.inference.engine import Engine, LiteRTEngine
from keras_symsr.presets.compiled import CompiledNetwork
from keras_symsr.presets.loading import load
from keras_symsr.presets.records import model_file, presets

if TYPE_CHECKING:
    import keras

Model: TypeAlias = Union[str, os.PathLike[str], "keras.Model"]

_loading = threading.RLock()
_compiled_models: "weakref.WeakKeyDictionary[keras.Model, Engine]" = weakref.WeakKeyDictionary()


def _keras_should_run_it() -> bool:
    """On a GPU, or on a backend that cannot compile for LiteRT."""
    import keras

    return bool(keras.distribution.list_devices("gpu")) if keras.backend.backend() == "tensorflow" else True


def _for_keras_model(model: "keras.Model") -> Engine:
    from keras_symsr.inference.keras_engine import KerasEngine
    from keras_symsr.models.folding import NotFoldableError, as_upscaler
    from keras_symsr.models.upscaler import Upscaler

    upscaler = as_upscaler(model)
    # The weights are part of the identity, since the model may have been trained since the last call.
    weights = b"".join(value.tobytes() for value in getattr(model, "get_weights", list)())
    identity = hashlib.sha256(type(model).__name__.encode() + weights).hexdigest()
    if not isinstance(upscaler, Upscaler) or _keras_should_run_it():
        return KerasEngine(upscaler, identity)
    if model not in _compiled_models or _compiled_models[model].identity != identity:
        from keras_symsr.exporters.runtime_graph import compile_network

        try:
            _compiled_models[model] = LiteRTEngine(compile_network(upscaler), identity)
        except NotFoldableError:
            return KerasEngine(upscaler, identity)
    return _compiled_models[model]


@lru_cache(maxsize=64)
def _for_file(name: str, version: object, gpu: bool) -> Engine:
    path = model_file(name)
    network = None if gpu else CompiledNetwork.read_from(path)
    identity = hashlib.sha256(path.read_bytes()).hexdigest()
    if network:
        return LiteRTEngine(network, identity)
    engine = _for_keras_model(load(path))
    engine.identity = identity
    return engine


def engine_for(model: Model, gpu: bool = False) -> Engine:
    """With `gpu`, a preset or file is loaded into Keras, and so runs on a GPU if there is one."""
    with _loading:
        if isinstance(model, str) and model in presets():
            return _for_file(model, None, gpu)
        if not isinstance(model, str | os.PathLike):
            if not callable(model):
                raise InputError(f"model must be a preset's name, a .keras file or a Keras model; received {model!r}")
            return _for_keras_model(model)
        path = Path(model)
        status = path.stat() if path.is_file() else None
        return _for_file(os.fspath(model), status and (status.st_ino, status.st_size, status.st_mtime_ns), gpu)
