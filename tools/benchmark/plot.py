"""PSNR against time."""

from pathlib import Path

from matplotlib.figure import Figure

from zoo.catalogue import SCALES


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    """`points` maps a model's name to its milliseconds and PSNR. The peers' names are in capitals."""
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    for axes, scale in zip(figure.subplots(1, len(SCALES)), SCALES, strict=True):
        shown = {name[:-3]: point for name, point in points.items() if name.endswith(f"_x{scale}")}
        groups = {
            "SymSR": ("o-", "#0b6bcb", [name for name in shown if name.startswith("symsr")]),
            "our FSRCNNs": ("s", "#8a8a8a", [name for name in shown if name.startswith("fsrcnn")]),
            "peers, on ONNX Runtime": ("^", "#d9480f", [name for name in shown if name[0].isupper()]),
        }
        for label, (style, colour, names) in groups.items():
            axes.plot(*zip(*(shown[name] for name in names), strict=True), style, color=colour, label=label)
            for name in names:
                left = label == "SymSR"
                offset, side = ((-5, 4), "right") if left else ((5, -8 if name.startswith("ETDS") else 1), "left")
                text = name.removeprefix("symsr_").replace("_M", " M")
                axes.annotate(text, shown[name], offset, textcoords="offset points", ha=side, size=8, color=colour)
        axes.set(xscale="log", xlim=(40, 7000), title=f"x{scale}", xlabel="ms for 960x540 RGB")
        axes.set_xticks([50, 100, 200, 500, 1000, 2000, 5000], ["50", "100", "200", "500", "1000", "2000", "5000"])
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("PSNR on BSD100 (dB)")
    figure.axes[-1].legend(loc="lower right", fontsize=9)
    figure.savefig(path, dpi=100)
