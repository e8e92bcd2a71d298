"""Models that run through Keras itself: on a GPU, or because they are not ours to fold."""

import itertools

import keras
import numpy as np

from keras_symsr.imaging.resize import from_unit, luma, mirror_indices, to_unit
from keras_symsr.models.upscaler import adjusted
from keras_symsr.runtime.engine import Engine
from keras_symsr.runtime.network import Contract

TILE_SIDE = 512


class KerasEngine(Engine):
    def __init__(self, model: keras.Model, contract: Contract, identity: str) -> None:
        super().__init__(contract, identity)
        self._model, self._last = model, (contract.denoise or 0, model)

    def _enlarge_tile(self, tile: np.ndarray, denoise: float) -> np.ndarray:
        level, model = self._last
        if self.contract.denoises and level != denoise:
            self._last = _, model = denoise, adjusted(self._model, denoise=denoise)
        # Beside very small numbers, a gate's epsilon would count.
        size = (np.abs(tile).max() or 1) if self.contract.range_free and not denoise else 1
        if self.contract.channels == 1:
            batch = tile.transpose(2, 0, 1)[..., None]
        else:
            batch = np.broadcast_to(tile, (1, *tile.shape[:2], 3))
        results = keras.ops.convert_to_numpy(model(batch / size, training=False)).astype(np.float32) * size
        if self.contract.channels == 1:
            return results[..., 0].transpose(1, 2, 0)
        return results[0] if tile.shape[2] == 3 else luma(results[0])

    def enlarge(self, window: np.ndarray, rows: range | None = None, denoise: float = 0) -> np.ndarray:
        rows, scale, halo = rows or range(len(window)), self.contract.scale, self.contract.halo
        if halo is None:
            # It must see the whole picture, or its tiles would show seams.
            whole = self._enlarge_tile(to_unit(window), denoise)
            return from_unit(whole[rows.start * scale : rows.stop * scale], window.dtype)
        height, width, margin = len(rows), window.shape[1], halo * scale
        target = np.empty((height * scale, width * scale, window.shape[2]), window.dtype)
        for y, x in itertools.product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
            down = mirror_indices(rows.start + np.arange(y - halo, min(y + TILE_SIDE, height) + halo), len(window))
            across = mirror_indices(np.arange(x - halo, min(x + TILE_SIDE, width) + halo), width)
            tile = self._enlarge_tile(to_unit(window[down][:, across]), denoise)[margin:-margin, margin:-margin]
            target[y * scale :, x * scale :][: len(tile), : tile.shape[1]] = from_unit(tile, window.dtype)
        return target
