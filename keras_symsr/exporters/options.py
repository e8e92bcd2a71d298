"""What an export can be asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_symsr.errors import InputError

INPUT_NAME, DENOISE_NAME, OUTPUT_NAME, METADATA_NAME = "image", "denoise", "upscaled", "keras_symsr"
# As `denoise`, this asks for the strength as a second input.
DENOISE_INPUT = "input"
# An export in its runtime: from a batch, and any further input by name, to the result.
type Run = Callable[..., Any]

FORMATS = "savedmodel", "tflite", "onnx"
PRECISIONS = "float32", "float16", "int8"
DTYPES = "float32", "uint8"
LAYOUTS = "nhwc", "nchw"


def format_for(path: Path, format: str | None) -> str:
    implied = {".tflite": "tflite", ".onnx": "onnx", ".savedmodel": "savedmodel", "": "savedmodel"}.get(
        path.suffix.lower()
    )
    if format is None and implied is None:
        raise InputError(f"{path}: the ending names no format; use .tflite, .onnx or none, or pass a format")
    if format in FORMATS and path.suffix and implied not in (None, format):
        raise InputError(f"{path}: the ending says {implied}, but the format is {format}")
    return format or str(implied)


@dataclass(frozen=True)
class ExportOptions:
    format: str
    precision: str = "float32"
    dtype: str = "float32"
    layout: str = "nhwc"
    shape: tuple[int, int] | None = None
    calibration: Path | None = None
    denoise: float | str | None = None

    @property
    def takes_denoise(self) -> bool:
        return self.denoise == DENOISE_INPUT

    def __post_init__(self) -> None:
        for name, choices in {"format": FORMATS, "precision": PRECISIONS, "dtype": DTYPES, "layout": LAYOUTS}.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}; received {getattr(self, name)!r}")
        if self.layout == "nchw" and self.format != "onnx":
            raise InputError("NCHW is for ONNX only")
        if self.precision != "float32" and self.format == "savedmodel":
            raise InputError(f"{self.precision} is for TFLite and ONNX only")
        if self.calibration is not None and self.precision != "int8":
            raise InputError("calibration images are for int8 only")
        if isinstance(self.denoise, str) and not self.takes_denoise:
            raise InputError(f"denoise must be a number, or {DENOISE_INPUT!r}; received {self.denoise!r}")
        if self.shape is not None and (
            len(self.shape) != 2 or not all(isinstance(n, int) and n > 0 for n in self.shape)
        ):
            raise InputError(f"shape must be (height, width), both above 0; received {self.shape!r}")
