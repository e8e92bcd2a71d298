"""How much a picture needs cleaning, in 255ths of white: its noise, and the coarseness of a JPEG that it has been.

Both are measured on a sample of tiles that every flip and rotation maps to itself, so the answer is the same whichever
way up the picture is, and costs the same for any size. The tiles are laid side by side as one mosaic, whose long rows
suit NumPy.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from keras_symsr.imaging.raster import Raster

# Two JPEG blocks fit across a tile wherever their grid lies.
_BLOCK, _TILE, _MOST_TILES_A_SIDE = 8, 23, 16
_CELL, _FINENESS_GAIN, _COARSENESS_GAIN = 7, 6, 2
# The lowest frequencies of a block, which even a coarse JPEG keeps. Transposing maps the set to itself.
_FREQUENCIES = (0, 1), (1, 0), (1, 1), (0, 2), (2, 0)
_MOST_STEP, _BINS_A_LEVEL = 100, 4
# Rounding and a clean photograph's finest texture measure about this much.
_HARMLESS_NOISE = 1.0
_MOST_NOISE = 30
# Stronger noise that has no colour cannot be told from gravel.
_MOST_GREY_NOISE = 18
# A JPEG whose step is this share of the noise erases most of its finest part.
_ERASING_SHARE = 0.5
# Less than this is nearly always texture. The finest JPEG has 1.2.
_LEAST_STRENGTH = 1.2
# Yet noise of twice rounding's size is cleaned, if it is this share of all the detail: sharpening would raise it.
_FAINTEST_NOISE, _SHOWING_SHARE = 0.6, 0.15
# Codecs that smooth their blocks leave no grid to measure. Their files count as a JPEG of this step.
SMOOTHED_STEP = 5.0
_MIXES = ((299, 587, 114), 1000), ((1, 0, -1), 2**0.5), ((1, -2, 1), 6**0.5)


class Damage(NamedTuple):
    noise: float = 0
    # JPEG's mean quantiser step at the lowest frequencies: 12 at quality 50, and 2 at 90.
    jpeg_step: float = 0
    # The whole picture's coarse detail, as a size of white noise.
    detail: float = np.inf

    @property
    def strength(self) -> float:
        noise = max(0, min(self.noise, _MOST_NOISE) ** 2 - _HARMLESS_NOISE**2)
        strength = round(float(np.sqrt(noise + (1.2 * self.jpeg_step**0.7) ** 2)), 1)
        if strength >= _LEAST_STRENGTH:
            return strength
        return _LEAST_STRENGTH if self.noise > max(_FAINTEST_NOISE, _SHOWING_SHARE * self.detail) else 0


class _Plane(NamedTuple):
    """Whole numbers keep its sums exact, and so the same in any order. `unit` of them make a grey level."""

    values: np.ndarray
    unit: float


def smoothed_step(bits_per_pixel: float) -> float:
    """For a file of WebP, AVIF, HEIC or video. One that spends many bits has lost little."""
    return float(np.interp(bits_per_pixel, (1, 3), (SMOOTHED_STEP, 1.5)))


def table_step(luma_table: np.ndarray | list[int]) -> float:
    """The step of a JPEG's quantisation table, given in row-major order."""
    return float(np.mean([np.reshape(luma_table, (_BLOCK, _BLOCK))[place] for place in _FREQUENCIES]))


