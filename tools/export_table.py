"""Size, error and latency of exports, by format and precision.

python -m tools.export_table SET5 [--write]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import keras_symsr
from export.export_zoo import runner
from keras_symsr.exporters.options import Run
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.metrics import mean_score
from keras_symsr.imaging.resize import degrade, from_unit, to_unit
from tools.benchmark.timing import interleaved, photo
from tools.doc_tables import hardware, publish, table

PRESETS = "symsr_small_x3", "symsr_photo_x3", "fsrcnn_sef_x3"
KINDS = [("savedmodel", "float32")] + [(f, p) for f in ("tflite", "onnx") for p in ("float32", "float16", "int8")]


def _mean_psnr(run: Run, pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    results = (from_unit(np.asarray(run(to_unit(low)[None]))[0], np.uint8) for low, _ in pairs)
    return mean_score(results, (high for _, high in pairs), 3).psnr


def main(test_set: Path, write: bool) -> None:
    pairs = [degrade(read_pixels(path), 3) for path in image_files(test_set)]
    rows, batch = [], to_unit(photo(320, 180))[None]
    with tempfile.TemporaryDirectory() as scratch:
        for name in PRESETS:
            model = keras_symsr.load(name)
            full = _mean_psnr(model, pairs)
            for format, precision in KINDS:
                path = Path(scratch, f"{name}_{precision}.{format}")
                report = keras_symsr.export(model, path, precision=precision)
                run = runner(path)
                lost, ms = full - _mean_psnr(run, pairs), interleaved({0: partial(run, batch)}, 3)[0]
                figures = f"{report.size_bytes / 1000:.0f}", f"{report.largest_error:.0e}", f"{lost:z.3f}", f"{ms:.0f}"
                rows.append((f"`{name}`", format, precision, *figures))
    headings = "Preset", "Format", "Precision", "kB", "Largest error", f"dB lost on {test_set.name}", "ms at 320x180"
    publish("docs/export.md", "exports", f"{table(headings, rows)}\n\nMeasured on {hardware()}.", write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test_set", type=Path)
    parser.add_argument("--write", action="store_true", help="update docs/export.md")
    main(**vars(parser.parse_args()))
