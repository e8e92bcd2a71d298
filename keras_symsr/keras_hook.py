"""Lets `keras.models.load_model` find our layers, whether Keras is imported before this package or after."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _import_serializable_classes() -> None:
    for module in ("layers.d4_conv2d", "models.upscaler", "models.initializers"):
        importlib.import_module(f"keras_symsr.{module}")


class _AfterKerasImport:
    """An import hook of our own, because loading wrapt for its one would slow every command's start."""

    def __init__(self) -> None:
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "keras" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _import_serializable_classes()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_with_keras() -> None:
    if "keras" in sys.modules:
        _import_serializable_classes()
    else:
        sys.meta_path.insert(0, _AfterKerasImport())
