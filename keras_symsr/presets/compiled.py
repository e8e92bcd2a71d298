"""The LiteRT graph that travels inside a `.keras` file, so that `upscale` needs no TensorFlow."""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

# The graph takes rows in groups of this many pixels, as channels.
PACK = 4

# Bump the number when the contract below changes: files with another number are compiled afresh.
_ENTRY = "keras_symsr_runtime_1"


@dataclass(frozen=True)
class CompiledNetwork:
    """From luma [1, H + 2 * reach, G + spent_groups, PACK] to [1, subpixels, H * G * PACK * subpixels, 1].

    Output column 0 belongs to input column `reach`.
    """

    graph: bytes
    scale: int
    halo: int
    residual: bool
    # The graph runs on the bicubic enlargement by this factor, less `trim` pixels on each side.
    enlargement: int
    trim: int
    reach: int
    spent_groups: int

    def append_to(self, model_file: Path) -> None:
        fields = asdict(self)
        with zipfile.ZipFile(model_file, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{_ENTRY}.tflite", fields.pop("graph"))
            archive.writestr(f"{_ENTRY}.json", json.dumps(fields))

    @classmethod
    def read_from(cls, model_file: Path) -> "CompiledNetwork | None":
        with zipfile.ZipFile(model_file) as archive:
            if f"{_ENTRY}.json" not in archive.namelist():
                return None
            return cls(archive.read(f"{_ENTRY}.tflite"), **json.loads(archive.read(f"{_ENTRY}.json")))
