"""Small, fast and exactly symmetric super-resolution models for Keras.

Importing this package loads nothing heavy: each name below is imported when first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from keras_symsr.errors import InputError
from keras_symsr.keras_hook import register_with_keras

__version__ = "0.1.0"

_HOMES = {
    "DihedralEnsemble": "layers",
    "Recipe": "training.recipe",
    "SEFDepthToSpace": "layers",
    "calibrate": "scanner.calibration",
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.scoring",
    "export": "exporters.exporting",
    "import_dong": "models.dong",
    "list_models": "presets.records",
    "load": "presets.loading",
    "train": "training.trainer",
    "upscale": "inference.arrays",
    "upscale_file": "inference.files",
    "upscale_folder": "inference.folders",
}
_SUBPACKAGES = "conjugate_gradient", "layers", "models", "scanner", "training"

if TYPE_CHECKING:
    from keras_symsr.evaluation.comparison import compare as compare
    from keras_symsr.evaluation.scoring import evaluate as evaluate
    from keras_symsr.exporters.exporting import export as export
    from keras_symsr.inference.arrays import upscale as upscale
    from keras_symsr.inference.files import upscale_file as upscale_file
    from keras_symsr.inference.folders import upscale_folder as upscale_folder
    from keras_symsr.layers import DihedralEnsemble as DihedralEnsemble
    from keras_symsr.layers import SEFDepthToSpace as SEFDepthToSpace
    from keras_symsr.models.dong import import_dong as import_dong
    from keras_symsr.presets.loading import load as load
    from keras_symsr.presets.records import list_models as list_models
    from keras_symsr.scanner.calibration import calibrate as calibrate
    from keras_symsr.training.recipe import Recipe as Recipe
    from keras_symsr.training.trainer import train as train

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])


register_with_keras()
