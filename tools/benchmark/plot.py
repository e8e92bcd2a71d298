"""PSNR against time."""

import itertools
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from tools.doc_tables import SCALES

# Those that were trained for the peers' task.
FAMILIES = "symsr_tiny", "symsr_small", "symsr_medium", "symsr_base", "symsr_large"


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` maps a model's name to its milliseconds and PSNR. The peers' names are in capitals."""
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    for axes, scale in zip(figure.subplots(1, len(SCALES)), SCALES, strict=True):
        shown = {name[:-3]: point for name, point in points.items() if name.endswith(f"_x{scale}")}
        ours = {name.removeprefix("symsr_"): point for name, point in shown.items() if name in FAMILIES}
        axes.plot(*zip(*ours.values(), strict=True), "o-", color="#0b6bcb", label="SymSR")
        for name, point in ours.items():
            axes.annotate(name, point, (-6, 3), textcoords="offset points", ha="right", size=9, color="#0b6bcb")
        peers = sorted((name for name in shown if name[0].isupper()), key=lambda name: (name[-2:], name))
        for name, marker in zip(peers, itertools.cycle("^vs*DP")):
            axes.plot(*shown[name], marker, color="#d9480f", label=name.replace("_", "-"))
        axes.set(xscale="log", title=f"x{scale}", xlabel="ms for 960x540 RGB")
        axes.margins(0.12, 0.08)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter="{x:.0f}", minor_formatter=NullFormatter())
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("PSNR on BSD100 (dB)")
    figure.axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    figure.savefig(path, dpi=100)
