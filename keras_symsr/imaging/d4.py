"""The dihedral group D4: the eight flips and rotations of a pixel grid, and how they act on kernels."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from keras_symsr.errors import InputError


class Element(NamedTuple):
    """Flip the rows and the columns as asked, then transpose."""

    flip_rows: bool
    flip_columns: bool
    transpose: bool

    @property
    def inverse(self) -> Element:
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


def _field_permutations(field: str) -> np.ndarray:
    if field in _FIELD_CELLS:
        size, cells = _FIELD_CELLS[field]
        return np.array([np.searchsorted(cells, g.permutation(size)[list(cells)]) for g in ELEMENTS])
    if grid := re.fullmatch(r"(grid|rgb)([1-9]\d?)", field):
        planes = 3 if grid[1] == "rgb" else 1
        moved = np.array([g.permutation(int(grid[2])) for g in ELEMENTS])
        return (planes * moved[..., None] + np.arange(planes)).reshape(len(ELEMENTS), -1)
    raise InputError(f"a field is 8, 4a, 4d, 1, grid<size> or rgb<size>, joined by '+'; received {field!r}")


def plane_fields(planes: int, scale: int = 1) -> str:
    """The field of a grey or RGB picture's sub-pixels, in the order (sub-row, sub-column, colour)."""
    return f"rgb{scale}" if planes == 3 else f"grid{scale}" if scale > 1 else "1"


@cache
def channel_permutations(fields: str) -> np.ndarray:
    """How each element permutes the channels of `fields` (such as "8+4a+4d"): [8, channels]."""
    blocks: list[np.ndarray] = []
    for field in fields.split("+"):
        blocks.append(_field_permutations(field.strip()) + sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1)


def _transformed_kernels(kernel: np.ndarray, fields_in: str, fields_out: str) -> list[np.ndarray]:
    inputs, outputs = channel_permutations(fields_in), channel_permutations(fields_out)
    return [g.apply(kernel).take(inputs[n], 2).take(outputs[n], 3) for n, g in enumerate(ELEMENTS)]


def kernel_shape(size: int, fields_in: str, fields_out: str) -> tuple[int, int, int, int]:
    return size, size, channel_permutations(fields_in).shape[1], channel_permutations(fields_out).shape[1]


def kernel_orbits(size: int, fields_in: str, fields_out: str) -> np.ndarray:
    """Numbers the entries of a [size, size, in, out] kernel so that those which must be equal share one."""
    shape = kernel_shape(size, fields_in, fields_out)
    moved = _transformed_kernels(np.arange(np.prod(shape)).reshape(shape), fields_in, fields_out)
    return np.unique(np.min(moved, axis=0), return_inverse=True)[1].reshape(shape)


def tied(kernel: np.ndarray, fields_in: str, fields_out: str) -> np.ndarray:
    """The nearest kernel that commutes with D4: the mean over the group."""
    return np.mean(_transformed_kernels(kernel, fields_in, fields_out), axis=0)


def is_tied(kernel: np.ndarray, fields_in: str, fields_out: str) -> bool:
    if kernel.shape != kernel_shape(len(kernel), fields_in, fields_out):
        return False
    return bool(np.abs(tied(kernel, fields_in, fields_out) - kernel).max() <= 1e-6 * np.abs(kernel).max())


# Batcher's network for eight values, without the exchanges that cannot reach the middle two.
_MEDIAN_NETWORK = (
    *((0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6)),
    *((0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5)),
)


def middle_two(estimates: Sequence[Any], in_order: Callable[[Any, Any], tuple[Any, Any]]) -> tuple[Any, Any]:
    """Of eight, from minima and maxima, which every runtime has, where a sort would not export."""
    values = list(estimates)
    for low, high in _MEDIAN_NETWORK:
        values[low], values[high] = in_order(values[low], values[high])
    return values[3], values[4]


def median_of_eight(estimates: Sequence[Any], in_order: Callable[[Any, Any], tuple[Any, Any]]) -> Any:
    low, high = middle_two(estimates, in_order)
    return (low + high) * 0.5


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
