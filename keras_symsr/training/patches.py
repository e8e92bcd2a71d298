"""Training patches, cut from pairs of planes held in memory."""

from collections.abc import Iterable, Sequence

import numpy as np

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import bicubic, inset, to_unit

# Candidate patches lie this many input pixels apart; each draw is then moved at random within that step.
_STRIDE = 4
# An image that bicubic already gets right to within a grey level has little to teach.
_IMAGE_ERROR_FLOOR = 1e-5


def _patch_means(plane: np.ndarray, size: int) -> np.ndarray:
    sums = np.pad(plane.cumsum(0, dtype=np.float64).cumsum(1), ((1, 0), (1, 0)))
    boxes = sums[size:, size:] - sums[:-size, size:] - sums[size:, :-size] + sums[:-size, :-size]
    return np.maximum(boxes[::_STRIDE, ::_STRIDE] / size**2, 0)


class PatchSampler:
    """Draws patches of (input with its halo, what the network should output).

    A patch is drawn in proportion to its RMS error over its image's mean squared error, both under
    bicubic. Flat patches then cost no time, and soft images count as much as sharp ones, as they do in PSNR.

    Args:
        pairs: Low and high planes, [H, W] and [H * scale, W * scale].
        transforms: The flips and rotations to draw from.
        residual: Whether the target is what bicubic misses, or the high plane itself.
        context: Input pixels on each side of a pair that the network may see but is not asked to predict.
        error_floor: Images with less error than this are drawn no more often for it.
    """

    def __init__(
        self,
        pairs: Iterable[tuple[np.ndarray, np.ndarray]],
        size: int,
        scale: int,
        halo: int,
        transforms: Sequence[d4.Element] = d4.ELEMENTS,
        residual: bool = True,
        context: int = 0,
        error_floor: float = _IMAGE_ERROR_FLOOR,
    ) -> None:
        self.size, self.scale, self.halo, self.transforms = size, scale, halo, transforms
        self._inputs, self._targets, shares = [], [], []
        for low, high in pairs:
            low, high = to_unit(low), to_unit(high)
            missed, high = (inset(plane, context * scale) for plane in (high - bicubic(low, *high.shape), high))
            error = sum(np.square(missed[i::scale, j::scale]) for i, j in np.ndindex(scale, scale)) / scale**2
            patch_errors = _patch_means(np.asarray(error), size) + 1e-9
            shares.append(np.sqrt(patch_errors) / (patch_errors.mean() + error_floor) / patch_errors.size)
            self._inputs.append(inset(np.pad(low, halo, "symmetric"), context))
            self._targets.append((missed if residual else high).astype(np.float16))
        self._columns = [share.shape[1] for share in shares]
        self._starts = np.cumsum([0] + [share.size for share in shares])
        self._cumulative = np.concatenate([share.ravel() for share in shares]).cumsum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        span, fine = self.size + 2 * self.halo, self.size * self.scale
        inputs = np.empty((count, span, span, 1), np.float32)
        targets = np.empty((count, fine, fine, 1), np.float32)
        picks = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        images = np.searchsorted(self._starts, picks, side="right") - 1
        nudges, turns = rng.integers(_STRIDE, size=(count, 2)), rng.integers(len(self.transforms), size=count)
        for n, image in enumerate(images):
            plane, element = self._inputs[image], self.transforms[turns[n]]
            row, column = divmod(picks[n] - self._starts[image], self._columns[image])
            y = min(row * _STRIDE + nudges[n, 0], plane.shape[0] - span)
            x = min(column * _STRIDE + nudges[n, 1], plane.shape[1] - span)
            inputs[n, ..., 0] = element.apply(plane[y : y + span, x : x + span])
            targets[n, ..., 0] = element.apply(self._targets[image][y * self.scale :, x * self.scale :][:fine, :fine])
        return inputs, targets
