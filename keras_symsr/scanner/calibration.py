"""`calibrate`: from scans to a model and a report."""

# So that `inspect.signature` does not look for the names under TYPE_CHECKING.
from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.errors import InputError
from keras_symsr.scanner.pairs import Pair, find_pairs
from keras_symsr.scanner.scans import Resolutions, Sources, read_scans

if TYPE_CHECKING:
    from keras_symsr.models.upscaler import Upscaler

log = logging.getLogger(__name__)

METHODS = "auto", "symsr", "linear", "mlp"


@dataclass(frozen=True)
class Calibration:
    model: Upscaler
    method: str
    # The model's MSE over bicubic's, on the held-out parts of the page.
    ratio: float
    report: Path


def _candidates(
    pairs: list[Pair],
    method: str,
    order: str | Sequence[float],
    steps: int | None,
    seed: int,
    log_dir: Path | None,
    progress: bool,
) -> dict[str, Upscaler]:
    from keras_symsr.scanner import paper_method, tuned_methods

    if method == "mlp":
        stages, epochs = paper_method.stages(pairs, order), steps or paper_method.EPOCHS
        with tqdm(total=epochs * len(stages), unit="epoch", disable=not progress) as bar:
            return {"mlp": paper_method.fit_mlp(stages, seed, epochs, log_dir, bar.update)}
    models = {} if method == "symsr" else {"linear": tuned_methods.fit_linear(pairs, seed)}
    if method != "linear":
        models["symsr"] = tuned_methods.fit_symsr(pairs, seed, steps, progress)
    return models


def calibrate(
    scans: Sources,
    output: str | os.PathLike[str],
    *,
    dpi: Resolutions = None,
    method: str = "auto",
    order: str | Sequence[float] = "paper",
    steps: int | None = None,
    seed: int = 0,
    log_dir: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Calibration:
    """Learns to double a scanner's resolution. Saves the model as `output`, and a report beside it as .html.

    Args:
        scans: A folder or files: one or more pages, each at two or more resolutions a factor of two apart.
        dpi: In place of the files' tags: a mapping from file names, or a list. A list goes with the
            files in the order given, or with a folder's files by size.
        method: "auto" takes the better of "symsr" and "linear" on held-out parts of the page, and
            refuses if neither beats bicubic there. "mlp" is the paper's.
        order: The MLP's stages: "paper", "ascending", "descending", or their lower resolutions.
        steps: SymSR's training steps, or the MLP's epochs in each stage.
        log_dir: Where the MLP's optimiser logs for TensorBoard.
    """
    output = Path(output)
    if output.suffix != ".keras":
        raise InputError(f"{output}: the model's name must end in .keras")
    if method not in METHODS or (steps is not None and steps < 1) or seed < 0:
        raise InputError(
            f"method is one of {', '.join(METHODS)}, steps from 1, seed from 0; received {method!r}, {steps}, {seed}"
        )
    report = output.with_suffix(".html")
    for path in (output, report):
        refuse_existing(path, overwrite)
    pairs = find_pairs(read_scans(scans, dpi), seed)
    log.info("aligned %s", ", ".join(pair.label for pair in pairs))
    # Only now, so that a wrong file is refused before TensorFlow takes its seconds to load.
    from keras_symsr.presets.storage import save
    from keras_symsr.scanner.assessment import assess, overall_ratio
    from keras_symsr.scanner.measures import BASELINES, by_model
    from keras_symsr.scanner.report import html_report

    models = _candidates(pairs, method, order, steps, seed, Path(log_dir) if log_dir else None, progress)
    methods = BASELINES | {name: by_model(model) for name, model in models.items()}
    assessments = [assess(pair, methods) for pair in pairs if len(pair.held_out)]
    ratio, chosen = min((overall_ratio(assessments, name), name) for name in models)
    if not ratio < 1:
        verdict = f"{chosen} does not beat bicubic on the held-out part of the page ({ratio:.2f} of its error)"
        if method == "auto":
            raise InputError(f"{verdict}, so no model was saved: scan a page with more fine detail")
        log.warning("%s; it is saved because it was asked for by name", verdict)
    with atomic_path(report) as draft:
        draft.write_text(html_report(output, chosen, pairs, assessments), encoding="utf-8", errors="replace")
        save(models[chosen], output)
    return Calibration(models[chosen], chosen, ratio, report)
