"""Our exports beside the peers that they match, in the same runtime: floats in and out at 960x540."""

import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import keras_symsr
from export.export_zoo import runner
from keras_symsr.imaging.resize import to_unit
from keras_symsr.presets.records import presets
from tools.benchmark.against_peers import matches, peer_files, quality
from tools.benchmark.peers import as_tflite, on_onnx_runtime, onnx_session
from tools.benchmark.timing import interleaved, photo
from tools.doc_tables import table

FORMATS = "onnx", "tflite"


def _speedups(peer: Path, preset: str, rounds: int) -> list[float]:
    """A pair at a time, since each runtime holds gigabytes of feature maps."""
    batch = to_unit(photo(960, 540))[None]
    planes = np.ascontiguousarray(batch.transpose(0, 3, 1, 2))
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch, "peer.tflite")
        converted.write_bytes(as_tflite(peer))
        jobs: dict[str, Callable[[], object]] = {
            "peer onnx": partial(onnx_session(peer).run, None, {"lr": planes}),
            "peer tflite": partial(runner(converted), batch),
        }
        for format in FORMATS:
            jobs[format] = partial(runner(keras_symsr.export(preset, Path(scratch, f"ours.{format}")).path), batch)
        ms = interleaved(jobs, rounds)
    return [ms[f"peer {format}"] / ms[format] for format in FORMATS]


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    rows, speedups = [], []
    for name, path in peer_files(peers).items():
        candidates = matches(name, quality(on_onnx_runtime(path), int(name[-1]), data))
        if match := min(candidates, key=lambda preset: presets()[preset].macs, default=None):
            speedups.append(_speedups(path, match, rounds))
            rows.append([name, f"`{match}`", *(f"{x:.2f}" for x in speedups[-1])])
    means = [f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*speedups, strict=True)]
    rows.append([f"Geometric mean of the {len(speedups)} matched", "", *means])
    return {"exports": table(("Peer", "Smallest preset as good", "ONNX Runtime", "LiteRT"), rows)}
