"""A run's weights and optimiser state, in one file that is replaced atomically, and the migrations of older ones."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_symsr.atomic import atomic_path
from keras_symsr.errors import InputError, first_line
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.records import presets
from keras_symsr.training.loop import Stepper
from keras_symsr.training.parity_stepper import ParityStepper

FORMAT_VERSION = 4

# The SymSR presets of the release that wrote format 1: their fields, and their depth at x2, x3 and x4.
_FAMILIES_OF_1 = {
    "symsr_tiny": (["4a+4d"], (4, 3, 2)),
    "symsr_small": (["8+4a+4a"], (4, 4, 4)),
    "symsr_medium": (["8+4a+4a", "8+4a+4a+8+4a+4d"], (6, 6, 6)),
    "symsr_base": (["8+8+4a+4a+4a+4d"], (6, 6, 6)),
}
_SETTINGS_SINCE_3: dict[str, Any] = {
    "low": None,
    "colour": None,
    "degrade": {},
    "screens": 0,
    "pages": 0,
    "fonts": None,
}


def _from_version_1(header: dict[str, Any], start_from: str | None, origin: dict[str, Any]) -> dict[str, Any]:
    """It names neither its model's shape nor the preset that it started from, so the resuming run's stand in."""
    identity, preset = header["identity"], presets().get(start_from or "")
    if preset and identity["start_from"]:
        identity = identity | {"start_from": preset.name}
    if origin.get("architecture") == "symsr":
        shape = origin["shape"] | {"stem": 5, "gated": False}
        if preset and preset.family in _FAMILIES_OF_1:
            fields, depths = _FAMILIES_OF_1[preset.family]
            shape |= {"fields": fields, "depth": depths[preset.scale - 2], "head": 3} | identity["shape"]
        origin = origin | {"shape": shape}
    return header | {"identity": identity, "origin": origin}


def _from_version_2(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"identity": _SETTINGS_SINCE_3 | header["identity"], "parity": False}


def _from_version_3(header: dict[str, Any]) -> dict[str, Any]:
    return header | {"identity": {"degrade_pages": {}} | header["identity"]}


@dataclass(frozen=True)
class SavedRun:
    step: int
    # The model's architecture and shape, since the preset or the defaults that gave them may have changed.
    origin: dict[str, Any]
    # Which stepper's state `values` is. That one goes on, whatever the machine.
    parity: bool
    values: list[np.ndarray]

    def restore(self, stepper: Stepper) -> None:
        if [value.shape for value in stepper.state()] != [value.shape for value in self.values]:
            raise InputError("the checkpoint is of another network: choose another output")
        stepper.restore(self.values)


class Checkpoint:
    """Args:
    identity: Whatever decides the run's course. A checkpoint of another run is not resumed.
    """

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self.identity = path, json.loads(json.dumps(identity))

    def save(self, model: Upscaler, stepper: Stepper, step: int) -> None:
        header = {"format_version": FORMAT_VERSION, "step": step, "identity": self.identity, "origin": model.origin}
        header["parity"] = isinstance(stepper, ParityStepper)
        with atomic_path(self.path) as draft:
            np.savez(draft, *stepper.state(), header=json.dumps(header))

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
            header = _from_version_1(header, self.identity["start_from"], fresh.origin)
        if header["format_version"] <= 2:
            header = _from_version_2(header)
        if header["format_version"] <= 3:
            header = _from_version_3(header)
        # Over both sets of keys, so that a setting which only one of the runs knows counts as changed.
        stored_identity = header["identity"]
        changed = [key for key in self.identity | stored_identity if self.identity.get(key) != stored_identity.get(key)]
        if changed:
            raise InputError(
                f"{self.path} is of a run with different {', '.join(changed)}: "
                "choose another output, or pass --overwrite to start again"
            )
        return SavedRun(int(header["step"]), header["origin"], header["parity"], values)
