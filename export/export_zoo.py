"""Exports presets in all three formats, and checks every file against Keras at further sizes.

python -m export.export_zoo FOLDER [NAME ...]
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import keras_symsr
from keras_symsr.exporters.options import Run, format_for
from keras_symsr.imaging import d4
from keras_symsr.presets.records import presets

SHAPES = (1, 1, 1, 3), (2, 5, 18, 3), (1, 23, 10, 3)
MOST_ERROR, MOST_ASYMMETRY = 1e-4, 1e-5


def runner(path: Path) -> Run:
    return importlib.import_module(f"keras_symsr.exporters.{format_for(path, None)}").runner(path)


def on_openvino(path: Path) -> Run:
    # Its converter reports every import over the network unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda batch: compiled(batch)[0]


def on_opencv(path: Path) -> Run:
    network = cv2.dnn.readNetFromONNX(str(path))

    def run(batch: np.ndarray) -> np.ndarray:
        network.setInput(batch)
        return network.forward()

    return run


def asymmetry(function: Run, batch: np.ndarray) -> float:
    """The largest difference between f(g(x)) and g(f(x)) over all eight g."""
    upright = np.asarray(function(batch))
    turned = (function(np.ascontiguousarray(g.apply(batch, (1, 2)))) for g in d4.ELEMENTS)
    return max(np.abs(result - g.apply(upright, (1, 2))).max() for g, result in zip(d4.ELEMENTS, turned, strict=True))


def export_preset(name: str, folder: Path) -> bool:
    model, rng = keras_symsr.load(name), np.random.default_rng(0)
    batches = [rng.random(shape, np.float32) for shape in SHAPES]
    paths = [
        keras_symsr.export(model, folder / f"{name}{ending}", overwrite=True).path
        for ending in ("", ".tflite", ".onnx")
    ]
    runs = [runner(path) for path in paths]
    error = max(np.abs(run(batch) - model(batch)).max() for run in runs for batch in batches)
    lopsided = max(asymmetry(run, batches[-1]) for run in runs) if presets()[name].symmetric else 0
    with tempfile.TemporaryDirectory() as scratch:
        fixed = keras_symsr.export(model, Path(scratch, "fixed.onnx"), shape=SHAPES[-1][1:3]).path
        elsewhere = max(
            np.abs(load(fixed)(batches[-1]) - model(batches[-1])).max() for load in (on_opencv, on_openvino)
        )
    symmetry = f"  asymmetry {lopsided:.1e}" if presets()[name].symmetric else ""
    print(f"{name:20} error {error:.1e}  in OpenCV and OpenVINO {elsewhere:.1e}{symmetry}", flush=True)
    return max(error, elsewhere) < MOST_ERROR and lopsided < MOST_ASYMMETRY


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: all presets")
    arguments = parser.parse_args()
    failed = [name for name in arguments.names or presets() if not export_preset(name, arguments.folder)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
