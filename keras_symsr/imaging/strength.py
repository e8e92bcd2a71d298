"""How much a picture needs cleaning, in 255ths of white: its noise, and the coarseness of a JPEG that it has been.

Both are measured on a sample of tiles that every flip and rotation maps to itself, so the answer is the same whichever
way up the picture is, and costs the same for any size.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from keras_symsr.imaging.raster import Raster

# Two JPEG blocks fit across a tile wherever their grid lies.
_BLOCK, _TILE, _MOST_TILES_A_SIDE = 8, 23, 16
_CELL = 7
# The lowest frequencies of a block, which even a coarse JPEG keeps. Transposing maps the set to itself.
_FREQUENCIES = (0, 1), (1, 0), (1, 1), (0, 2), (2, 0)
_MOST_STEP, _BINS_A_LEVEL = 100, 4
# Rounding and a clean photograph's finest texture measure about this much.
_HARMLESS_NOISE = 1.0
_MOST_NOISE = 30
# Less than this is nearly always texture. The finest JPEG has 1.2.
_LEAST_STRENGTH = 1.2
# Codecs that smooth their blocks leave no grid to measure. Their files count as a JPEG of this step.
SMOOTHED_STEP = 5.0
_LUMA = np.array([299, 587, 114], np.float64) / 1000


class Damage(NamedTuple):
    noise: float = 0
    # JPEG's mean quantiser step at the lowest frequencies: 12 at quality 50, and 2 at 90.
    jpeg_step: float = 0

    @property
    def strength(self) -> float:
        noise = max(0, min(self.noise, _MOST_NOISE) ** 2 - _HARMLESS_NOISE**2)
        strength = round(float(np.sqrt(noise + (1.2 * self.jpeg_step**0.7) ** 2)), 1)
        return strength if strength >= _LEAST_STRENGTH else 0


def smoothed_damage(bits_per_pixel: float) -> Damage:
    """For a file of WebP, AVIF, HEIC or video. One that spends many bits has lost little."""
    return Damage(jpeg_step=float(np.interp(bits_per_pixel, (1, 3), (SMOOTHED_STEP, 1.5))))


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


def _fineness(planes: np.ndarray) -> np.ndarray:
    """For [..., H, W]: the finest diagonal detail, scaled so that white noise keeps its size."""
    rows = planes[..., :-2, :] + planes[..., 2:, :] - 2 * planes[..., 1:-1, :]
    return (rows[..., :-2] + rows[..., 2:] - 2 * rows[..., 1:-1]) / 6


def _noise_planes(pixels: np.ndarray) -> list[np.ndarray]:
    """Luma, and two differences of colours. Those hold little of a picture, and as much noise as each colour has."""
    if pixels.shape[-1] == 1:
        return [pixels[..., 0]]
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return [pixels @ _LUMA, (red - blue) / 2**0.5, (red + blue - 2 * green) / 6**0.5]


def flat_noise(pixels: np.ndarray) -> float:
    """What `measure` would find in a picture whose quiet parts are like this flat [H, W, C] one, in 0..255."""
    luma, *colours = (np.sqrt(np.mean(_fineness(plane) ** 2)) for plane in _noise_planes(pixels.astype(float)))
    return float(max(luma, min(colours, default=0)))


def _cells(planes: np.ndarray) -> np.ndarray:
    """The means of the 7x7 cells of [N, 21, 21]."""
    pool = np.eye(planes.shape[1] // _CELL).repeat(_CELL, axis=1) / _CELL
    return (pool @ planes @ pool.T).ravel()


def _noise(tiles: np.ndarray) -> float:
    planes = _noise_planes(tiles)
    squares = np.array([_cells(_fineness(plane) ** 2) for plane in planes])
    luma, flat = planes[0], squares[0] < 1e-6
    # Noise has no flat parts, but a noisy picture may have a border or a burnt-out sky.
    if flat.mean() > 0.4:
        return 0
    brightness = _cells(luma[:, 1:-1, 1:-1])
    clipped = (brightness < 6) | (brightness > 249)
    usable = ~(flat & clipped)
    # At black and at white, half the noise is cut off, which leaves a third of its variance.
    squares = np.where(clipped, 2.9 * squares, squares)[:, usable]
    # In white noise, a tenth of the cells measure under 0.76 of its size.
    in_luma, *in_colours = np.sqrt([_quantile(plane, 0.1) for plane in squares]) / 0.76
    # White noise is no stronger at half the frequency. A texture that leaves no quiet part is.
    coarse = _cells((luma[:, :-2, :-2] + luma[:, 2:, 2:] - luma[:, :-2, 2:] - luma[:, 2:, :-2]) ** 2 / 4)
    coarse = np.where(clipped, 2.9 * coarse, coarse)[usable]
    ratio = np.sqrt(_quantile(coarse, 0.1)) / 0.78 / (in_luma + 1e-9)
    return float(max(in_luma * np.interp(ratio, (1.25, 1.8), (1, 0.3)), min(in_colours, default=0)))


@cache
def _combs() -> tuple[np.ndarray, np.ndarray]:
    """For each step and each size of coefficient: whether it is clear of zero, and how near a multiple of the step."""
    sizes, steps = np.arange(256 * _BINS_A_LEVEL) / _BINS_A_LEVEL, np.arange(2, _MOST_STEP + 1)[:, None]
    counted = sizes > np.maximum(steps / 4, 1)
    return counted.astype(np.float32), (counted * np.cos(2 * np.pi * sizes / steps)).astype(np.float32)


def _step_on_grid(luma: np.ndarray, down: np.ndarray, across: np.ndarray) -> float:
    """The step that the coefficients are multiples of, if each tile's blocks start at these offsets. Else 0."""
    windows = np.lib.stride_tricks.sliding_window_view(luma, (2 * _BLOCK,) * 2, axis=(1, 2))
    blocks = windows[np.arange(len(luma)), down, across].reshape(-1, 2, _BLOCK, 2, _BLOCK).swapaxes(2, 3)
    waves = np.cos(np.outer(np.arange(3), np.arange(_BLOCK) + 0.5) * np.pi / _BLOCK)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    basis = np.array([np.outer(waves[i], waves[j]).ravel() for i, j in _FREQUENCIES])
    sizes = np.rint(np.abs(basis @ blocks.reshape(-1, _BLOCK**2).T) * _BINS_A_LEVEL + 1e-6).astype(int)
    counted, comb = _combs()
    # A drawing repeats a few sizes many times, which is no evidence. So each size counts as the root of its number.
    weights = np.sqrt([np.bincount(row, minlength=comb.shape[1])[: comb.shape[1]] for row in sizes], dtype=np.float32)
    likeness = weights @ comb.T / (weights @ counted.T + 1e-9)
    evidence = weights @ comb.T / np.sqrt(weights**2 @ counted.T + 1)
    found = (likeness > 0.2) & (evidence > 2.2)
    # Multiples of a step are multiples of its divisors too, so the largest that fits about as well is the one.
    found &= likeness > 0.7 * np.where(found, likeness, 0).max(axis=1, keepdims=True)
    steps = [2 + np.flatnonzero(row)[-1] for row in found if row.any()]
    return _quantile(steps, 0.5) if len(steps) >= 3 else 0


