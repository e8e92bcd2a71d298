"""The scanner figures in docs/scanner_results.md. Every scanner here is simulated.

python -m tools.scanner_study PART --pages PHOTOS --scenes OTHER_PHOTOS --scans REAL_SCANS [--write]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize

import keras_symsr
from keras_symsr.cli.train import use_fast_training_kernels
from keras_symsr.data.drawn import scene
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging.resize import inset, luma, to_unit
from keras_symsr.scanner import SimulatedScanner, drawn_page
from keras_symsr.scanner.filters import blurred
from keras_symsr.scanner.pairs import Pair, find_pairs
from keras_symsr.scanner.scans import read_scans
from tools.benchmark.timing import COMMAND, usage
from tools.doc_tables import hardware, publish, table

SEEDS = range(5)
SCANNERS = {
    "blur 0.5, 0.8; noise 2": SimulatedScanner(),
    "blur 1.0, 0.6; noise 4": SimulatedScanner((1.0, 0.6), 4, shift=6),
    "blur 0.25, 0.45; noise 1": SimulatedScanner((0.25, 0.45), 1),
}


def _scenes(photos: Path, scans: Path) -> dict[str, np.ndarray]:
    """Taken as pages of 400 dpi. None is on a calibration page."""
    scenes = {f"photo {n + 1}": read_pixels(path) for n, path in enumerate(image_files(photos)[::7])}
    for path in image_files(scans):
        pixels = read_pixels(path)
        scenes[f"scan: {path.stem.split('_')[1]}"] = pixels[len(pixels) // 3 :, pixels.shape[1] // 4 :][:800, :800]
    planes = {name: luma(to_unit(pixels))[..., 0] for name, pixels in scenes.items()}
    planes["dark"], planes["smooth"] = planes["photo 2"] * 0.1 + 0.02, blurred(planes["photo 3"], 10)
    return planes | {"text": to_unit(scene("text", 700, np.random.default_rng(99)))}


def photo_page(folder: Path, seed: int = 0) -> np.ndarray:
    """An A4 page at 400 dpi, with photographs over its upper half."""
    files = image_files(folder)
    chosen = np.random.default_rng(seed).permutation(len(files))[:6]
    return drawn_page(400, seed, photographs=[read_pixels(files[n])[..., 1] for n in chosen])


def _test_pair(scanner: SimulatedScanner, page: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = (to_unit(scanner.scan(page, 400, dpi, seed=77, aligned=True)) for dpi in (200, 400))
    return low[None], high[None, : 2 * low.shape[0], : 2 * low.shape[1]]


def _error(result: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean(inset(result[0].clip(0, 1) - truth[0], 4) ** 2))


def default_method(pages: Path, scenes: dict[str, np.ndarray], scratch: Path) -> dict[str, str]:
    from keras_symsr.scanner.measures import by_bicubic

    columns, costs = {}, []
    for seed, (label, scanner) in enumerate(SCANNERS.items(), 1):
        scans, model = (
            scanner.write_scans(photo_page(pages, seed), 400, scratch / str(seed), seed=seed),
            scratch / f"{seed}.keras",
        )
        costs.append(("25 to 200", label, usage([*COMMAND, "calibrate", *scans, "-o", model])))
        tests = [_test_pair(scanner, page) for page in scenes.values()]
        columns[label] = [
            _error(keras_symsr.upscale(low[0], model)[None], high) / _error(by_bicubic(low), high)
            for low, high in tests
        ]
    label, scanner = next(iter(SCANNERS.items()))
    scans = scanner.write_scans(drawn_page(600), 600, scratch / "large", (150, 300, 600))
    costs.append(("150 to 600", label, usage([*COMMAND, "calibrate", *scans, "-o", scratch / "large.keras"])))
    rows = [(name, *(f"{column[n]:.2f}" for column in columns.values())) for n, name in enumerate(scenes)]
    rows.append(("**mean**", *(f"**{np.mean(column):.2f}**" for column in columns.values())))
    cost_rows = [(dpi, label, f"{used.seconds:.0f}", f"{used.peak_mb:.0f}") for dpi, label, used in costs]
    cost = table(("A4 page, dpi", "Scanner", "Seconds", "Peak MB"), cost_rows)
    return {"default": table(("Scene", *columns), rows), "cost": f"{cost}\n\nMeasured on {hardware()}."}


def _paper_pairs(pages: Path, scratch: Path) -> list[Pair]:
    return find_pairs(read_scans(SimulatedScanner().write_scans(photo_page(pages), 400, scratch)))


def paper(pages: Path, scenes: dict[str, np.ndarray], scratch: Path) -> dict[str, str]:
    from keras_symsr.scanner import measures, paper_method

    pairs = _paper_pairs(pages, scratch)
    methods = {name: [method] for name, method in measures.BASELINES.items()}
    for order in ("paper", "ascending"):
        models = [paper_method.fit_mlp(paper_method.stages(pairs, order), seed) for seed in SEEDS]
        methods[f"MLP, {order} order"] = [measures.by_model(model) for model in models]
    # Two at once, since oneDNN is very slow on a batch of one.
    tests = {
        name: [np.concatenate([x, x]) for x in _test_pair(SimulatedScanner(), page)] for name, page in scenes.items()
    }

    def spread(values: list[float], digits: str) -> str:
        return f"{np.mean(values):{digits}}" + (f" ± {np.std(values, ddof=1):{digits}}" if len(values) > 1 else "")

    low, high = tests["photo 1"]
    rows = [["true scan", "", *(f"{value:.4f}" for value in measures.measure(high[:1], high[:1])[1:3]), "", ""]]
    for name, seeds in methods.items():
        clean = [measures.measure(method(low)[:1], high[:1]) for method in seeds]
        noisy = [1e4 * _error(method(measures.with_paper_noise(low)), high) for method in seeds]
        mse, mean, deviation, edges = np.transpose(clean).tolist()
        figures = (
            spread([1e4 * x for x in mse], ".2f"),
            spread(mean, ".4f"),
            spread(deviation, ".4f"),
            spread(edges, ".0f"),
        )
        rows.append([name, *figures, spread(noisy, ".2f")])
    ratios = [
        [
            name,
            *(
                spread([_error(m(low), high) / _error(measures.by_bicubic(low), high) for m in seeds], ".2f")
                for seeds in list(methods.values())[1:]
            ),
        ]
        for name, (low, high) in tests.items()
    ]
    headings = "Photo 1", "MSE x 10⁴", "Mean", "Standard deviation", "Matched edges", "MSE x 10⁴ with noise"
    return {"measures": table(headings, rows), "orders": table(("MSE over bicubic's", *list(methods)[1:]), ratios)}


def optimiser(pages: Path, scenes: dict[str, np.ndarray], scratch: Path) -> dict[str, str]:
    from keras_symsr.conjugate_gradient import Iteration
    from keras_symsr.models import scanner_mlp
    from keras_symsr.scanner.paper_method import EPOCHS, stage_batch
    from keras_symsr.training.full_batch import FullBatchLoss, fit_conjugate_gradient

    batch, rows = stage_batch(_paper_pairs(pages, scratch)[:1], 2), []
    for seed in SEEDS:
        objective = FullBatchLoss(scanner_mlp(seed=seed).network, *batch)
        theirs = optimize.minimize(
            objective.value_and_gradient, objective.weights(), jac=True, method="CG", options={"maxiter": EPOCHS}
        )
        history: list[Iteration] = []
        fit_conjugate_gradient(scanner_mlp(seed=seed).network, *batch, epochs=2 * EPOCHS, on_epoch=history.append)
        ours = next((state for state in history if state.loss <= theirs.fun), None)
        counts = (ours.gradient_evaluations, ours.loss_evaluations) if ours else ("not reached", "")
        rows.append((seed, f"{theirs.fun:.2e}", theirs.njev, *counts))
    return {
        "optimiser": table(("Seed", "SciPy's loss", "SciPy's gradients", "Our gradients", "Our losses alone"), rows)
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default_method, paper, optimiser)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    for flag in ("--pages", "--scenes", "--scans"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    use_fast_training_kernels()
    with tempfile.TemporaryDirectory() as folder:
        tables = parts[arguments.part](arguments.pages, _scenes(arguments.scenes, arguments.scans), Path(folder))
    for name, text in tables.items():
        publish("docs/scanner_results.md", name, text, arguments.write)
