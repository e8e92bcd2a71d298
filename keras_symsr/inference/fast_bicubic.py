"""Bicubic enlargement by a whole factor as two matrix products, several times faster than a convolution."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from keras_symsr.imaging.resize import subpixel_taps

BLOCK = 8


@cache
def _matrices(scale: int) -> tuple[np.ndarray, np.ndarray]:
    taps = subpixel_taps(scale).astype(np.float32)
    across = np.hstack([np.pad(taps, [(column, BLOCK - 1 - column), (0, 0)]) for column in range(BLOCK)])
    return across, np.ascontiguousarray(taps.T)


def enlarge_planes(planes: np.ndarray, scale: int) -> np.ndarray:
    """[C, H + 4, W + 4] float32, W a multiple of BLOCK, to [C, H, scale, W * scale]."""
    across, down = _matrices(scale)
    count, rows, columns = planes.shape
    plane_step, row_step, step = planes.strides
    # Overlapping views, in batches so small that BLAS starts no threads of its own.
    blocks = as_strided(planes, (count, columns // BLOCK, rows, BLOCK + 4), (plane_step, BLOCK * step, row_step, step))
    wide = np.empty((count, rows, columns // BLOCK, BLOCK * scale), np.float32)
    np.matmul(blocks, across, out=wide.swapaxes(1, 2))
    plane_step, row_step, _, step = wide.strides
    return down @ as_strided(wide, (count, rows - 4, 5, (columns - 4) * scale), (plane_step, row_step, row_step, step))
