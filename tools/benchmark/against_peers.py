"""Every preset beside every peer at 960x540: the headline tables and the plot."""

import csv
import statistics
from functools import partial
from pathlib import Path

import numpy as np

import keras_symsr
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.metrics import mean_score
from keras_symsr.imaging.resize import degrade
from keras_symsr.presets.records import presets
from tools.benchmark.peers import Upscale, on_onnx_runtime, on_opencv
from tools.benchmark.plot import draw
from tools.benchmark.timing import interleaved, photo
from tools.doc_tables import ROOT, SCALES, families, hardware, table

SETS = "Set14", "BSD100"


def peer_files(peers: Path) -> dict[str, Path]:
    paths = sorted((peers / "onnx").glob("*.onnx"), key=lambda path: (path.stem[-1], path.stem))
    return {path.stem: path for path in paths}


def quality(upscale: Upscale, scale: int, data: Path) -> list[float]:
    def psnr(folder: Path) -> float:
        lows, highs = zip(*(degrade(read_pixels(path), scale) for path in image_files(folder)), strict=True)
        colours = (np.ascontiguousarray(np.broadcast_to(low, (*low.shape[:2], 3))) for low in lows)
        return mean_score(map(upscale, colours), highs, scale).psnr

    return [psnr(data / name) for name in SETS]


def our_quality() -> dict[str, list[float]]:
    with (ROOT / "zoo" / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["model"] in presets()]
    return {row["model"]: [float(row[f"{name}_psnr"]) for name in SETS] for row in rows}


def matches(peer: str, needed: list[float]) -> list[str]:
    """The presets of the peer's scale that are at least as good on both sets."""
    return [
        name for name, ours in our_quality().items() if name[-1] == peer[-1] and min(np.subtract(ours, needed)) >= 0
    ]


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    ours = our_quality()
    files = peer_files(peers)
    jobs: dict[str, Upscale] = {name: on_onnx_runtime(path) for name, path in files.items()}
    theirs = {name: quality(jobs[name], int(name[-1]), data) for name in files}
    jobs |= {f"OpenCV {path.stem}": on_opencv(path) for path in sorted((peers / "opencv").glob("*_x3.pb"))}
    jobs["waifu2x"] = on_onnx_runtime(peers / "waifu2x" / "photo_noise1_x2.onnx")
    jobs |= {name: partial(keras_symsr.upscale, model=name) for name in presets()}
    image = photo(960, 540)
    ms = interleaved({name: partial(job, image) for name, job in jobs.items()}, rounds)

    rows, speedups = [], []
    for peer, needed in theirs.items():
        row = [peer, *(f"{value:.2f}" for value in needed), f"{ms[peer]:.0f}"]
        if match := min(matches(peer, needed), key=ms.__getitem__, default=None):
            speedups.append(ms[peer] / ms[match])
        rows.append([*row, *([f"`{match}`", f"{speedups[-1]:.1f}"] if match else ["none", ""])])
    mean = statistics.geometric_mean(speedups)
    rows.append([f"Geometric mean of the {len(speedups)} matched", "", "", "", "", f"**{mean:.1f}**"])
    headings = "Peer", *SETS, "ms", "Fastest preset as good", "Speed-up"

    duels = [("symsr_photo_x2", "waifu2x"), ("symsr_photo_fast_x2", "waifu2x")]
    duels += [(name, "OpenCV FSRCNN_x3") for name in ("symsr_tiny_x3", "fsrcnn_x3", "fsrcnn_sef_x3")]
    duels += [("symsr_tiny_x3", f"OpenCV {name}_x3") for name in ("FSRCNN-small", "ESPCN")]
    if write:
        draw({name: (ms[name], scores[1]) for name, scores in (ours | theirs).items()}, ROOT / "docs" / "speed.png")
    return {
        "hardware": f"Measured on {hardware()}.",
        "peers": table(headings, rows),
        "duels": table(
            ("Preset", "Peer", "Peer's ms", "Speed-up"),
            [(f"`{a}`", b, f"{ms[b]:.0f}", f"{ms[b] / ms[a]:.1f}") for a, b in duels],
        ),
        "presets": table(
            ("ms", *(f"x{scale}" for scale in (1, *SCALES))),
            [
                (f"`{family}`", *(f"{ms[name]:.0f}" if (name := f"{family}_x{s}") in ms else "" for s in (1, *SCALES)))
                for family in families()
            ],
        ),
    }
