"""Everything that decides a training run, from keywords, flags or a TOML file."""

import dataclasses
import difflib
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_symsr.errors import InputError

ARCHITECTURES = "symsr", "fsrcnn", "fsrcnn_sef", "srcnn", "srcnn_sym"


def _setting(default: Any, kind: type, help: str, least: float | None = None) -> Any:
    metadata = {"kind": kind, "help": help, "least": least}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Recipe:
    data: Path | None = _setting(None, Path, "folder of training images")
    output: Path | None = _setting(None, Path, "the .keras file to write; logs and checkpoints go beside it")
    validation: Path | None = _setting(None, Path, "folder of validation images (default: a few held out of the data)")
    start_from: str | None = _setting(None, str, "a preset or .keras file whose weights to start from")
    architecture: str | None = _setting(None, str, f"{', '.join(ARCHITECTURES)} (default: start_from's, or symsr)")
    shape: dict[str, Any] = _setting({}, dict, "an argument of the architecture's builder, such as depth=6")
    scale: int | None = _setting(None, int, "the enlargement (default: start_from's, or 2)", least=2)
    steps: int = _setting(10_000, int, "optimiser steps", least=1)
    batch_size: int = _setting(16, int, "patches a step, over all devices", least=1)
    patch_size: int = _setting(16, int, "side of a patch, in input pixels", least=4)
    learning_rate: float | None = _setting(None, float, "peak rate (default: 0.01, or 0.001 with start_from)", least=0)
    weight_decay: float = _setting(0.0, float, "decoupled decay of the kernels", least=0)
    copies: int = _setting(1, int, "versions of each image; the further ones are rescaled at random", least=1)
    synthetic: int = _setting(0, int, "drawn images (shapes, lines, text) to add to the data", least=0)
    augment: bool = _setting(True, bool, "flip and rotate the patches")
    seed: int = _setting(0, int, "seed of the weights and the patches", least=0)
    validations: int = _setting(10, int, "how many times to validate", least=1)

    @classmethod
    def create(cls, file: str | Path | None = None, **settings: Any) -> "Recipe":
        """The recipe in `file`, if any, with `settings` laid over it. Every value is checked."""
        given = {key: value for key, value in settings.items() if value is not None}
        stored, given = _read(Path(file)) if file else {}, _checked(given)
        return cls(**stored | given | {"shape": stored.get("shape", {}) | given.get("shape", {})})

    def places(self) -> tuple[Path, Path]:
        """`data` and `output`, which a recipe file may leave open but a run needs."""
        if self.data is None or self.output is None or self.output.suffix != ".keras":
            raise InputError("training needs `data`, a folder of images, and `output`, a name that ends in .keras")
        if not self.data.is_dir():
            raise InputError(f"{self.data}: no such folder")
        return self.data, self.output


SETTINGS = {setting.name: setting for setting in dataclasses.fields(Recipe)}


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    checked = {}
    for key, value in settings.items():
        if key not in SETTINGS:
            nearest = difflib.get_close_matches(key, SETTINGS, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"the settings are {', '.join(SETTINGS)}"
            raise InputError(f"unknown setting {key!r}: {hint}")
        kind, least = SETTINGS[key].metadata["kind"], SETTINGS[key].metadata["least"]
        accepted = {Path: (str, Path), str: (str, Path), float: (int, float)}.get(kind, kind)
        if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
            raise InputError(f"{key} must be of type {kind.__name__}; received {value!r}")
        checked[key] = kind(value)
        if least is not None and not checked[key] >= least:
            raise InputError(f"{key} must be at least {least}; received {value!r}")
    if checked.get("architecture", "symsr") not in ARCHITECTURES:
        raise InputError(
            f"architecture must be one of {', '.join(ARCHITECTURES)}; received {checked['architecture']!r}"
        )
    return checked


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = _checked(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{file}: {error}") from error
    # Paths are relative to the file, so that it means the same from any folder.
    for key, value in settings.items():
        if isinstance(value, Path) or (key == "start_from" and value.endswith(".keras")):
            settings[key] = type(value)(file.parent / Path(value).expanduser())
    return settings
