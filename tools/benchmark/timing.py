"""Fair timing, and the pictures that are timed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_symsr.exporters.content import SAMPLE
from keras_symsr.images.read import read_pixels

COMMAND = [str(Path(sys.executable).with_name("keras-symsr"))]


def photo(width: int, height: int, grey: bool = False) -> np.ndarray:
    """The sample picture, mirrored outward. A little noise keeps encoders from finding the repeats."""
    sample = read_pixels(SAMPLE)
    pixels = np.pad(sample, [(0, max(0, height - len(sample))), (0, max(0, width - len(sample))), (0, 0)], "symmetric")
    pixels = pixels[:height, :width] ^ np.random.default_rng(0).integers(2, size=(height, width, 1), dtype=np.uint8)
    return np.ascontiguousarray(pixels[..., 1]) if grey else pixels


def interleaved[Key](jobs: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    """Each job's best time in milliseconds. Jobs take turns, so that a busy moment hurts all alike."""
    best = dict.fromkeys(jobs, float("inf"))
    for round_number in range(rounds + 1):
        for key, job in jobs.items():
            # A very long job averages over the noise, though its first run may be slow.
            if round_number > 1 and best[key] > 10_000:
                continue
            # ONNX Runtime's threads spin for a moment after a run, and would slow the next job.
            time.sleep(0.03)
            started = time.perf_counter()
            while True:
                start = time.perf_counter()
                job()
                best[key] = min(best[key], 1000 * (time.perf_counter() - start))
                if time.perf_counter() - started > 0.05:
                    break
    return best


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


def usage(command: Sequence[str | os.PathLike[str]]) -> Usage:
    """Runs a command from a small parent, since a child's peak memory starts at its parent's."""
    return Usage(*map(float, subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command]).split()))
