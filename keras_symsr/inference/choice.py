"""From whatever a user calls a model to an engine, loading each model once."""

import hashlib
import os
import threading
import weakref
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from keras_symsr.errors import InputError, naming
from keras_symsr.presets.records import model_file, presets
from keras_symsr.presets.storage import load
from keras_symsr.runtime.engine import Engine, KernelEngine
from keras_symsr.runtime.network import NotFoldableError
from keras_symsr.runtime.reading import read_network

if TYPE_CHECKING:
    import keras

type Model = str | os.PathLike[str] | keras.Model

_loading = threading.RLock()
# With the hash of the weights that each was folded from, since a model may be trained between calls.
_folded: weakref.WeakKeyDictionary[keras.Model, tuple[bytes, Engine]] = weakref.WeakKeyDictionary()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


def _has_gpu() -> bool:
    import keras

    return any(device.startswith(("gpu", "cuda")) for device in keras.distribution.list_devices())


def _for_keras_model(model: keras.Model) -> Engine:
    from keras_symsr.inference.keras_engine import KerasEngine
    from keras_symsr.models.folding import Probe

    weights = hashlib.sha256(b"".join(value.tobytes() for value in getattr(model, "get_weights", list)())).digest()
    if model in _folded and _folded[model][0] == weights:
        return _folded[model][1]
    probe = Probe(model)
    # Two models with the same weights are told apart by what they do.
    identity = hashlib.sha256(weights + probe.result.tobytes()).hexdigest()
    if not _has_gpu():
        try:
            _folded[model] = weights, KernelEngine(probe.network(), identity)
            return _folded[model][1]
        except NotFoldableError:
            pass
    return KerasEngine(model, probe.contract(), identity)


@lru_cache(maxsize=64)
def _for_file(name: str, version: object, gpu: bool) -> Engine:
    path = model_file(name)
    content = path.read_bytes()
    identity = hashlib.sha256(content).hexdigest()
    with naming(path):
        try:
            if not (gpu and _has_gpu()):
                return KernelEngine(read_network(content), identity)
        except NotFoldableError:
            pass
        engine = _for_keras_model(load(path))
    engine.identity = identity
    return engine


def engine_for(model: Model, gpu: bool = False) -> Engine:
    """With `gpu`, a preset or file runs through Keras if there is a GPU, as a Keras model always does."""
    with _loading:
        if isinstance(model, str) and model in presets():
            return _for_file(model, None, gpu)
        if not isinstance(model, str | os.PathLike):
            if not callable(model):
                raise InputError(f"model must be a preset's name, a .keras file or a Keras model; received {model!r}")
            return _for_keras_model(model)
        path = Path(model)
        status = path.stat() if path.is_file() else None
        version = status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _for_file(os.fspath(model), version, gpu)
