"""What is to be written, whatever the format."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from keras_symsr import __version__
from keras_symsr.errors import InputError
from keras_symsr.exporters.lowering import LEARNT, Lowering, Map, Operators
from keras_symsr.exporters.options import DENOISE_INPUT, ExportOptions
from keras_symsr.models.folding import Probe
from keras_symsr.models.upscaler import adjusted
from keras_symsr.runtime.network import EPSILON, HALF_EPSILON, Contract, Network, NotFoldableError

# What a file that takes its strength as an input is checked at.
_CHECKED_STRENGTH = 5


@dataclass(frozen=True)
class Deployment:
    # What the export must equal.
    model: keras.Model
    contract: Contract
    # None for a model that does not fold, which TensorFlow traces as it is.
    network: Network | None
    options: ExportOptions

    @classmethod
    def of(cls, model: keras.Model, channels: int | None, options: ExportOptions) -> Deployment:
        probe = Probe(
            adjusted(model, channels, _CHECKED_STRENGTH if isinstance(options.denoise, str) else options.denoise)
        )
        contract = probe.contract()
        if channels not in (None, contract.channels):
            raise InputError(f"{model.name} takes {contract.channels} channels, which cannot be changed")
        try:
            return cls(probe.model, contract, probe.network(), options)
        except NotFoldableError as error:
            if options.takes_denoise:
                raise InputError(f"{model.name} can be exported only with a fixed strength") from error
            if keras.backend.backend() != "tensorflow":
                raise InputError(
                    f"{model.name} is exported by way of TensorFlow, and Keras is on {keras.backend.backend()}: "
                    "set KERAS_BACKEND=tensorflow"
                ) from error
            return cls(probe.model, contract, None, options)

    def cases(self) -> list[Deployment]:
        """What to check the file against: one for each network that it holds."""
        if not (self.options.takes_denoise and self.network and self.network.clean):
            return [self]
        return [self, replace(self, model=adjusted(self.model, denoise=0), contract=replace(self.contract, denoise=0))]

    def lowered(self, operators: Operators, padded: Map, denoise: Map | None) -> tuple[Map, int]:
        assert self.network
        epsilon = HALF_EPSILON if self.options.precision == "float16" else EPSILON
        strength = float(self.contract.denoise or 0) if denoise is None else denoise
        return Lowering(operators, self.network, epsilon, strength).run(padded, self.options.dtype == "uint8")

    def is_learnt(self, node_name: str) -> bool:
        """Whether a convolution may lose precision. The bicubic skip carries the picture itself."""
        return self.network is None or LEARNT in node_name

    @property
    def metadata(self) -> dict[str, Any]:
        unit = "any" if self.contract.range_free and self.options.precision != "float16" else "0..1"
        denoise = DENOISE_INPUT if self.options.takes_denoise else self.contract.denoise or 0
        return {
            "scale": self.contract.scale,
            "halo": self.contract.halo,
            "value_range": "0..255" if self.options.dtype == "uint8" else unit,
            "channels": self.contract.channels,
            "denoise": denoise,
            "layout": self.options.layout.upper(),
            "precision": self.options.precision,
            "producer": f"keras_symsr {__version__}",
        }


def as_int8(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A kernel whose first axis is its outputs, as whole steps and each output's step. Tied weights stay tied."""
    steps = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 127
    steps[steps == 0] = 1
    return np.rint(kernel / steps).astype(np.int8), steps
