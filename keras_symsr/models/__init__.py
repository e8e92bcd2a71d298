"""Model builders. Each returns an `Upscaler`, which is a `keras.Model`."""

import keras  # noqa: F401  # First, so that the registration hook never meets a half-imported model.

from keras_symsr.models.folded_model import fold
from keras_symsr.models.fsrcnn import fsrcnn, fsrcnn_sef
from keras_symsr.models.scanner_mlp import scanner_mlp
from keras_symsr.models.srcnn import srcnn, srcnn_sym
from keras_symsr.models.symsr import symsr
from keras_symsr.models.upscaler import Upscaler

__all__ = ["Upscaler", "fold", "fsrcnn", "fsrcnn_sef", "scanner_mlp", "srcnn", "srcnn_sym", "symsr"]
