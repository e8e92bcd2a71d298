"""The LiteRT graph that travels inside a `.keras` file, so that `upscale` needs no TensorFlow."""

import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

# Bump the number when the contract below changes: files with an unknown one are compiled afresh.
_ENTRY = "keras_symsr_runtime_2"
# Version 1 is version 2 with P always 4.
_READABLE_ENTRIES = _ENTRY, "keras_symsr_runtime_1"


@dataclass(frozen=True)
class CompiledNetwork:
    """From luma [1, H + 2 * reach, G + spent_groups, P] to [1, subpixels, H * G * P * subpixels, 1].

    Rows come in groups of P pixels, as channels; the graph's input states P.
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
            for entry in _READABLE_ENTRIES:
                if f"{entry}.json" in archive.namelist():
                    return cls(archive.read(f"{entry}.tflite"), **json.loads(archive.read(f"{entry}.json")))
        return None
