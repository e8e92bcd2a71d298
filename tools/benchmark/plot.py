"""PSNR against time."""

import itertools
from pathlib import Path

from matplotlib.figure import Figure

from zoo.catalogue import SCALES


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` maps a model's name to its milliseconds and PSNR. The peers' names are in capitals."""
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    for axes, scale in zip(figure.subplots(1, len(SCALES)), SCALES, strict=True):
        shown = {name[:-3]: point for name, point in points.items() if name.endswith(f"_x{scale}")}
        ours = {name.removeprefix("symsr_"): point for name, point in shown.items() if name.startswith("symsr")}
        axes.plot(*zip(*ours.values(), strict=True), "o-", color="#0b6bcb", label="SymSR")
        for name, point in ours.items():
            axes.annotate(name, point, (7, -9), textcoords="offset points", size=9, color="#0b6bcb")
        peers = sorted((name for name in shown if name[0].isupper()), key=lambda name: (name[-2:], name))
        for name, marker in zip(peers, itertools.cycle("^vs*DP")):
            axes.plot(*shown[name], marker, color="#d9480f", label=name.replace("_", "-"))
        axes.set(xscale="log", xlim=(60, 2500), title=f"x{scale}", xlabel="ms for 960x540 RGB")
        axes.set_xticks([100, 200, 500, 1000, 2000], ["100", "200", "500", "1000", "2000"])
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("PSNR on BSD100 (dB)")
    figure.axes[-1].legend(loc="lower right", fontsize=9)
    figure.savefig(path, dpi=100)
