"""The function that every format holds."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_symsr import __version__
from keras_symsr.errors import InputError
from keras_symsr.exporters.content import calibration_batches
from keras_symsr.exporters.options import INPUT_NAME, OUTPUT_NAME, ExportOptions
from keras_symsr.layers.common import Tensor
from keras_symsr.models.folded_model import FOLDED_NAME, plain_model
from keras_symsr.models.folding import Probe
from keras_symsr.models.upscaler import adjusted
from keras_symsr.runtime.network import EPSILON, Contract, NotFoldableError

# The gates' own would round to zero in float16. This one, and its reciprocal, are normal numbers there.
_HALF_EPSILON = 2.0**-14


@dataclass(frozen=True)
class Deployment:
    model: keras.Model
    contract: Contract
    options: ExportOptions
    # Float NHWC batches of one, for int8.
    calibration: list[np.ndarray]

    @property
    def spec(self) -> tf.TensorSpec:
        sides = (1, *self.options.shape) if self.options.shape else (None, None, None)
        return tf.TensorSpec((*sides, self.contract.channels), self.options.dtype, name=INPUT_NAME)

    def run(self, image: Tensor) -> Tensor:
        if self.options.dtype == "float32":
            return self.model(image, training=False)
        output = self.model(tf.cast(image, "float32") * (1 / 255), training=False)
        return tf.cast(tf.clip_by_value(output * 255 + 0.5, 0, 255), "uint8")

    def named_function(self) -> Any:
        return tf.function(lambda image: {OUTPUT_NAME: self.run(image)}, input_signature=[self.spec], autograph=False)

    def is_learnt(self, node_name: str) -> bool:
        """Whether a graph node may lose precision. The bicubic skip carries the picture itself, and gates divide."""
        return "branch_" in node_name and "gate_" not in node_name if self.model.name == FOLDED_NAME else True

    @property
    def metadata(self) -> dict[str, Any]:
        unit = "any" if self.contract.range_free and self.options.precision == "float32" else "0..1"
        return {
            "scale": self.contract.scale,
            "halo": self.contract.halo,
            "value_range": "0..255" if self.options.dtype == "uint8" else unit,
            "channels": self.contract.channels,
            "layout": self.options.layout.upper(),
            "precision": self.options.precision,
            "producer": f"keras_symsr {__version__}",
        }


def prepare(model: keras.Model, channels: int | None, options: ExportOptions) -> tuple[keras.Model, Deployment]:
    """The model that the export must equal, and the folded pipeline to write."""
    reference = adjusted(model, channels)
    probe = Probe(reference)
    promised = probe.contract()
    if channels not in (None, promised.channels):
        raise InputError(f"{model.name} takes {promised.channels} channels, which cannot be changed")
    try:
        folded = plain_model(probe.network(), _HALF_EPSILON if options.precision == "float16" else EPSILON)
    except NotFoldableError:
        folded = reference
    batches = []
    if options.calibration:
        batches = calibration_batches(options.calibration, options.shape, promised.channels, options.dtype)
    return reference, Deployment(folded, promised, options, batches)
