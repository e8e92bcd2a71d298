"""Runs an engine over an image in tiles. Each has the model's whole halo, so the result has no seams."""

import itertools
import math

import numpy as np

from keras_symsr.cores import core_count
from keras_symsr.imaging.resize import mirror_indices
from keras_symsr.inference.engine import Engine
from keras_symsr.inference.fast_bicubic import BLOCK


def _tile_shape(height: int, width: int, engine: Engine) -> tuple[int, int]:
    """One shape for all tiles, so that none is a sliver and the runtime plans its memory once."""
    if engine.tile_size is None:
        return height, width
    most_rows, most_columns = engine.tile_size
    across = math.ceil(width / most_columns)
    down = math.ceil(height / most_rows)
    # With few tiles, one left over would keep the other cores waiting.
    while across * down % core_count() and across * down < 8 * core_count() and height / (down + 1) >= 3 * engine.halo:
        down += 1
    return math.ceil(height / down), math.ceil(width / across / BLOCK) * BLOCK


def _mirrored(start: int, stop: int, size: int) -> slice | np.ndarray:
    if start >= 0 and stop <= size:
        return slice(start, stop)
    return mirror_indices(np.arange(start, stop), size)


def _store(planes: np.ndarray, target: np.ndarray) -> None:
    if target.dtype.kind != "f":
        limits = np.iinfo(target.dtype)
        planes = planes if limits.bits <= 16 else planes.astype(np.float64)
        planes = np.rint(planes.clip(limits.min, limits.max, out=planes), out=planes).astype(target.dtype)
    # A plane at a time: NumPy is slow to copy when the innermost axis is 3 long.
    for channel, plane in enumerate(planes):
        target[..., channel] = plane[: target.shape[0], : target.shape[1]]


def enlarge_into(target: np.ndarray, window: np.ndarray, engine: Engine, above: int = 0) -> None:
    """Fills `target` with the enlargement of some rows of `window`, an [H, W, 1 or 3] array.

    Args:
        above: How many of the window's rows come before those. The window holds a halo of rows on
            each side, or ends where the image does.
    """
    scale, halo = engine.scale, engine.halo
    height, width = target.shape[0] // scale, window.shape[1]
    rows, columns = _tile_shape(height, width, engine)
    white = 1 if window.dtype.kind == "f" else np.iinfo(window.dtype).max

    def run_tile(corner: tuple[int, int]) -> None:
        y, x = corner
        tile = window[_mirrored(above + y - halo, above + y + rows + halo, len(window))]
        tile = tile[:, _mirrored(x - halo, x + columns + halo, width)]
        planes = np.ascontiguousarray(tile.transpose(2, 0, 1), np.float32)
        _store(engine.enlarge(planes, white), target[y * scale :, x * scale :][: rows * scale, : columns * scale])

    engine.run_tiles(run_tile, itertools.product(range(0, height, rows), range(0, width, columns)))
