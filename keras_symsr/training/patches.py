"""Training patches, cut from pictures held in memory."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from keras_symsr.data.degradations import Degradation, reduced
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import BICUBIC_RADIUS, from_unit, inset, mirror_indices, to_unit
from keras_symsr.imaging.strength import Damage
from keras_symsr.runtime.engine import bicubic_engine
from keras_symsr.runtime.network import Contract
from keras_symsr.training.examples import Example, Page

# Candidate patches lie this many input pixels apart; each draw is then moved at random within that step.
_STRIDE = 4
# An image that bicubic already gets right to within a grey level has little to teach.
_IMAGE_ERROR_FLOOR = 1e-5
# About what noise and JPEG add to every patch's squared error, flat ones too.
_DAMAGE_ERROR = 5e-5


class Patches(NamedTuple):
    """[N, H, W, planes] with the halo, what the network should give for them, and their noise levels: [N, 1, 1, 1]."""

    inputs: np.ndarray
    targets: np.ndarray
    levels: np.ndarray


def _patch_means(plane: np.ndarray, size: int) -> np.ndarray:
    sums = np.pad(plane.cumsum(0, dtype=np.float64).cumsum(1), ((1, 0), (1, 0)))
    boxes = sums[size:, size:] - sums[:-size, size:] - sums[size:, :-size] + sums[:-size, :-size]
    return np.maximum(boxes[::_STRIDE, ::_STRIDE] / size**2, 0)


def _bicubic_error(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The mean squared error in each input pixel."""
    scale = len(high) // len(low)
    missed = to_unit(high) - bicubic_engine(scale).enlarge(to_unit(low))
    blocks = missed.reshape(len(low), scale, low.shape[1], -1)
    return np.einsum("yixj,yixj->yx", blocks, blocks) / (scale * blocks.shape[3])


def _window(picture: np.ndarray, y: int, x: int, side: int) -> np.ndarray:
    if 0 <= y <= len(picture) - side and 0 <= x <= picture.shape[1] - side:
        return picture[y : y + side, x : x + side]
    rows, columns = (
        mirror_indices(np.arange(n, n + side), size) for n, size in zip((y, x), picture.shape, strict=False)
    )
    return picture.take(rows, axis=0).take(columns, axis=1)


def _as_estimated(damage: Damage, rng: np.random.Generator) -> float:
    """The strength, with the mistakes of measuring it: texture taken for noise, and a JPEG that hides its grid."""
    noise = np.hypot(damage.noise * rng.lognormal(0, 0.12), rng.exponential(1.5) if rng.random() < 0.2 else 0)
    return Damage(noise, damage.jpeg_step * rng.lognormal(0, 0.12) if rng.random() > 0.04 else 0).strength


class PatchSampler:
    """Draws patches, and degrades afresh those whose input is not given.

    A patch is drawn in proportion to its RMS error over its image's mean squared error, both under
    bicubic. Flat patches then cost no time, and soft images count as much as sharp ones, as they do in PSNR.

    Args:
        transforms: The flips and rotations to draw from.
        context: Input pixels on each side of an example that the network may see but is not asked to predict.
        error_floor: Images with less error than this are drawn no more often for it.
        page_degradation: Takes the place of `degradation` for a `Page`.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        size: int,
        contract: Contract,
        degradation: Degradation | None = None,
        transforms: Sequence[d4.Element] = d4.ELEMENTS,
        context: int = 0,
        error_floor: float = _IMAGE_ERROR_FLOOR,
        page_degradation: Degradation | None = None,
    ) -> None:
        self.size, self.contract, self.transforms, self._context = size, contract, transforms, context
        self._degradation, self._examples, shares = degradation or Degradation(), [], []
        scale, damaged = contract.scale, self._degradation != Degradation()
        self._page_degradation = page_degradation or self._degradation
        for example in examples:
            high, low = example
            # At scale 1 there is no reduction to tell detail from flat, so one by 2 stands in.
            factor = scale if low is not None else max(2, scale)
            high = high[: len(high) // factor * factor, : high.shape[1] // factor * factor]
            clean = from_unit(reduced(high, factor), high.dtype) if low is None else low
            error = _bicubic_error(clean, high).repeat(factor // scale, axis=0).repeat(factor // scale, axis=1)
            errors = _patch_means(inset(error, context), size) + (_DAMAGE_ERROR if damaged else 1e-9)
            shares.append(np.sqrt(errors) / (errors.mean() + error_floor) / errors.size)
            self._examples.append(type(example)(high, None if damaged else clean))
        if damaged:
            # Bicubic is far worse on text than a network is, so by its error pages would hardly be drawn.
            usual = np.median([share.sum() for share in shares])
            shares = [share * np.clip(share.sum(), usual / 2, 2 * usual) / share.sum() for share in shares]
        self._columns = [share.shape[1] for share in shares]
        self._starts = np.cumsum([0] + [share.size for share in shares])
        self._cumulative = np.concatenate([share.ravel() for share in shares]).cumsum()

    def _cut(self, example: Example, y: int, x: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
        (high, low), scale, halo = example, self.contract.scale, self.contract.halo or 0
        y, x = (
            min(n + self._context, side // scale - self._context - self.size)
            for n, side in zip((y, x), high.shape, strict=False)
        )
        span = self.size + 2 * halo
        if low is not None:
            wanted = _window(high, y * scale, x * scale, self.size * scale)
            return _window(low, y - halo, x - halo, span), wanted, (self.contract.denoise or 0) / 255
        surroundings = _window(high, (y - halo) * scale, (x - halo) * scale, span * scale)
        degradation = self._page_degradation if isinstance(example, Page) else self._degradation
        low, high, damage = degradation.apply(surroundings, scale, rng)
        return low, inset(high, halo * scale), _as_estimated(damage, rng) / 255

    def draw(self, count: int, rng: np.random.Generator) -> Patches:
        scale, halo, planes = self.contract.scale, self.contract.halo or 0, self.contract.planes
        span, fine = self.size + 2 * halo, self.size * scale
        patches = Patches(
            *(
                np.empty((count, *shape), np.float32)
                for shape in ((span, span, planes), (fine, fine, planes), (1, 1, 1))
            )
        )
        picks = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        images = np.searchsorted(self._starts, picks, side="right") - 1
        nudges, turns = rng.integers(_STRIDE, size=(count, 2)), rng.integers(len(self.transforms), size=count)
        for n, image in enumerate(images):
            place = np.multiply(divmod(picks[n] - self._starts[image], self._columns[image]), _STRIDE) + nudges[n]
            low, high, patches.levels[n] = self._cut(self._examples[image], place[0], place[1], rng)
            low, high, element = to_unit(low), to_unit(high), self.transforms[turns[n]]
            if self.contract.residual:
                near = inset(low, halo - BICUBIC_RADIUS)
                high = high - inset(bicubic_engine(scale).enlarge(near), BICUBIC_RADIUS * scale)
            patches.inputs[n], patches.targets[n] = element.apply(low), element.apply(high)
        return patches
