"""Runs an exported file in its own runtime, against the Keras model."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.exporters.content import check_pairs
from keras_symsr.exporters.options import ExportOptions
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import to_unit
from keras_symsr.runtime.network import Contract

# For each precision: the largest error in 0..1, and the largest loss of PSNR, that pass.
_LIMITS = {"float32": (1e-4, 0.01), "float16": (0.02, 0.1), "int8": (0.3, 1.5)}
_ROUNDING_ERROR = 0.51 / 255


@dataclass(frozen=True)
class ExportReport:
    path: Path
    size_bytes: int
    # In 0..1, against the Keras model.
    largest_error: float
    psnr_lost: float
    latency_ms: float
    latency_shape: tuple[int, int]

    def __str__(self) -> str:
        height, width = self.latency_shape
        return (
            f"{self.path}: {self.size_bytes / 1000:.1f} kB, largest error {self.largest_error:.1e}, "
            f"{self.psnr_lost:z.3f} dB lost, {self.latency_ms:.1f} ms at {width}x{height}"
        )


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _best_ms(run: Callable[[np.ndarray], np.ndarray], batch: np.ndarray) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run(batch)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def verify(
    run: Callable[[np.ndarray], np.ndarray],
    model: keras.Model,
    contract: Contract,
    options: ExportOptions,
    path: Path,
    size: int,
) -> ExportReport:
    errors, losses = [], []
    is_bytes, is_nchw = options.dtype == "uint8", options.layout == "nchw"
    for low, high in check_pairs(options.shape, contract.scale, contract.channels):
        expected = keras.ops.convert_to_numpy(model(to_unit(low)[None], training=False))[0]
        batch = (low if is_bytes else to_unit(low))[None]
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2)) if is_nchw else batch
        result = to_unit(run(batch)[0].transpose(1, 2, 0) if is_nchw else run(batch)[0])
        if result.shape != expected.shape:
            raise InputError(f"{path}: the export failed its check, giving {result.shape} for {expected.shape}")
        errors.append(np.abs(result - (expected.clip(0, 1) if is_bytes else expected)).max())
        scores = [psnr(np.rint(255 * image.clip(0, 1)), high) for image in (expected, result)]
        losses.append(0 if scores[0] == scores[1] else scores[0] - scores[1])
    error, loss = float(np.max(errors)), float(np.mean(losses))
    most_error, most_loss = _LIMITS[options.precision]
    if not (error <= most_error + _ROUNDING_ERROR * is_bytes and loss <= most_loss):
        raise InputError(f"{path}: the export failed its check, with an error of {error:.2g} and {loss:.2f} dB lost")
    return ExportReport(path, size, error, loss, _best_ms(run, batch), low.shape[:2])
