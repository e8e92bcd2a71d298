"""What ships, with the hash of every file. Needs neither Keras nor NumPy."""

import difflib
import hashlib
import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from keras_symsr.errors import InputError

FILES = Path(__file__).with_name("files")
INDEX = FILES / "index.json"
DEFAULT_FAMILY, VIDEO_FAMILY = "symsr_photo", "symsr_photo_fast"


@dataclass(frozen=True)
class Preset:
    name: str
    scale: int
    symmetric: bool
    parameters: int
    macs: int
    # None for a model that is not meant for bicubic reductions.
    validation_psnr: float | None
    # The runs that made the weights, oldest first: each one's name and its steps.
    lineage: list[tuple[str, int]]
    recipe_sha256: str
    sha256: str

    @property
    def family(self) -> str:
        return self.name.rpartition("_x")[0]

    def file(self) -> Path:
        """The preset's model file, checked against its hash."""
        path = FILES / f"{self.name}.keras"
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != self.sha256:
            raise InputError(f"{path} is missing or damaged: reinstall keras-symsr")
        return path


@cache
def presets() -> dict[str, Preset]:
    return {name: Preset(name=name, **fields) for name, fields in json.loads(INDEX.read_bytes()).items()}


@lru_cache
def family_members(family: str) -> dict[int, str]:
    """The names of a family's presets, by scale. Empty if there is no such family."""
    return {preset.scale: name for name, preset in presets().items() if preset.family == family}


def list_models() -> list[str]:
    """The names that `load` and `upscale` take."""
    return list(presets())


def _check_archive(path: Path) -> None:
    """Only the zip format is loaded with the guards of Keras's safe mode; the older HDF5 one is not."""
    try:
        with zipfile.ZipFile(path) as archive:
            sound = "config.json" in archive.namelist() and archive.testzip() is None
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError:
        sound = False
    if path.suffix != ".keras" or not sound:
        raise InputError(f"{path}: not a .keras model file, or a damaged one")


def model_file(name_or_path: str | os.PathLike[str]) -> Path:
    """The file of a preset, or else a sound `.keras` file of that name."""
    text = os.fspath(name_or_path)
    if text in presets():
        return presets()[text].file()
    path = Path(text)
    if path.is_file():
        _check_archive(path)
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{path}: no such model file")
    nearest = difflib.get_close_matches(text.lower(), presets(), n=3, cutoff=0.4)
    hint = f"the nearest names are {', '.join(nearest)}" if nearest else "`keras-symsr list` shows them all"
    raise InputError(f"no model is called {text!r}: {hint}")
