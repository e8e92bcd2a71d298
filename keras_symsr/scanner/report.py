"""The calibration report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterable
from html import escape

import numpy as np

from keras_symsr.imaging.crops import contact_sheet
from keras_symsr.imaging.resize import inset
from keras_symsr.scanner.assessment import TRUTH, Assessment, overall_ratio
from keras_symsr.scanner.measures import PAPER_NOISE_VARIANCE, Measures
from keras_symsr.scanner.pairs import CONTEXT, Pair

_STYLE = """body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0 } caption { text-align: left; font-weight: 600 }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #ccc }
th:first-child, td:first-child { text-align: left; overflow-wrap: anywhere }
img { display: block; max-width: 100%; margin: .5rem 0 }"""


def _table(caption: str, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def row(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f"<table><caption>{escape(caption)}</caption>{row(headings, 'th')}{body}</table>"


def _alignment_row(pair: Pair) -> list[object]:
    found = pair.alignment
    place = f"{found.shift[0]:z.2f}, {found.shift[1]:z.2f}", f"{found.skew_degrees:z.2f}"
    exposure = f"{found.gain:.3f}", f"{255 * found.offset:z.1f}"
    return [
        f"{pair.low.name} → {pair.high.name}",
        *place,
        *exposure,
        f"{found.likeness:.3f}",
        len(pair.training),
        len(pair.held_out),
    ]


def _measures_table(caption: str, measures: dict[str, Measures]) -> str:
    bicubic = max(measures["bicubic"].mse, 1e-12)
    rows = [
        (name, f"{mse:.2e}", f"{mse / bicubic:.3f}", f"{mean:.4f}", f"{deviation:.4f}", edges)
        for name, (mse, mean, deviation, edges) in measures.items()
    ]
    return _table(caption, ("", "MSE", "of bicubic's", "mean", "standard deviation", "matched edges"), rows)


def _crops(assessment: Assessment, chosen: str) -> Iterable[str]:
    results = assessment.results
    errors = np.square(results["bicubic"] - results[TRUTH]).mean(axis=(1, 2))
    # Bicubic's worst tile and its median one, whatever the model makes of them.
    for tile in dict.fromkeys(np.argsort(errors)[[-1, len(errors) // 2]]):
        panels = {"scan": inset(assessment.pair.held_out.lows[tile], CONTEXT)}
        panels |= {name: results[name][tile] for name in ("bicubic", chosen, TRUTH)}
        png = io.BytesIO()
        contact_sheet(panels).save(png, "PNG")
        encoded = base64.b64encode(png.getvalue()).decode()
        yield f'<img alt="{escape(", ".join(panels))}" src="data:image/png;base64,{encoded}">'


def html_report(name: str, chosen: str, pairs: list[Pair], assessments: list[Assessment]) -> str:
    headings = (
        "scans",
        "shift x, y (pixels)",
        "skew (°)",
        "gain",
        "offset (levels)",
        "correlation",
        "tiles learnt",
        "held out",
    )
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(name)}</title><style>{_STYLE}</style>',
        f"<h1>Calibration of {escape(name)}</h1>",
        f"<p>The saved model is <b>{escape(chosen)}</b>. On parts of the page that it "
        f"was not trained on, its mean squared error is <b>{overall_ratio(assessments, chosen):.2f}</b> of bicubic's. "
        "Brightness runs from 0 to 1.</p>",
        _table("Alignment found", headings, map(_alignment_row, pairs)),
    ]
    for assessment in reversed(assessments):
        parts += [f"<h2>{assessment.pair.label}</h2>", *_crops(assessment, chosen)]
        parts.append(_measures_table("As scanned", assessment.clean))
        parts.append(
            _measures_table(f"With noise of variance {PAPER_NOISE_VARIANCE} added to the input", assessment.noisy)
        )
    return "\n".join([*parts, "</html>"])