def _phases(luma: np.ndarray, starts: np.ndarray, size: int) -> set[int]:
    """Where the grid may start along the tiles' first axis: at either edge, or where the picture jumps most."""
    jumps = np.minimum(np.abs(np.diff(luma, 3, axis=1)), 8).sum(axis=2)
    places = ((starts[:, None] + 2 + np.arange(jumps.shape[1])) % _BLOCK).ravel()
    means = np.bincount(places, jumps.ravel()) / np.bincount(places)
    return {0, size % _BLOCK, int(means.argmax())}


def measure(picture: Raster) -> Damage:
    """The damage in a grey or RGB picture of unsigned integers, which is read once from top to bottom."""
    if min(picture.height, picture.width) < _TILE:
        return Damage()
    tops, lefts = _starts(picture.height), _starts(picture.width)
    columns = (lefts[:, None] + np.arange(_TILE)).ravel()
    bands = np.array([picture.read(top, top + _TILE).take(columns, axis=1) for top in tops.tolist()])
    samples = (
        bands.reshape(len(tops), _TILE, len(lefts), _TILE, -1)
        .swapaxes(1, 2)
        .reshape(-1, _TILE, _TILE, picture.channels)
    )
    # Dots of black and white are a way of drawing, however like noise.
    if np.all((samples == samples.min()) | (samples == samples.max())):
        return Damage()
    tiles = samples * (255 / np.iinfo(picture.dtype).max)
    luma, tops, lefts = _noise_planes(tiles)[0], tops.repeat(len(lefts)), np.tile(lefts, len(tops))
    step = max(
        _step_on_grid(luma, (y - tops) % _BLOCK, (x - lefts) % _BLOCK)
        for y in _phases(luma, tops, picture.height)
        for x in _phases(luma.swapaxes(1, 2), lefts, picture.width)
    )
    return Damage(_noise(tiles), step)
