"""A run's weights and optimiser state, in one file that is replaced atomically."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_symsr.atomic import atomic_path
from keras_symsr.errors import InputError, first_line

FORMAT_VERSION = 1


class Checkpoint:
    """Args:
    identity: Whatever decides the run's course. A checkpoint of another run is not resumed.
    """

    def __init__(self, path: Path, network: keras.Model, identity: dict[str, Any]) -> None:
        self.path, self.identity = path, json.loads(json.dumps(identity))
        self.variables = [*network.weights, *network.optimizer.variables]

    def save(self, step: int) -> None:
        header = json.dumps({"format_version": FORMAT_VERSION, "step": step, "identity": self.identity})
        with atomic_path(self.path) as draft:
            np.savez(draft, *[variable.numpy() for variable in self.variables], header=header)

    def restore(self) -> int:
        """Loads the checkpoint if there is one, and returns the steps already taken."""
        if not self.path.exists():
            return 0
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
        changed = [key for key, value in header["identity"].items() if self.identity.get(key) != value]
        if changed:
            raise InputError(
                f"{self.path} is of a run with different {', '.join(changed)}: "
                "choose another output, or pass --overwrite to start again"
            )
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(value)
        return int(header["step"])
