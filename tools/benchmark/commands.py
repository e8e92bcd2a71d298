"""The command line: start-up, one file, a folder, and a huge scan."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import tifffile
from PIL import Image

from keras_symsr.cores import core_count
from tools.benchmark.timing import COMMAND, Usage, photo, usage
from tools.doc_tables import table


def _upscale(source: Path, *flags: str) -> Usage:
    target = source.with_name(f"out{source.suffix}")
    used = usage([*COMMAND, "upscale", source, "-o", target, *flags])
    shutil.rmtree(target) if target.is_dir() else target.unlink()
    return used


def _first_run(source: Path, *flags: str) -> Usage:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        return _upscale(source, *flags)


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    small = "--model", "symsr_small_x2"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for width, height, ending in ((64, 64, "png"), (960, 540, "png"), (960, 540, "jpg"), (4000, 3000, "jpg")):
            Image.fromarray(photo(width, height)).save(scratch / f"{width}.{ending}")
        for width, height in ((2219, 3137), (7016, 9921)):
            tifffile.imwrite(scratch / f"{width}.tif", photo(width, height), rowsperstrip=16)
        (scratch / "folder").mkdir()
        for n in range(200):
            Image.fromarray(photo(400 + n, 300)).save(scratch / "folder" / f"{n}.{'png' if n % 2 else 'jpg'}")
        quick = {
            '`python -c "import tensorflow"`': lambda: usage([sys.executable, "-c", "import tensorflow"]),
            "`--help`": lambda: usage([*COMMAND, "--help"]),
            "64x64 PNG, default model": lambda: _upscale(scratch / "64.png"),
            "64x64 PNG, default model, first run ever": lambda: _first_run(scratch / "64.png"),
            "64x64 PNG, `symsr_base`": lambda: _upscale(scratch / "64.png", "--model", "symsr_base"),
            "64x64 PNG, `symsr_base`, first run ever": lambda: _first_run(scratch / "64.png", "--model", "symsr_base"),
            "960x540 PNG": lambda: _upscale(scratch / "960.png", *small),
            "960x540 JPEG": lambda: _upscale(scratch / "960.jpg", *small),
        }
        runs = [{label: job() for label, job in quick.items()} for _ in range(rounds)]
        used = {label: min(run[label] for run in runs) for label in quick}
        used["4000x3000 JPEG"] = _upscale(scratch / "4000.jpg", *small)
        used["4000x3000 JPEG, default model"] = _upscale(scratch / "4000.jpg")
        used["200 files of about 500x300, PNG and JPEG"] = _upscale(scratch / "folder", *small)
        used["2219x3137 TIFF"] = _upscale(scratch / "2219.tif", *small)
        used["7016x9921 TIFF (ten times the pixels)"] = _upscale(scratch / "7016.tif", *small)
    rows = [
        (label, f"{seconds:.2f}", f"{cpu / seconds / core_count():.0%}", f"{peak:.0f}")
        for label, (seconds, cpu, peak) in used.items()
    ]
    return {"commands": table(("Command", "Seconds", "Cores busy", "Peak MB"), rows)}
