"""Which scans belong together, and the aligned tiles that are learnt from."""

import itertools
from dataclasses import dataclass

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging.resize import inset
from keras_symsr.scanner.alignment import Alignment, align, overlap
from keras_symsr.scanner.filters import blurred, reduced, warped
from keras_symsr.scanner.scans import Scan

# In the low scan's pixels: what a tile predicts, and what it has around that to look at.
TILE, CONTEXT = 32, 12
_SPAN = TILE + 2 * CONTEXT
_MOST_TILES = 1200


@dataclass(frozen=True)
class Tiles:
    """[N, 56, 56] of a low scan, and [N, 112, 112] of a high one on the same grid at the same exposure."""

    lows: np.ndarray
    highs: np.ndarray

    def __len__(self) -> int:
        return len(self.lows)

    def __getitem__(self, which: np.ndarray | slice) -> Tiles:
        return Tiles(self.lows[which], self.highs[which])

    @property
    def truths(self) -> np.ndarray:
        return self.highs[:, 2 * CONTEXT : -2 * CONTEXT, 2 * CONTEXT : -2 * CONTEXT]

    def inputs(self, halo: int) -> np.ndarray:
        """What a network with this halo needs in order to predict `truths`: [N, H, W, 1]."""
        return self.lows[:, CONTEXT - halo : _SPAN - CONTEXT + halo, CONTEXT - halo : _SPAN - CONTEXT + halo, None]


@dataclass(frozen=True)
class Pair:
    low: Scan
    high: Scan
    alignment: Alignment
    training: Tiles
    held_out: Tiles

    @property
    def label(self) -> str:
        return f"{self.low.dpi:.0f} to {self.high.dpi:.0f} dpi"


def _corners(low: np.ndarray, shared: tuple[slice, slice], rng: np.random.Generator) -> np.ndarray:
    """Tiles of the shared area in random order, those with more on them tending to come first."""
    corners = np.array(list(itertools.product(*(range(axis.start, axis.stop - _SPAN + 1, TILE) for axis in shared))))
    if not len(corners):
        return corners.reshape(0, 2)
    contrast = np.array([inset(low[y : y + _SPAN, x : x + _SPAN], CONTEXT).std() for y, x in corners]) + 0.003
    return corners[rng.choice(len(corners), min(len(corners), _MOST_TILES), replace=False, p=contrast / contrast.sum())]


def _agreeing(tiles: Tiles) -> np.ndarray:
    """False for tiles where the passes differ by more than blur: a speck of dust, a curled corner, a margin."""
    ratios = []
    for low, high in zip(tiles.lows, tiles.highs, strict=True):
        low, high = (blurred(plane, 2) for plane in (low, reduced(high)))
        ratios.append((low - high).std() / (min(low.std(), high.std()) + 0.02))
    return np.array(ratios) <= max(0.15, 3 * np.median(ratios)) if ratios else np.zeros(0, bool)


def _pair(low: Scan, high: Scan, rng: np.random.Generator) -> Pair | None:
    low_plane, high_plane = low.plane(), high.plane()
    alignment = align(low_plane, high_plane)
    if alignment is None:
        return None
    corners = _corners(low_plane, overlap(alignment.matrix, low.shape, (high.shape[0] // 2, high.shape[1] // 2)), rng)
    lows = np.zeros((len(corners), _SPAN, _SPAN), np.float32)
    highs = np.zeros((len(corners), 2 * _SPAN, 2 * _SPAN), np.float32)
    for n, (y, x) in enumerate(corners):
        # The input is never resampled, since its blur is to be learnt. The target is, once, by a quintic spline.
        lows[n] = low_plane[y : y + _SPAN, x : x + _SPAN]
        highs[n] = warped(
            high_plane, alignment.fine_matrix @ [[1, 0, 2 * x], [0, 1, 2 * y], [0, 0, 1]], highs.shape[1:], order=5
        )
    tiles = Tiles(lows, (highs * alignment.gain + alignment.offset).clip(0, 1))
    # Five cells of a 5x5 grid over the page, so that the same parts are held out at every resolution.
    rows, columns = (5 * (corners + _SPAN // 2) // low.shape).T
    held, usable = (rows + 2 * columns) % 5 == 1, _agreeing(tiles)
    return Pair(low, high, alignment, tiles[usable & ~held], tiles[usable & held])


def _is_double(low: Scan, high: Scan) -> bool:
    return abs(high.dpi / low.dpi - 2) < 0.06


def find_pairs(scans: list[Scan], seed: int = 0) -> list[Pair]:
    """Every two scans of one page at resolutions a factor of two apart, coarsest first. Each scan must be in one."""
    partners = {
        scan: [other for other in scans if _is_double(scan, other) or _is_double(other, scan)] for scan in scans
    }
    for scan in scans:
        if not partners[scan]:
            raise InputError(f"{scan.name}: no scan has half or twice its {scan.dpi:g} dpi")
    rng = np.random.default_rng(seed)
    pairs = [
        pair
        for low, high in itertools.product(scans, scans)
        if _is_double(low, high) and (pair := _pair(low, high, rng))
    ]
    paired = {scan for pair in pairs for scan in (pair.low, pair.high)}
    # An odd page in the middle of a ladder strands a neighbour too; it is the one with more failed partners.
    for scan in sorted((scan for scan in scans if scan not in paired), key=lambda scan: -len(partners[scan])):
        others = " or ".join(other.name for other in partners[scan])
        raise InputError(f"{scan.name} does not line up with {others}: it is a different page, or its dpi is wrong")
    if not sum(len(pair.training) for pair in pairs) or not sum(len(pair.held_out) for pair in pairs):
        raise InputError(f"{scans[-1].name}: the scans have too little area in common to learn from and test on")
    return [pair for pair in pairs if len(pair.training)]
