"""Models that run through Keras itself: on a GPU, or because they are not ours to fold."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np

from keras_symsr.inference.engine import Engine
from keras_symsr.models.contract import contract


class KerasEngine(Engine):
    def __init__(self, model: keras.Model, identity: str) -> None:
        self.model, self.contract = model, contract(model)
        super().__init__(self.contract.scale, self.contract.halo or 0, identity)
        self.range_free = self.contract.range_free
        # A model whose reach is unknown must see the whole image, or its tiles would show seams.
        self.tile_size = (512, 512) if self.contract.halo else None

    def run_tiles(self, job: Callable[[Any], None], corners: Iterable[Any]) -> None:
        for corner in corners:
            job(corner)

    def enlarge(self, planes: np.ndarray, white: float) -> np.ndarray:
        unit = planes / np.float32(white)
        if self.contract.channels == 1:
            enlarged = self._call(unit[..., None])[..., 0]
        else:
            colours = self._call(np.broadcast_to(unit, (3, *unit.shape[1:])).transpose(1, 2, 0)[None])[0]
            enlarged = colours.transpose(2, 0, 1) if len(planes) == 3 else colours.mean(axis=2)[None]
        margin = self.halo * self.scale
        return enlarged[:, margin : enlarged.shape[1] - margin, margin : enlarged.shape[2] - margin] * np.float32(white)

    def _call(self, batch: np.ndarray) -> np.ndarray:
        return keras.ops.convert_to_numpy(self.model(np.ascontiguousarray(batch), training=False))
