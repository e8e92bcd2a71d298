"""The figures in docs/dihedral_results.md: the symmetry paper's table 1 and its figures 5 to 8.

taskset -c 0 python -m tools.dihedral_study PART --dong MAT_FILES --data DATA [--write]

DATA holds train/, val/ and Set5/.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

import keras_symsr
from keras_symsr.cli.train import use_fast_training_kernels
from keras_symsr.imaging import d4
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import degrade, to_unit
from keras_symsr.runtime.network import Contract
from keras_symsr.training.examples import Example, read_examples
from keras_symsr.training.patches import PatchSampler
from tools.doc_tables import ROOT, SCALES, publish, table

if TYPE_CHECKING:
    from keras_symsr.models import Upscaler

NETWORKS = {"SRCNN": "srcnn_915_t91", "FSRCNN-s": "fsrcnn_s", "FSRCNN": "fsrcnn"}
_TUNING_STEPS, _TUNING_BATCH, _TUNING_RATE = 150, 8, 1e-4
_ITERATIONS, _ROUND, _CURVE_BATCH, _CURVE_RATE = 600, 50, 100, 0.003


def _examples(folder: Path, least_side: int) -> list[Example]:
    return read_examples(folder, None, Contract(1), least_side)


def _variants(path: Path) -> dict[str, Callable[[], Upscaler]]:
    from keras_symsr.models.upscaler import as_upscaler

    plain = partial(keras_symsr.import_dong, path)
    variants: dict[str, Callable[[], Upscaler]] = {
        "": plain,
        " + I": lambda: as_upscaler(keras_symsr.DihedralEnsemble(plain())),
        " + I, median": lambda: as_upscaler(keras_symsr.DihedralEnsemble(plain(), "median")),
    }
    return variants | ({" + SEF": partial(plain, sef=True)} if path.name.startswith("fsrcnn") else {})


def pretrained(dong: Path, data: Path, write: bool) -> str:
    from keras_symsr.training.keras_stepper import KerasStepper
    from keras_symsr.training.objective import Plan

    examples, rows = _examples(data / "train", 64)[::3], {}
    for scale in SCALES:
        for network, stem in NETWORKS.items():
            variants = _variants(dong / f"{stem}_x{scale}.mat")
            sampler = PatchSampler(examples, 24 // scale, variants[""]().contract)
            patches = sampler.draw(_TUNING_STEPS * _TUNING_BATCH, np.random.default_rng(0))
            for suffix, build in variants.items():
                model = build()
                scores = [keras_symsr.evaluate(model, data / "Set5").means[1].psnr]
                if "median" not in suffix:
                    KerasStepper(model, Plan(_TUNING_STEPS, _TUNING_BATCH, _TUNING_RATE)).fit(patches)
                    scores.append(keras_symsr.evaluate(model, data / "Set5").means[1].psnr)
                rows[network + suffix, scale] = " / ".join(f"{score:.2f}" for score in scores)
                print(network + suffix, scale, rows[network + suffix, scale], flush=True)
    labels = dict.fromkeys(label for label, _ in rows)
    headings = "Set5 PSNR, as given / fine-tuned", *(f"x{scale}" for scale in SCALES)
    return table(headings, [(label, *(rows[label, scale] for scale in SCALES)) for label in labels])


def _curve(model: Upscaler, sampler: PatchSampler, tests: list[np.ndarray]) -> np.ndarray:
    """Rows of (iteration, processor seconds, PSNR)."""
    import keras

    from keras_symsr.training.objective import WarmupLinearDecay

    # Not SOAP, whose own cost on the widest layers would swamp the comparison of times.
    model.network.compile(keras.optimizers.Adam(WarmupLinearDecay(_CURVE_RATE, _ITERATIONS)), "mse")
    lows, highs = (
        to_unit(np.array(planes))[..., None] for planes in zip(*(degrade(t, model.scale) for t in tests), strict=True)
    )
    rng, seconds, scores = np.random.default_rng(0), [], []
    for _ in range(_ITERATIONS // _ROUND):
        batches, start = [sampler.draw(_CURVE_BATCH, rng) for _ in range(_ROUND)], time.process_time()
        for batch in batches:
            model.network.train_on_batch(batch.inputs, batch.targets)
        seconds.append(time.process_time() - start)
        scores.append(
            np.mean([psnr(result, high, 1) for result, high in zip(np.clip(model(lows), 0, 1), highs, strict=True)])
        )
    # The first round's time is mostly tracing.
    seconds[0] = seconds[1]
    return np.column_stack([np.arange(_ROUND, _ITERATIONS + 1, _ROUND), np.cumsum(seconds), scores])


def curves(dong: Path, data: Path, write: bool) -> str:
    import keras

    from keras_symsr import models

    examples = _examples(data / "train", 64)[::3]
    tests = [high[226:286, 226:286, 0] for high, _ in _examples(data / "val", 286)]
    fsrcnn = partial(models.fsrcnn, d=30, s=10, m=1)
    families: dict[str, dict[str, Callable[..., Upscaler]]] = {
        "SRCNN": {"plain": models.srcnn, "augmented": models.srcnn, "symmetric": models.srcnn_sym},
        "FSRCNN": {
            "plain": fsrcnn,
            "augmented": fsrcnn,
            "four times the nodes": partial(models.fsrcnn, d=120, s=40, m=1),
            "symmetric": partial(models.fsrcnn_sef, d=30, s=10, m=1),
        },
    }
    labels = list(families["FSRCNN"])
    figure, rows = Figure(figsize=(13, 6.5), layout="constrained"), []
    panels = figure.subplots(2, 4, sharey="col").T
    for column, (name, scale) in zip(panels, [("SRCNN", 2), *(("FSRCNN", scale) for scale in SCALES)], strict=True):
        sampler, finals = PatchSampler(examples, 1, families[name]["plain"](scale, literal=True).contract), {}
        for label, build in families[name].items():
            keras.utils.set_random_seed(0)
            sampler.transforms = d4.ELEMENTS if label == "augmented" else d4.ELEMENTS[:1]
            curve = _curve(build(scale, channels=1, literal=True), sampler, tests)
            for axes, x in zip(column, curve.T, strict=False):
                axes.plot(x, curve[:, 2], ".-", label=label, color=f"C{labels.index(label)}")
            finals[label] = curve[-1]
        cells = {label: f"{score:.2f} ({seconds:.0f})" for label, (_, seconds, score) in finals.items()}
        rows.append((f"{name} x{scale}", *(cells.get(label, "") for label in labels)))
        best = max(score for *_, score in finals.values())
        column[0].set(title=rows[-1][0], xlabel="iteration", ylabel="PSNR (dB)", ylim=(best - 6, best + 0.2))
        column[1].set(xlabel="seconds on one core", ylabel="PSNR (dB)", xscale="log")
    figure.legend(handles=panels[1, 0].lines, loc="outside upper center", ncols=len(labels))
    if write:
        figure.savefig(ROOT / "docs" / "dihedral_curves.png", dpi=100)
    return table(("Last PSNR (seconds)", *labels), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pretrained, curves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--dong", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    use_fast_training_kernels()
    text = parts[arguments.part](arguments.dong, arguments.data, arguments.write)
    publish("docs/dihedral_results.md", arguments.part, text, arguments.write)