def _quantile(values: np.ndarray | list[int], share: float) -> float:
    """NumPy's own imports its masked arrays, which takes longer than measuring a picture."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _starts(size: int) -> np.ndarray:
    last = size - _TILE
    half = np.linspace(0, last, min(_MOST_TILES_A_SIDE, size // _TILE + 1)).astype(int)
    half = half[2 * half <= last]
    return np.array(sorted({*half, *(last - half)}))


def _second_difference(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    # In place, since fresh memory costs more than the arithmetic.
    difference = before + after
    difference -= at
    difference -= at
    return difference


def _fineness(plane: np.ndarray) -> np.ndarray:
    """The finest diagonal detail, two pixels smaller. White noise comes out `_FINENESS_GAIN` times its size."""
    rows = _second_difference(plane[:-2], plane[1:-1], plane[2:])
    return _second_difference(rows[:, :-2], rows[:, 1:-1], rows[:, 2:])


def _coarseness(plane: np.ndarray) -> np.ndarray:
    """The same at half the frequency, where white noise comes out `_COARSENESS_GAIN` times its size."""
    rows = plane[:-2] - plane[2:]
    return rows[:, :-2] - rows[:, 2:]


def _noise_planes(pixels: np.ndarray, level: float = 1) -> list[_Plane]:
    """Luma, and two differences of colours. Those hold little of a picture, and as much noise as each colour has."""
    colours = np.ascontiguousarray(np.moveaxis(pixels, -1, 0))
    mixes = _MIXES if len(colours) == 3 else [((1,), 1)]
    return [_Plane(np.einsum("c,cyx->yx", np.array(mix, np.int32), colours), unit * level) for mix, unit in mixes]


class _Detail(NamedTuple):
    """As sizes of white noise: three measures of the quiet parts, and the `usual` coarse detail of the rest."""

    fine: float
    coarse: float
    colour: float
    usual: float
    is_grey: bool

    def noise(self, jpeg_step: float) -> float:
        """How much of it to remove.

        Noise is as strong everywhere, and at every frequency that a JPEG keeps. Texture is not, and it hides what noise
        there is. So the further a measure falls short of the usual detail, the less of it is removed.
        The constants were fitted to PSNR on smooth and textured crops of the training photographs.
        """
        erased = min(1, jpeg_step / (_ERASING_SHARE * self.coarse + 1e-9))
        grey = self.coarse - (1 - erased) * max(0, self.coarse - self.fine)
        grey_share, colour_share = (size / max(size, self.usual, 1e-9) for size in (1.1 * grey, self.colour))
        # In a colour picture, what is grey is more often texture than noise.
        in_grey = min(grey, 1.5 * self.fine, _MOST_GREY_NOISE) * grey_share ** (3 if self.is_grey else 8)
        return max(in_grey, 0.9 * self.colour * colour_share ** (2 / 3))


def _cells(mosaic: np.ndarray, power: int) -> np.ndarray:
    """The mean of that power in each tile's nine cells, for a mosaic that a 3x3 filter has made two pixels smaller."""
    bands = np.lib.stride_tricks.sliding_window_view(mosaic, _TILE - 2, axis=0)[::_TILE].swapaxes(1, 2)
    cells = bands.reshape(len(bands), -1, _CELL, mosaic.shape[1])
    rows = np.einsum(",".join(["bcyx"] * power) + "->bcx", *[cells] * power, dtype=float)
    columns = np.lib.stride_tricks.sliding_window_view(rows, _TILE - 2, axis=2)[:, :, ::_TILE]
    return columns.reshape(-1, _CELL) @ np.ones(_CELL) / _CELL**2


def _damage(planes: list[_Plane], jpeg_step: float) -> Damage:
    squares = np.array([_cells(_fineness(values), 2) / (_FINENESS_GAIN * unit) ** 2 for values, unit in planes])
    (luma, unit), flat = planes[0], squares[0] < 1e-6
    # Noise has no flat parts, but a noisy picture may have a border or a burnt-out sky.
    if flat.mean() > 0.4:
        return Damage(jpeg_step=jpeg_step)
    brightness = _cells(luma[1:-1, 1:-1], 1) / unit
    headroom = np.minimum(brightness, 255 - brightness)
    sizes = np.sqrt(np.vstack([squares, _cells(_coarseness(luma), 2) / (_COARSENESS_GAIN * unit) ** 2]))
    # Near black and white, up to half the noise is cut off, which leaves a third of its variance.
    sizes *= np.clip(1.2 * sizes.max(axis=0) / (headroom + 1e-9), 1, 1.7)
    *fine, coarse = sizes[:, ~(flat & (headroom < 6))]
    # In white noise, a tenth of the cells measure under 0.76 of its size, and so on.
    in_luma, *in_colours = (_quantile(plane, 0.1) / 0.76 for plane in fine)
    quiet, usual = _quantile(coarse, 0.1) / 0.78, _quantile(coarse, 0.35) / 0.93
    detail = _Detail(in_luma, quiet, min(in_colours, default=0), usual, is_grey=not squares[1:].any())
    return Damage(detail.noise(jpeg_step), jpeg_step, float(np.sqrt(np.mean(coarse**2))))


def flat_noise(pixels: np.ndarray, jpeg_step: float) -> float:
    """What `measure` would find in a flat [H, W, C] picture in 0..255, judged by a few tiles from its corner."""
    return _damage(_noise_planes(pixels[:_TILE].take(range(3 * _TILE), axis=1, mode="wrap")), jpeg_step).noise


@cache
def _combs() -> tuple[np.ndarray, np.ndarray]:
    """For each step and each size of coefficient: whether it is clear of zero, and how near a multiple of the step."""
    sizes, steps = np.arange(256 * _BINS_A_LEVEL) / _BINS_A_LEVEL, np.arange(2, _MOST_STEP + 1)[:, None]
    counted = sizes > np.maximum(steps / 4, 1)
    return counted.astype(np.float32), (counted * np.cos(2 * np.pi * sizes / steps)).astype(np.float32)


