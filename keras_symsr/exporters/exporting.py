"""`export`: fold, convert, check, and only then move into place."""

# So that `inspect.signature` does not look for the names under TYPE_CHECKING.
from __future__ import annotations

import contextlib
import importlib
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.errors import InputError, first_line
from keras_symsr.exporters.options import ExportOptions, format_for
from keras_symsr.presets.storage import load

if TYPE_CHECKING:
    import keras

    from keras_symsr.exporters.verification import ExportReport


def _check_target(path: Path, format: str, overwrite: bool) -> None:
    refuse_existing(path, overwrite)
    if path.is_dir() and not (format == "savedmodel" and (path / "saved_model.pb").is_file()):
        raise InputError(f"{path} is a folder that is not a SavedModel, so it is not replaced")
    if path.suffix.lower() == ".keras":
        raise InputError(f"{path}: an export is not a .keras file; choose another name")


def export(
    model: str | os.PathLike[str] | keras.Model,
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    channels: int | None = None,
    dtype: str = "float32",
    shape: tuple[int, int] | None = None,
    layout: str = "nhwc",
    precision: str = "float32",
    calibration: str | os.PathLike[str] | None = None,
    denoise: float | str | None = None,
    overwrite: bool = False,
) -> ExportReport:
    """Writes the whole pipeline as one deployable file, after checking it in its own runtime.

    Args:
        model: A preset's name, a `.keras` file, or a Keras model.
        format: "savedmodel", "tflite" or "onnx". By default the path's ending decides; none means SavedModel.
        channels: 3 for RGB or 1 for grey. By default RGB, or what a Keras model given here takes.
        dtype: "float32" or "uint8", in and out.
        shape: A fixed (height, width), for a batch of one.
        layout: "nhwc", or for ONNX "nchw".
        precision: "float32", or for TFLite and ONNX "float16" or "int8".
        calibration: For int8, a folder of images like those that the file will be given, to check it on too.
        denoise: For a model that cleans: a fixed strength (by default 0), or "input" for a second input.
    """
    path = Path(path)
    folder = None if calibration is None else Path(calibration)
    options = ExportOptions(format_for(path, format), precision, dtype, layout, shape, folder, denoise)
    _check_target(path, options.format, overwrite)
    model = load(model) if isinstance(model, str | os.PathLike) else model
    from keras_symsr.exporters.deployment import Deployment
    from keras_symsr.exporters.verification import size_on_disk, verify

    deployment = Deployment.of(model, channels, options)
    exporter = importlib.import_module(f"keras_symsr.exporters.{options.format}")
    with atomic_path(path) as draft:
        try:
            # The converters print their progress.
            with contextlib.redirect_stdout(io.StringIO()):
                exporter.write(deployment, draft)
            run, size = exporter.runner(draft), size_on_disk(draft)
            reports = [verify(run, each, path, size) for each in deployment.cases()]
            return max(reports, key=lambda report: report.largest_error)
        except InputError, OSError:
            raise
        except Exception as error:  # Each converter and runtime has errors of its own, with no common base.
            raise InputError(
                f"{model.name} cannot be exported as {options.format}: {first_line(error)[:300]}"
            ) from error
