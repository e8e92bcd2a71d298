"""Everything that decides a training run, from keywords, flags or a TOML file."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from keras_symsr.errors import InputError
from keras_symsr.settings import checked

type Architecture = Literal["symsr", "fsrcnn", "fsrcnn_sef", "srcnn", "srcnn_sym"]
type Count = Annotated[int, Meta(ge=0)]
type Positive = Annotated[int, Meta(ge=1)]
type Rate = Annotated[float, Meta(ge=0, le=1e6)]

TABLES = "shape", "degrade", "degrade_pages"


def _setting(default: Any, help: str) -> Any:
    if default == {}:
        return field(default_factory=dict, metadata={"help": help})
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Recipe:
    data: Path | None = _setting(None, "folder of training images")
    low: Path | None = _setting(None, "folder of the inputs that belong to them (default: made by reduction)")
    output: Path | None = _setting(None, "the .keras file to write; logs and checkpoints go beside it")
    validation: Path | None = _setting(None, "folder of validation images (default: a few held out of the data)")
    validation_low: Path | None = _setting(None, "folder of the inputs that belong to those")
    start_from: str | None = _setting(None, "a preset or .keras file whose weights to start from")
    architecture: Architecture | None = _setting(None, "a builder (default: start_from's, or symsr)")
    shape: dict[str, Any] = _setting({}, "an argument of the architecture's builder, such as depth=6")
    colour: bool | None = _setting(None, "learn from RGB and not from luma alone (default: start_from's, or off)")
    scale: Positive | None = _setting(None, "the enlargement, or 1 to clean only (default: start_from's, or 2)")
    degrade: dict[str, Any] = _setting({}, "damage to learn to undo, such as jpeg=0.5 noise=0.3")
    steps: Positive = _setting(10_000, "optimiser steps")
    batch_size: Positive = _setting(16, "patches a step, over all devices")
    patch_size: Annotated[int, Meta(ge=4)] = _setting(16, "side of a patch, in input pixels")
    learning_rate: Rate | None = _setting(None, "peak rate (default: 0.01, or 0.001 with start_from)")
    weight_decay: Rate = _setting(0.0, "decoupled decay of the kernels")
    copies: Positive = _setting(1, "versions of each image; the further ones are rescaled at random")
    synthetic: Count = _setting(0, "drawn scenes (shapes, lines, letters, cloth) to add to the data")
    screens: Count = _setting(0, "drawn screenshots to add")
    pages: Count = _setting(0, "drawn pages of text to add")
    degrade_pages: dict[str, Any] = _setting({}, "damage to those pages, such as a scanner's (default: as degrade)")
    fonts: Path | None = _setting(None, "folder of fonts for those (default: Pillow's own)")
    augment: bool = _setting(True, "flip and rotate the patches")
    seed: Count = _setting(0, "seed of the weights and the patches")
    validations: Positive = _setting(10, "how many times to validate")

    @classmethod
    def create(cls, file: str | Path | None = None, **settings: Any) -> Recipe:
        """The recipe in `file`, if any, with `settings` laid over it. Every value is checked."""
        stored = _read(Path(file)) if file else {}
        given = checked(Recipe, {key: value for key, value in settings.items() if value is not None})
        return cls(**stored | given | {table: stored.get(table, {}) | given.get(table, {}) for table in TABLES})

    def places(self) -> tuple[Path, Path]:
        """`data` and `output`, which a recipe file may leave open but a run needs."""
        if self.data is None or self.output is None or self.output.suffix != ".keras":
            raise InputError("training needs `data`, a folder of images, and `output`, a name that ends in .keras")
        for folder in (self.data, self.low, self.validation, self.validation_low, self.fonts):
            if folder and not folder.is_dir():
                raise InputError(f"{folder}: no such folder")
        if self.low and (self.degrade or self.copies > 1 or self.synthetic or self.screens or self.pages):
            raise InputError("with `low` the inputs are given: leave out degrade, copies, synthetic, screens and pages")
        if self.degrade_pages and not (self.pages and self.degrade):
            raise InputError("`degrade_pages` needs `pages`, and `degrade` for the other pictures")
        if bool(self.validation_low) != bool(self.low and self.validation):
            raise InputError("`validation_low` is needed when, and only when, both `low` and `validation` are given")
        return self.data, self.output


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = checked(Recipe, tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{file}: {error}") from error
    # Paths are relative to the file, so that it means the same from any folder.
    for key, value in settings.items():
        if isinstance(value, Path) or (key == "start_from" and value.endswith(".keras")):
            settings[key] = type(value)(file.parent / Path(value).expanduser())
    return settings
