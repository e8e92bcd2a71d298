"""Lines up a scan with one at twice its resolution: a template search, refined by least squares."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from keras_symsr.scanner.filters import blurred, moved, reduced, turned, warped

_COARSE_SIDE, _FINEST_PIXELS = 300, 1_200_000
_ANGLES = np.arange(-3, 3.1, 0.75)
# The refinement ends when no pixel moves by more than this, or after so many steps.
_SETTLED_PIXELS, _MOST_STEPS = 0.003, 30
# Of the mid frequencies, once aligned.
LEAST_LIKENESS = 0.75


@dataclass(frozen=True)
class Alignment:
    # From the low scan's (x, y, 1) to the high scan's, halved.
    matrix: np.ndarray
    likeness: float
    # low = gain * high + offset
    gain: float
    offset: float

    @property
    def skew_degrees(self) -> float:
        return math.degrees(math.atan2(self.matrix[1, 0] - self.matrix[0, 1], self.matrix[0, 0] + self.matrix[1, 1]))

    @property
    def shift(self) -> tuple[float, float]:
        """Of the top left corner, in the low scan's pixels."""
        return float(self.matrix[0, 2]), float(self.matrix[1, 2])

    @property
    def fine_matrix(self) -> np.ndarray:
        """From the low scan's grid of sub-pixels to the high scan's pixels."""
        return _rescaled(self.matrix, 2)


def _rescaled(matrix: np.ndarray, factor: float) -> np.ndarray:
    """The same map between images `factor` times the size, whose pixel centres are not multiples of the old."""
    zoom = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
    return zoom @ matrix @ np.linalg.inv(zoom)


def _band(plane: np.ndarray, fine: float = 1, coarse: float = 4) -> np.ndarray:
    return blurred(plane, fine) - blurred(plane, coarse)


def _coarse_match(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Finds the middle of the smaller scan, at several angles, in the other."""
    if low.size > 1.2 * high.size:
        return np.linalg.inv(_coarse_match(high, low))
    height, width = (max(16, min(a, b) * 6 // 10) for a, b in zip(low.shape, high.shape, strict=True))
    corner = moved((low.shape[1] - width) / 2, (low.shape[0] - height) / 2)
    padding = min(height, width) // 3
    searched, low = np.pad(_band(high, 1, 8), padding), _band(low, 1, 8)
    energies = signal.fftconvolve(np.square(searched, dtype=float), np.ones((height, width)), "valid")
    # Padding is flat, and a normalised score over a flat window would be noise.
    sizes = np.sqrt(energies + 0.01 * energies.mean() + 1e-12)
    best = -np.inf, np.eye(3)
    for angle in sorted(_ANGLES, key=abs):
        cut = corner @ turned(angle, width / 2, height / 2)
        template = warped(low, cut, (height, width))
        scores = signal.correlate(searched, template, "valid", "fft") / (sizes * (np.linalg.norm(template) + 1e-12))
        if scores.max() > best[0]:
            y, x = np.unravel_index(scores.argmax(), scores.shape)
            best = scores.max(), moved(int(x) - padding, int(y) - padding) @ np.linalg.inv(cut)
    return best[1]


def overlap(matrix: np.ndarray, low_shape: tuple[int, ...], high_shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of the low scan that both scans cover, less a margin of 2% for the paper's edge."""
    height, width = high_shape
    xs, ys, _ = np.linalg.inv(matrix) @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    spans = (
        (max(ys[:2].max(), 0), min(ys[2:].min(), low_shape[0])),
        (max(xs[::2].max(), 0), min(xs[1::2].min(), low_shape[1])),
    )
    rows, columns = (slice(math.ceil(a + 0.02 * (b - a)), max(0, int(b - 0.02 * (b - a)))) for a, b in spans)
    return rows, columns


def _refined(low: np.ndarray, high: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Lucas and Kanade's steps: the warped scan is fitted as the other, with a gain and a small affine motion."""
    rows, columns = overlap(matrix, low.shape, high.shape)
    # Without the low frequencies, uneven lighting cannot pull on the fit.
    template, image = _band(low, 1, 8)[rows, columns], _band(high, 1, 8)
    if min(template.shape) < 16:
        raise np.linalg.LinAlgError("the scans hardly overlap")
    (y, x), (down, across) = np.indices(template.shape) / max(template.shape), np.gradient(template)
    design = np.array([across * x, across * y, across, down * x, down * y, down, template]).reshape(7, -1)
    matrix, normal = matrix @ moved(columns.start, rows.start), design @ design.T
    for _ in range(_MOST_STEPS):
        *motion, gain = np.linalg.solve(normal, design @ warped(image, matrix, template.shape, order=1).ravel())
        if not gain > 0:
            raise np.linalg.LinAlgError("the scans are not alike")
        step = np.reshape([*motion, 0, 0, 0], (3, 3)) / gain
        matrix = matrix @ np.linalg.inv(np.eye(3) + step / [max(template.shape), max(template.shape), 1])
        if np.abs(step).sum(axis=1).max() < _SETTLED_PIXELS:
            break
    return matrix @ moved(-columns.start, -rows.start)


def _exposure(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Fitted with second derivatives beside the gain, so that the difference in blur is not taken for contrast."""
    clipped = ((np.maximum(low, high) > 0.995) | (np.minimum(low, high) < 0.005)).astype(np.float32)
    low, high, clipped = (blurred(plane, 3) for plane in (low, high, clipped))
    terms = [high, np.ones_like(high), *(ndimage.correlate1d(high, [1, -2, 1], axis) for axis in (0, 1))]
    usable = clipped[::2, ::2] <= max(0.05, np.percentile(clipped[::2, ::2], 20))
    design = np.stack([term[::2, ::2][usable] for term in terms], axis=1).astype(np.float64)
    gain, offset, *_ = np.linalg.lstsq(design, low[::2, ::2][usable])[0]
    return float(gain), float(offset)


def align(low: np.ndarray, high: np.ndarray) -> Alignment | None:
    """None if the two do not show the same page, at resolutions a factor of two apart."""
    levels = [(low, reduced(high))]
    while max(levels[-1][0].shape) > _COARSE_SIDE and min(*levels[-1][0].shape, *levels[-1][1].shape) >= 96:
        levels.append((reduced(levels[-1][0]), reduced(levels[-1][1])))
    matrix = _rescaled(_coarse_match(*levels[-1]), 0.5)
    try:
        for level_low, level_high in reversed(levels):
            matrix = _rescaled(matrix, 2)
            # Six numbers are settled long before the finest level of a large scan.
            if level_low.size <= _FINEST_PIXELS or level_low is levels[-1][0]:
                matrix = _refined(level_low, level_high, matrix)
    except np.linalg.LinAlgError:
        return None
    shared = overlap(matrix, low.shape, levels[0][1].shape)
    low, placed = low[shared], warped(levels[0][1], matrix, low.shape)[shared]
    if min(low.shape) < 16 or np.abs(np.linalg.svd(matrix[:2, :2])[1] - 1).max() > 0.05:
        return None
    likeness = float(np.corrcoef(_band(low)[::2, ::2].ravel(), _band(placed)[::2, ::2].ravel())[0, 1])
    return Alignment(matrix, likeness, *_exposure(low, placed)) if likeness >= LEAST_LIKENESS else None
