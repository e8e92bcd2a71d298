"""The dihedral group D4: the eight flips and rotations of a pixel grid, and how they act on kernels."""

from functools import cache
from typing import NamedTuple

import numpy as np

from keras_symsr.errors import InputError


class Element(NamedTuple):
    """Flip the rows and the columns as asked, then transpose."""

    flip_rows: bool
    flip_columns: bool
    transpose: bool

    @property
    def inverse(self) -> "Element":
        return Element(self.flip_columns, self.flip_rows, True) if self.transpose else self

    def apply(self, array: np.ndarray, axes: tuple[int, int] = (0, 1)) -> np.ndarray:
        """A transformed view of `array`, whose rows and columns are on `axes`."""
        flipped = np.flip(array, tuple(axis for axis, flip in zip(axes, self[:2], strict=True) if flip))
        return flipped.swapaxes(*axes) if self.transpose else flipped

    def permutation(self, size: int) -> np.ndarray:
        """For each cell of a transformed size x size grid, in row-major order, the cell it came from."""
        return self.apply(np.arange(size * size).reshape(size, size)).ravel()


ELEMENTS = tuple(Element(bool(n & 1), bool(n & 2), bool(n & 4)) for n in range(8))

# A field is a set of channels that D4 permutes as it does these cells of a grid: (grid size, cells).
# Saved models depend on the order of the cells.
_FIELD_CELLS = {
    "8": (4, (1, 2, 4, 7, 8, 11, 13, 14)),
    "4a": (3, (1, 3, 5, 7)),
    "4d": (2, (0, 1, 2, 3)),
    "1": (1, (0,)),
}


def _field_cells(field: str) -> tuple[int, tuple[int, ...]]:
    if field in _FIELD_CELLS:
        return _FIELD_CELLS[field]
    if field.startswith("grid") and field[4:].isdigit():
        return int(field[4:]), tuple(range(int(field[4:]) ** 2))
    raise InputError(f"a field is 8, 4a, 4d, 1 or grid<size>, joined by '+'; received {field!r}")


@cache
def channel_permutations(fields: str) -> np.ndarray:
    """How each element permutes the channels of `fields` (such as "8+4a+4d"): [8, channels]."""
    blocks: list[np.ndarray] = []
    for field in fields.split("+"):
        size, cells = _field_cells(field.strip())
        moved = [np.searchsorted(cells, g.permutation(size)[list(cells)]) for g in ELEMENTS]
        blocks.append(np.array(moved) + sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1)


def kernel_orbits(size: int, fields_in: str, fields_out: str) -> np.ndarray:
    """Numbers the entries of a [size, size, in, out] kernel so that those which must be equal share one."""
    inputs, outputs = channel_permutations(fields_in), channel_permutations(fields_out)
    entries = np.arange(size * size * inputs.shape[1] * outputs.shape[1]).reshape(size, size, -1, outputs.shape[1])
    moved = [g.apply(entries)[:, :, inputs[n]][..., outputs[n]] for n, g in enumerate(ELEMENTS)]
    return np.unique(np.min(moved, axis=0), return_inverse=True)[1].reshape(entries.shape)


def sef_subpixels(scale: int) -> list[int]:
    """The row-major sub-pixels that a SEF network predicts: (i, j) with i <= j < ceil(scale / 2)."""
    half = (scale + 1) // 2
    return [i * scale + j for i in range(half) for j in range(i, half)]


def _sef_hits(scale: int) -> np.ndarray:
    return np.array([np.eye(scale * scale)[g.permutation(scale)[sef_subpixels(scale)]] for g in ELEMENTS])


def sef_estimate_counts(scale: int) -> np.ndarray:
    """How many of the eight branches' outputs land on each sub-pixel: [scale, scale]."""
    return _sef_hits(scale).sum(axis=(0, 1)).astype(int).reshape(scale, scale)


def sef_placement(scale: int) -> np.ndarray:
    """The weight of each branch's outputs in each sub-pixel: [8, outputs, scale * scale]."""
    return (_sef_hits(scale) / sef_estimate_counts(scale).ravel()).astype(np.float32)
