"""A run's weights and optimiser state, in one file that is replaced atomically."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_symsr.atomic import atomic_path
from keras_symsr.errors import InputError, first_line
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.training.checkpoint_migration import from_version_1

FORMAT_VERSION = 2


def _variables(network: keras.Model) -> list[Any]:
    return [*network.weights, *network.optimizer.variables]


@dataclass(frozen=True)
class SavedRun:
    step: int
    # The model's architecture and shape, since the preset or the defaults that gave them may have changed.
    origin: dict[str, Any]
    values: list[np.ndarray]

    def restore(self, network: keras.Model) -> None:
        variables = _variables(network)
        if [tuple(variable.shape) for variable in variables] != [value.shape for value in self.values]:
            raise InputError("the checkpoint is of another network: choose another output")
        for variable, value in zip(variables, self.values, strict=True):
            variable.assign(value)


class Checkpoint:
    """Args:
    identity: Whatever decides the run's course. A checkpoint of another run is not resumed.
    """

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self.identity = path, json.loads(json.dumps(identity))

    def save(self, model: Upscaler, step: int) -> None:
        header = {"format_version": FORMAT_VERSION, "step": step, "identity": self.identity, "origin": model.origin}
        with atomic_path(self.path) as draft:
            np.savez(draft, *[variable.numpy() for variable in _variables(model.network)], header=json.dumps(header))

    def read(self, fresh: Upscaler) -> SavedRun | None:
        """The run so far, if there is one. `fresh` is the model that it would start with today."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path) as stored:
                header = json.loads(str(stored["header"]))
                values = [stored[f"arr_{n}"] for n in range(len(stored) - 1)]
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
            raise InputError(
                f"{self.path} is damaged ({first_line(error)}): pass --overwrite to start again"
            ) from error
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} was saved by a newer keras_symsr: upgrade to resume it")
        if header["format_version"] == 1:
            header = from_version_1(header, self.identity["start_from"], fresh.origin)
        changed = [key for key, value in header["identity"].items() if self.identity.get(key) != value]
        if changed:
            raise InputError(
                f"{self.path} is of a run with different {', '.join(changed)}: "
                "choose another output, or pass --overwrite to start again"
            )
        return SavedRun(int(header["step"]), header["origin"], values)
