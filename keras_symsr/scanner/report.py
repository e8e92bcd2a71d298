"""The calibration report: one HTML file that needs nothing else."""

import base64
import io
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from keras_symsr.imaging.resize import from_unit, inset
from keras_symsr.scanner.assessment import TRUTH, Assessment, overall_ratio
from keras_symsr.scanner.measures import PAPER_NOISE_VARIANCE
from keras_symsr.scanner.pairs import CONTEXT, Pair

_STYLE = """body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 0 auto; padding: 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem } h1, p, li { overflow-wrap: anywhere }
.verdict { padding: .1rem 1rem; border-left: 5px solid #2b8a3e; background: #ebfbee }
.verdict.poor { border-color: #c92a2a; background: #fff0f0 }
pre { padding: .7rem; background: #f1f3f5; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }
.crops { display: grid; grid-template-columns: repeat(4, 1fr); gap: .5rem; margin: .8rem 0 }
@media (max-width: 34rem) { .crops { grid-template-columns: 1fr 1fr } table { font-size: .85rem } }
figure { margin: 0; font-size: .9rem } img { display: block; width: 100%; image-rendering: pixelated }
table { border-collapse: collapse; width: 100% } .saved { font-weight: 700; background: #ebfbee }
th, td { padding: .3rem; text-align: right; border-bottom: 1px solid #ccc } :is(th, td):first-child { text-align: left }
dt { font-weight: 600 } dd { margin: 0 0 .5rem }"""

_METHODS = {
    "bicubic": "Ordinary enlargement, as in an image editor.",
    "spline": "Another ordinary enlargement, a little sharper.",
    "linear": "A sharpening filter fitted to your scans.",
    "symsr": "A neural network, trained on from the preset that fitted your scans best.",
    "mlp": "A very small neural network, trained on your scans alone.",
}
_COLUMNS = {
    "Error": "The mean squared difference from the finer scan, where bicubic's is 100%. Less is better. "
    "The finer scan has noise of its own, so nothing reaches 0.",
    "Edges found": "The share of the finer scan's edges that are in just the right place. More is better.",
    "Error if noisier": f"The same error after noise of {PAPER_NOISE_VARIANCE**0.5:.0f} grey levels is added to the "
    "scan. Over 100%, the method sharpens noise that it was not calibrated for.",
}
# Above this share of bicubic's error, the gain is hard to see.
_SLIGHT = 0.9


def _verdict(output: Path, ratio: float) -> str:
    if ratio >= 1:
        return (
            f'<div class="verdict poor"><p><b>Calibration did not work.</b> The model has {ratio - 1:.0%} more error '
            "than ordinary enlargement, so do not use it. Scan a page with more fine detail, with the scanner's "
            "sharpening off, and calibrate again without <code>--method</code>.</p></div>"
        )
    outcome = "Calibration worked." if ratio < _SLIGHT else "Calibration worked, but the gain is slight."
    words = ["keras-symsr", "upscale", "scan.jpg", "--model", str(output.absolute())]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    return (
        f'<div class="verdict"><p><b>{outcome}</b> On parts of your page that it did not learn from, the model has '
        f"<b>{1 - ratio:.0%} less error</b> than ordinary enlargement.</p></div>"
        f"<p>To double the resolution of a scan, put its name in place of <code>scan.jpg</code>:</p>"
        f"<pre>{escape(command)}</pre>"
        "<p>Scan with the same settings and file type as here, and feed the page the same way round.</p>"
    )


def _figure(caption: str, plane: np.ndarray) -> str:
    png = io.BytesIO()
    Image.fromarray(from_unit(plane, np.uint8)).save(png, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'


def _crops(assessment: Assessment, chosen: str) -> Iterable[str]:
    results, pair = assessment.results, assessment.pair
    errors = np.square(results["bicubic"] - results[TRUTH]).mean(axis=(1, 2))
    # Bicubic's worst tile and its median one, whatever the model makes of them.
    for tile in dict.fromkeys(np.argsort(errors)[[-1, len(errors) // 2]]):
        panels = {
            f"Your {pair.low.dpi:.0f} dpi scan": inset(pair.held_out.lows[tile], CONTEXT),
            "Ordinary enlargement": results["bicubic"][tile],
            "The saved model": results[chosen][tile],
            f"Your {pair.high.dpi:.0f} dpi scan": results[TRUTH][tile],
        }
        yield f'<div class="crops">{"".join(map(_figure, panels, panels.values(), strict=True))}</div>'


def _table(assessment: Assessment, chosen: str) -> str:
    clean, noisy = assessment.clean, assessment.noisy
    rows = ["<tr><th>Method" + "".join(f"<th>{column}" for column in _COLUMNS)]
    for name in (name for name in clean if name != TRUTH):
        shares = (
            assessment.ratio(name),
            clean[name].matched_edges / max(1, clean[TRUTH].matched_edges),
            noisy[name].mse / noisy["bicubic"].mse,
        )
        start = f'<tr class="saved"><td>{name} (saved)' if name == chosen else f"<tr><td>{name}"
        rows.append(start + "".join(f"<td>{share:.0%}" for share in shares))
    return f"<table>{''.join(rows)}</table>"


def _alignment(pair: Pair) -> str:
    found = pair.alignment
    return (
        f"<li>Between {escape(Path(pair.low.name).name)} and {escape(Path(pair.high.name).name)}, the page moved by "
        f"{np.hypot(*found.shift):.1f} pixels and turned by {abs(found.skew_degrees):.2f}°, and the contrast changed "
        f"by {abs(found.gain - 1):.0%}. The model learnt from {len(pair.training)} small squares of it, and was "
        f"tested on {len(pair.held_out)} others."
    )


def html_report(output: Path, chosen: str, pairs: Sequence[Pair], assessments: list[Assessment]) -> str:
    title = f"Calibration of {escape(output.name)}"
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        _verdict(output, overall_ratio(assessments, chosen)),
    ]
    terms = _COLUMNS | {name: text for name, text in _METHODS.items() if name in assessments[0].clean}
    for assessment in reversed(assessments):
        parts += [f"<h2>From {assessment.pair.label}</h2>", *_crops(assessment, chosen), _table(assessment, chosen)]
        if assessment is assessments[-1]:
            parts.append("<dl>" + "".join(f"<dt>{term}<dd>{text}" for term, text in terms.items()) + "</dl>")
    parts += ["<h2>How the scans lined up</h2><p>These differences were found and removed.</p><ul>"]
    return "\n".join([*parts, *map(_alignment, pairs), "</ul></html>"])
