"""How each method does on the parts of the page that none was trained on."""

from dataclasses import dataclass

import numpy as np

from keras_symsr.scanner.measures import Measures, Method, measure, with_paper_noise
from keras_symsr.scanner.pairs import CONTEXT, Pair

TRUTH = "true scan"


@dataclass(frozen=True)
class Assessment:
    pair: Pair
    # By method, TRUTH first: the held-out tiles, and their measures from clean input and with the paper's noise.
    results: dict[str, np.ndarray]
    clean: dict[str, Measures]
    noisy: dict[str, Measures]

    def ratio(self, method: str) -> float:
        """The method's MSE over bicubic's."""
        return (self.clean[method].mse + 1e-12) / (self.clean["bicubic"].mse + 1e-12)


def assess(pair: Pair, methods: dict[str, Method]) -> Assessment:
    tiles, margin = pair.held_out, 2 * CONTEXT

    def results_on(lows: np.ndarray) -> dict[str, np.ndarray]:
        enlarged = {name: method(lows)[:, margin:-margin, margin:-margin] for name, method in methods.items()}
        return {TRUTH: tiles.truths} | enlarged

    results = results_on(tiles.lows), results_on(with_paper_noise(tiles.lows))
    clean, noisy = ({name: measure(images, tiles.truths) for name, images in each.items()} for each in results)
    return Assessment(pair, results[0], clean, noisy)


def overall_ratio(assessments: list[Assessment], method: str) -> float:
    """The mean of the pairs' ratios, weighted by their held-out area."""
    areas = [len(assessment.pair.held_out) for assessment in assessments]
    return float(np.average([assessment.ratio(method) for assessment in assessments], weights=areas))