@cache
def _waves() -> np.ndarray:
    """For each offset of the grid: three cosines in each of a tile's two blocks, as [offset, 6, _TILE]."""
    waves = np.cos(np.outer(np.arange(3), np.arange(_BLOCK) + 0.5) * np.pi / _BLOCK)
    pair = np.kron(np.eye(2), waves / np.linalg.norm(waves, axis=1, keepdims=True))
    return np.array([np.pad(pair, ((0, 0), (offset, _BLOCK - 1 - offset))) for offset in range(_BLOCK)])


def _transformed(mosaic: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each band of tiles as its blocks' `_waves`, which start at its offset. The result is transposed."""
    return (_waves()[offsets] @ mosaic.reshape(len(offsets), _TILE, -1)).reshape(-1, mosaic.shape[1]).T


def _step(coefficients: np.ndarray) -> float:
    """The step that blocks' coefficients, laid out as a mosaic of 3x3, are multiples of. Else 0."""
    chosen = np.array([coefficients[i::3, j::3].ravel() for i, j in _FREQUENCIES])
    sizes = np.rint(np.abs(chosen) * _BINS_A_LEVEL + 1e-6).astype(int)
    counted, comb = _combs()
    # A drawing repeats a few sizes many times, which is no evidence. So each size counts as the root of its number.
    weights = np.sqrt([np.bincount(row, minlength=comb.shape[1])[: comb.shape[1]] for row in sizes], dtype=np.float32)
    agreement = weights @ comb.T
    likeness = agreement / (weights @ counted.T + 1e-9)
    evidence = agreement / np.sqrt(weights**2 @ counted.T + 1)
    found = (likeness > 0.2) & (evidence > 2.2)
    # Multiples of a step are multiples of its divisors too, so the largest that fits about as well is the one.
    found &= likeness > 0.7 * np.where(found, likeness, 0).max(axis=1, keepdims=True)
    steps = [2 + np.flatnonzero(row)[-1] for row in found if row.any()]
    return _quantile(steps, 0.5) if len(steps) >= 3 else 0


def _phases(jumps: np.ndarray, starts: np.ndarray, size: int) -> set[int]:
    """Where the grid may start along an axis: at either edge, or where the mosaic's `jumps` along it are largest."""
    within = np.arange(_TILE - 3)
    places = ((starts[:, None] + 2 + within) % _BLOCK).ravel()
    inside = jumps[(_TILE * np.arange(len(starts))[:, None] + within).ravel()]
    return {0, size % _BLOCK, int((np.bincount(places, inside) / np.bincount(places)).argmax())}


def _jumps(luma: _Plane, axis: int) -> np.ndarray:
    jumps = np.diff(luma.values, 3, axis)
    return np.minimum(np.abs(jumps, out=jumps), round(8 * luma.unit), out=jumps).sum(1 - axis)


def _jpeg_step(luma: _Plane, height: int, width: int) -> float:
    tops, lefts = _starts(height), _starts(width)
    down, across = _phases(_jumps(luma, 0), tops, height), _phases(_jumps(luma, 1), lefts, width)
    levels = luma.values / luma.unit
    halfway = (_transformed(levels, (y - tops) % _BLOCK) for y in down)
    return max(_step(_transformed(half, (x - lefts) % _BLOCK)) for half in halfway for x in across)


def measure(picture: Raster, stated_step: float = 0) -> Damage:
    """The damage in a grey or RGB picture of 8 or 16 bits, which is read once from top to bottom.

    Args:
        stated_step: That of the picture's file, if it is lossy. An earlier, coarser JPEG may still be found.
    """
    if min(picture.height, picture.width) < _TILE:
        return Damage(jpeg_step=stated_step)
    columns = (_starts(picture.width)[:, None] + np.arange(_TILE)).ravel()
    bands = (picture.read(top, top + _TILE) for top in _starts(picture.height).tolist())
    mosaic = np.concatenate([band.take(columns, axis=1) for band in bands])
    # Dots of black and white are a way of drawing, however like noise.
    if np.all((mosaic == mosaic.min()) | (mosaic == mosaic.max())):
        return Damage(jpeg_step=stated_step)
    planes = _noise_planes(mosaic, np.iinfo(picture.dtype).max / 255)
    step = max(stated_step, _jpeg_step(planes[0], picture.height, picture.width))
    return _damage(planes, step)
