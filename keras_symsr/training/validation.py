"""Scores and pictures of a model in training, beside bicubic's."""

import numpy as np
from keras import ops

from keras_symsr.imaging.crops import busiest_corner, contact_sheet
from keras_symsr.imaging.metrics import Score, mean_score, score
from keras_symsr.imaging.resize import bicubic, degrade, from_unit, to_unit
from keras_symsr.models.upscaler import Upscaler

_CROPS, _CROP_SIDE = 4, 24


def enlarge_plane(model: Upscaler, low: np.ndarray) -> np.ndarray:
    """Runs a grey model on a plane, as two overlapping halves.

    On a batch of one with trainable kernels, TensorFlow's oneDNN convolution can be hundreds of times slower.
    """
    middle = len(low) // 2
    rows = min(len(low), len(low) - middle + model.halo)
    halves = ops.convert_to_numpy(model(to_unit(np.stack([low[:rows], low[-rows:]]))[..., None]))[..., 0]
    return np.concatenate([halves[0, : middle * model.scale], halves[1, (middle - len(low)) * model.scale :]])


class Validation:
    def __init__(self, planes: list[np.ndarray], scale: int) -> None:
        self.scale = scale
        self.lows, self.highs = zip(*(degrade(plane, scale) for plane in planes), strict=True)
        self.bicubics = [bicubic(to_unit(low), *high.shape) for low, high in zip(self.lows, self.highs, strict=True)]
        self.bicubic_score = self._score(self.bicubics)

    def _score(self, results: list[np.ndarray]) -> Score:
        pairs = zip(results, self.highs, strict=True)
        return mean_score(
            [score(from_unit(r, high.dtype)[..., None], high[..., None], self.scale) for r, high in pairs]
        )

    def _crop(self, n: int, result: np.ndarray) -> np.ndarray:
        side = _CROP_SIDE * self.scale
        y, x = busiest_corner(self.bicubics[n] - to_unit(self.highs[n]), side, self.scale)
        planes = {"bicubic": self.bicubics[n], "output": result, "truth": self.highs[n]}
        panels = {"input": self.lows[n][y // self.scale :, x // self.scale :][:_CROP_SIDE, :_CROP_SIDE]}
        panels |= {label: plane[y : y + side, x : x + side] for label, plane in planes.items()}
        return np.asarray(contact_sheet(panels, zoom=2, columns=2))

    def run(self, model: Upscaler) -> tuple[Score, list[np.ndarray]]:
        results = [enlarge_plane(model, low) for low in self.lows]
        return self._score(results), [self._crop(n, result) for n, result in enumerate(results[:_CROPS])]
