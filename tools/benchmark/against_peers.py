"""Every preset beside every peer at 960x540: the headline tables and the plot."""

import csv
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from tools.benchmark.ported_peers import on_our_runtime

import keras_symsr
from keras_symsr.images.formats import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.metrics import psnr, studio_y
from keras_symsr.imaging.resize import degrade, inset
from keras_symsr.presets.records import presets
from tools.benchmark.peers import Upscale, on_onnx_runtime, on_opencv
from tools.benchmark.plot import draw
from tools.benchmark.timing import interleaved, photo
from tools.doc_tables import ROOT, hardware, table
from zoo.catalogue import FAMILIES, SCALES

SETS = "Set14", "BSD100"


def _quality(upscale: Upscale, scale: int, data: Path) -> list[float]:
    def score(path: Path) -> float:
        low, high = degrade(read_pixels(path), scale)
        result = upscale(np.ascontiguousarray(np.broadcast_to(low, (*low.shape[:2], 3))))
        return psnr(studio_y(inset(result, scale)), studio_y(inset(high, scale)))

    return [statistics.fmean(map(score, image_files(data / name))) for name in SETS]


def _checked_port(path: Path, original: Upscale) -> Upscale:
    ported, image = on_our_runtime(path), photo(80, 60)
    if np.abs(inset(ported(image).astype(int) - original(image), 48)).max() > 1:
        raise SystemExit(f"{path.name} gives another result on our runtime")
    return ported


def _best_gmacs() -> float:
    matrix = np.ones((2048, 2048), np.float32)
    return 2048**3 / 1e6 / interleaved({0: lambda: matrix @ matrix}, 3)[0]


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    with (ROOT / "zoo" / "results.csv").open() as file:
        ours = {row["model"]: [float(row[f"{name}_psnr"]) for name in SETS] for row in csv.DictReader(file)}
    ours = {name: scores for name, scores in ours.items() if name in presets()}
    files = {path.stem: path for path in sorted((peers / "onnx").glob("*.onnx"), key=lambda path: path.stem[-1])}
    jobs: dict[str, Upscale] = {name: on_onnx_runtime(path) for name, path in files.items()}
    theirs = {name: _quality(jobs[name], int(name[-1]), data) for name in files}
    jobs |= {f"{name} ported": _checked_port(path, jobs[name]) for name, path in files.items()}
    jobs |= {f"OpenCV {path.stem}": on_opencv(path) for path in sorted((peers / "opencv").glob("*_x3.pb"))}
    jobs |= {name: partial(keras_symsr.upscale, model=name) for name in ours}
    image = photo(960, 540)
    ms = interleaved({name: partial(job, image) for name, job in jobs.items()}, rounds)

    rows, speedups = [], []
    for peer, needed in theirs.items():
        equals = [name for name in ours if name[-1] == peer[-1] and min(np.subtract(ours[name], needed)) >= 0]
        row = [peer, *(f"{value:.2f}" for value in needed), f"{ms[peer]:.0f}", f"{ms[f'{peer} ported']:.0f}"]
        if match := min(equals, key=ms.__getitem__, default=None):
            speedups.append((ms[peer] / ms[match], ms[f"{peer} ported"] / ms[match]))
        rows.append(
            [*row, *([f"`{match}`", *(f"{ratio:.2f}" for ratio in speedups[-1])] if match else ["none", "", ""])]
        )
    means = [f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*speedups, strict=True)]
    rows.append([f"Geometric mean of the {len(speedups)} matched", "", "", "", "", "", *means])
    headings = "Peer", *SETS, "ms", "ms on our runtime", "Fastest preset as good", "Speed-up", "On our runtime"

    def cell(name: str) -> str:
        return f"{ms[name]:.0f} ({presets()[name].macs * image.size / 3e6 / ms[name]:.0f})"

    duels = [("symsr_small_x3", "ECBSR_M4C16_x3")]
    duels += [(name, "OpenCV FSRCNN_x3") for name in ("symsr_tiny_x3", "fsrcnn_x3", "fsrcnn_sef_x3")]
    duels += [("symsr_tiny_x3", f"OpenCV {name}_x3") for name in ("FSRCNN-small", "ESPCN")]
    if write:
        draw({name: (ms[name], scores[1]) for name, scores in (ours | theirs).items()}, ROOT / "docs" / "speed.png")
    return {
        "hardware": f"Measured on {hardware()}. Its best rate, in a large matrix product: {_best_gmacs():.0f} GMAC/s.",
        "peers": table(headings, rows),
        "duels": table(
            ("Preset", "Peer", "Peer's ms", "Speed-up"),
            [(f"`{a}`", b, f"{ms[b]:.0f}", f"{ms[b] / ms[a]:.2f}") for a, b in duels],
        ),
        "presets": table(
            ("ms (GMAC/s)", *(f"x{s}" for s in SCALES)),
            [(f"`{f}`", *(cell(f"{f}_x{s}") for s in SCALES)) for f in FAMILIES],
        ),
    }
