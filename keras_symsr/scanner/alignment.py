"""Lines up a scan with one at twice its resolution: a template search, refined by OpenCV's ECC."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

_COARSE_SIDE, _FINEST_PIXELS = 300, 2_500_000
_ANGLES = np.arange(-3, 3.1, 0.75)
_ECC_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-6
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


def halved(plane: np.ndarray) -> np.ndarray:
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    return cv2.resize(plane[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _rescaled(matrix: np.ndarray, factor: float) -> np.ndarray:
    """The same map between images `factor` times the size, whose pixel centres are not multiples of the old."""
    zoom = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
    return zoom @ matrix @ np.linalg.inv(zoom)


def _moved(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def warped(
    plane: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...], interpolation: int = cv2.INTER_LANCZOS4
) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix[:2], (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _band(plane: np.ndarray, fine: float = 1, coarse: float = 4) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), fine) - cv2.GaussianBlur(plane, (0, 0), coarse)


def _coarse_match(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Finds the middle of the smaller scan, at several angles, in the other."""
    if low.size > 1.2 * high.size:
        return np.linalg.inv(_coarse_match(high, low))
    height, width = (max(16, min(a, b) * 6 // 10) for a, b in zip(low.shape, high.shape, strict=True))
    corner = _moved((low.shape[1] - width) / 2, (low.shape[0] - height) / 2)
    padding = min(height, width) // 3
    searched, low = np.pad(_band(high, 1, 8), padding), _band(low, 1, 8)
    # Padding is flat, and a normalised score over a flat window would be noise.
    searched += np.random.default_rng(0).normal(0, 0.05 * searched.std() + 1e-6, searched.shape).astype(np.float32)
    best = -2.0, np.eye(3)
    for angle in sorted(_ANGLES, key=abs):
        cut = corner @ np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1), [0, 0, 1]])
        scores = cv2.matchTemplate(searched, warped(low, cut, (height, width), cv2.INTER_CUBIC), cv2.TM_CCOEFF_NORMED)
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        if score > best[0]:
            best = score, _moved(x - padding, y - padding) @ np.linalg.inv(cut)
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
    rows, columns = overlap(matrix, low.shape, high.shape)
    start = (matrix @ _moved(columns.start, rows.start))[:2].astype(np.float32)
    # Without the low frequencies, uneven lighting cannot pull on the fit.
    template, image = _band(low, 1, 8)[rows, columns], _band(high, 1, 8)
    _, found = cv2.findTransformECC(template, image, start, cv2.MOTION_AFFINE, _ECC_STOP, None, 1)  # type: ignore[call-overload]
    return np.vstack([found, [0, 0, 1]]) @ _moved(-columns.start, -rows.start)


def _exposure(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Fitted with second derivatives beside the gain, so that the difference in blur is not taken for contrast."""
    clipped = ((np.maximum(low, high) > 0.995) | (np.minimum(low, high) < 0.005)).astype(np.float32)
    low, high, clipped = (cv2.GaussianBlur(plane, (0, 0), 3) for plane in (low, high, clipped))
    terms = [high, np.ones_like(high), *(cv2.Sobel(high, -1, dx, dy, ksize=1) for dx, dy in ((2, 0), (0, 2)))]
    usable = clipped[::2, ::2] <= max(0.05, np.percentile(clipped[::2, ::2], 20))
    design = np.stack([term[::2, ::2][usable] for term in terms], axis=1).astype(np.float64)
    gain, offset, *_ = np.linalg.lstsq(design, low[::2, ::2][usable])[0]
    return float(gain), float(offset)


def align(low: np.ndarray, high: np.ndarray) -> Alignment | None:
    """None if the two do not show the same page, at resolutions a factor of two apart."""
    levels = [(low, halved(high))]
    while max(levels[-1][0].shape) > _COARSE_SIDE and min(*levels[-1][0].shape, *levels[-1][1].shape) >= 96:
        levels.append((halved(levels[-1][0]), halved(levels[-1][1])))
    matrix = _rescaled(_coarse_match(*levels[-1]), 0.5)
    try:
        for level_low, level_high in reversed(levels):
            matrix = _rescaled(matrix, 2)
            # Six numbers are settled long before the finest level of a large scan.
            if level_low.size <= _FINEST_PIXELS or level_low is levels[-1][0]:
                matrix = _refined(level_low, level_high, matrix)
    except (cv2.error, np.linalg.LinAlgError):
        return None
    shared = overlap(matrix, low.shape, levels[0][1].shape)
    low, reduced = low[shared], warped(levels[0][1], matrix, low.shape)[shared]
    if min(low.shape) < 16 or np.abs(np.linalg.svd(matrix[:2, :2])[1] - 1).max() > 0.05:
        return None
    likeness = float(np.corrcoef(_band(low)[::2, ::2].ravel(), _band(reduced)[::2, ::2].ravel())[0, 1])
    return Alignment(matrix, likeness, *_exposure(low, reduced)) if likeness >= LEAST_LIKENESS else None
