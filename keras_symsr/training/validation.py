"""Scores and pictures of a model in training, on the input that it is for, beside bicubic's."""

import numpy as np

from keras_symsr.data.degradations import Degradation
from keras_symsr.data.pairs import Pair
from keras_symsr.imaging.crops import busiest_corner, contact_sheet
from keras_symsr.imaging.metrics import Score, mean_score
from keras_symsr.imaging.resize import luma, to_unit
from keras_symsr.inference.arrays import upscale
from keras_symsr.inference.choice import Model
from keras_symsr.runtime.engine import bicubic_engine
from keras_symsr.runtime.network import Contract
from keras_symsr.training.examples import Example

_CROPS, _CROP_SIDE = 4, 24
# A mix of degradations is drawn for each picture until there are this many outcomes.
_LEAST_DEGRADED = 60


class Validation:
    def __init__(self, examples: list[Example], contract: Contract, degradation: Degradation) -> None:
        self._scale, self._rgb, rng = contract.scale, contract.planes == 3, np.random.default_rng(0)
        repeats = 1 if degradation == Degradation() else -(-_LEAST_DEGRADED // len(examples))
        pairs = [
            Pair(*degradation.apply(high, contract.scale, rng)[:2]) if low is None else Pair(low, high)
            for high, low in examples * repeats
        ]
        # At scale 1, a picture that nothing was done to has no error to measure.
        self._pairs = [pair for pair in pairs if not np.array_equal(*pair)] or pairs
        self._bicubics = [bicubic_engine(contract.scale).enlarge(pair.low) for pair in self._pairs]
        self.bicubic_score = self._score(self._bicubics)

    def _score(self, results: list[np.ndarray]) -> Score:
        return mean_score(results, [pair.high for pair in self._pairs], self._scale, self._rgb)

    def _crop(self, n: int, result: np.ndarray) -> np.ndarray:
        (low, high), scale, side = self._pairs[n], self._scale, _CROP_SIDE * max(2, self._scale)
        y, x = busiest_corner(luma(to_unit(self._bicubics[n]) - to_unit(high))[..., 0], side, scale)
        pictures = {"bicubic": self._bicubics[n], "output": result, "truth": high}
        panels = {"input": low[y // scale :, x // scale :][: side // scale, : side // scale]}
        panels |= {label: picture[y : y + side, x : x + side] for label, picture in pictures.items()}
        return np.asarray(contact_sheet(panels, zoom=2, columns=2))

    def run(self, model: Model) -> tuple[Score, list[np.ndarray]]:
        results = [upscale(pair.low, model) for pair in self._pairs]
        return self._score(results), [self._crop(n, result) for n, result in enumerate(results[:_CROPS])]
