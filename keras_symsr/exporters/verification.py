"""Runs an exported file in its own runtime, against the Keras model."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.exporters.content import check_pairs
from keras_symsr.exporters.deployment import Deployment
from keras_symsr.exporters.options import DENOISE_NAME, Run
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import to_unit

# For each precision: the largest error in 0..1, and the largest loss of PSNR, that pass.
_LIMITS = {"float32": (1e-4, 0.01), "float16": (0.02, 0.1), "int8": (0.1, 0.1)}
_ROUNDING_ERROR = 0.51 / 255
# One grey level of error. Nearer than that, as at x1, a loss in dB would measure only the rounding.
_LOSSLESS_PSNR = 48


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


def _best_ms(run: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(run, number=1, repeat=3))


def _decibels(image: np.ndarray, high: np.ndarray) -> float:
    return min(psnr(np.rint(255 * image.clip(0, 1)), high), _LOSSLESS_PSNR)


def verify(run: Run, deployment: Deployment, path: Path, size: int) -> ExportReport:
    model, options, errors, losses = deployment.model, deployment.options, [], []
    is_bytes, is_nchw = options.dtype == "uint8", options.layout == "nchw"
    if options.takes_denoise:
        run = partial(run, **{DENOISE_NAME: np.array([deployment.contract.denoise], np.float32)})
    timed = None
    for low, high in check_pairs(deployment.contract, options):
        expected = keras.ops.convert_to_numpy(model(to_unit(low)[None], training=False))[0].astype(np.float32)
        batch = (low if is_bytes else to_unit(low))[None]
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2)) if is_nchw else batch
        result = to_unit(run(batch)[0].transpose(1, 2, 0) if is_nchw else run(batch)[0])
        if result.shape != expected.shape:
            raise InputError(f"{path}: the export failed its check, giving {result.shape} for {expected.shape}")
        errors.append(np.abs(result - (expected.clip(0, 1) if is_bytes else expected)).max())
        losses.append(_decibels(expected, high) - _decibels(result, high))
        timed = timed or (_best_ms(partial(run, batch)), low.shape[:2])
    error, loss = float(np.max(errors)), float(np.mean(losses))
    most_error, most_loss = _LIMITS[options.precision]
    if not (timed and error <= most_error + _ROUNDING_ERROR * is_bytes and loss <= most_loss):
        raise InputError(f"{path}: the export failed its check, with an error of {error:.2g} and {loss:.2f} dB lost")
    return ExportReport(path, size, error, loss, *timed)
