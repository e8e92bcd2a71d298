"""One preset through every interface, at several sizes, beside the fastest peer."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import keras_symsr
from export.export_zoo import runner
from keras_symsr.imaging.resize import to_unit
from keras_symsr.models import fold
from tools.benchmark.peers import on_onnx_runtime
from tools.benchmark.timing import interleaved, photo
from tools.doc_tables import table

PRESET, PEER = "symsr_small_x3", "ETDS_M5C16_x3"
IMAGES = (64, 64, ""), (960, 540, ""), (1237, 311, ""), (960, 540, "grey"), (960, 540, "16-bit"), (4000, 3000, "")
# Whole-image interfaces hold gigabytes of feature maps past this.
_MOST_PIXELS_UNTILED = 4_000_000


def _untiled(channels: int, scratch: Path) -> dict[str, Callable[[np.ndarray], object]]:
    model = keras_symsr.load(PRESET, channels)
    folded = tf.function(fold(model), input_signature=[tf.TensorSpec((None, None, None, channels))])
    jobs = {
        "`model(x)`": model,
        "`model.predict(x)`": partial(model.predict, verbose=0),
        "`tf.function(fold(model))`": folded,
    }
    for label, ending in (("SavedModel", ""), ("TFLite", ".tflite"), ("ONNX", ".onnx")):
        jobs[label] = runner(keras_symsr.export(model, scratch / f"model{channels}{ending}").path)
    return jobs


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    peer, columns = on_onnx_runtime(peers / "onnx" / f"{PEER}.onnx"), {}
    with tempfile.TemporaryDirectory() as scratch:
        untiled = {channels: _untiled(channels, Path(scratch)) for channels in (1, 3)}
        for width, height, kind in IMAGES:
            image = photo(width, height, kind == "grey")
            image = image * np.uint16(257) if kind == "16-bit" else image
            jobs: dict[str, Callable[[], object]] = {
                PEER: partial(peer, image),
                "`upscale`": partial(keras_symsr.upscale, image, PRESET),
            }
            if width * height <= _MOST_PIXELS_UNTILED and kind != "16-bit":
                batch = to_unit(np.atleast_3d(image))[None]
                jobs |= {label: partial(job, batch) for label, job in untiled[batch.shape[3]].items()}
            columns[f"{width}x{height} {kind}".strip()] = interleaved(jobs, rounds)
    rows = [
        [
            label,
            *(
                f"{ms[label]:.{int(ms[label] < 100)}f} ({ms[PEER] / ms[label]:.2f})" if label in ms else ""
                for ms in columns.values()
            ),
        ]
        for label in next(iter(columns.values()))
    ]
    return {"interfaces": table(("ms (speed-up)", *columns), rows)}
