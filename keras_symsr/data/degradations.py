"""From a clean picture to what a camera, a scanner or the web would have made of it."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from PIL import Image
from scipy import ndimage, sparse

from keras_symsr.errors import InputError
from keras_symsr.imaging.resize import bicubic, from_unit, keys_cubic, luma, mirror_indices, to_unit
from keras_symsr.imaging.strength import SMOOTHED_STEP, Damage, flat_noise, table_step
from keras_symsr.settings import checked

type Share = Annotated[float, Meta(ge=0, le=1)]
type Sigmas = Annotated[tuple[Annotated[float, Meta(gt=0, le=50)], ...], Meta(min_length=1, max_length=2)]
type Qualities = Annotated[tuple[Annotated[int, Meta(ge=1, le=100)], ...], Meta(min_length=1, max_length=2)]
type Reduction = Literal["bicubic", "box", "lanczos", "bilinear", "nearest"]

# Each filter, over distances in reduced pixels.
_FILTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bicubic": keys_cubic,
    "box": lambda x: np.abs(x) < 0.5,
    "lanczos": lambda x: np.sinc(x) * np.sinc(x / 3) * (np.abs(x) < 3),
    "bilinear": lambda x: np.maximum(0, 1 - np.abs(x)),
    "nearest": lambda x: np.abs(x) < np.abs(x).min() + 1e-9,
}
# Rows of flat grey go through the noise and the JPEG beside the picture, to show what an estimate would find.
_WITNESS_ROWS = 32


class Degraded(NamedTuple):
    low: np.ndarray
    # The picture that it should become. Making it grey or bilevel changes that too.
    high: np.ndarray
    damage: Damage


@lru_cache(maxsize=4096)
def _reduction_matrix(size: int, scale: int, reduction: str, blur: float) -> sparse.csr_array:
    offsets = np.arange(-3 * scale, 4 * scale)
    taps = _FILTERS[reduction]((offsets + 0.5) / scale - 0.5).astype(float)
    if blur:
        reach = int(3 * blur * scale) + 1
        taps = np.convolve(taps, np.exp(-0.5 * (np.arange(-reach, reach + 1) / (blur * scale)) ** 2))
        offsets = np.arange(offsets[0] - reach, offsets[-1] + reach + 1)
    used = np.abs(taps) > 1e-6
    rows, columns = np.broadcast_arrays(np.arange(size)[:, None], np.arange(size)[:, None] * scale + offsets[used])
    weights = np.tile(taps[used] / taps[used].sum(), size).astype(np.float32)
    return sparse.csr_array(
        (weights, (rows.ravel(), mirror_indices(columns.ravel(), size * scale))), (size, size * scale)
    )


def reduced(high: np.ndarray, scale: int, reduction: str = "bicubic", blur: tuple[float, float] = (0, 0)) -> np.ndarray:
    """[H * scale, W * scale, C] to floats of [H, W, C] in 0..1. The blur on each axis is in the result's pixels."""
    pixels = to_unit(high)
    for sigma in blur:
        size, *others = pixels.shape
        matrix = _reduction_matrix(size // scale, scale, reduction, round(sigma, 1))
        pixels = (matrix @ pixels.reshape(size, -1)).reshape(-1, *others).swapaxes(0, 1)
    return pixels


def _size(bounds: tuple[float, ...], rng: np.random.Generator) -> float:
    """Small ones are drawn more often, as they are met more often."""
    return float(np.exp(rng.uniform(np.log(min(bounds)), np.log(max(bounds)))))


def _noise(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Mostly independent in each colour. At times it is film's grey grain, or spread over pixels as by demosaicing."""
    noise = rng.standard_normal(shape if rng.random() < 0.8 else (*shape[:2], 1), np.float32)
    if rng.random() < 0.12:
        noise = ndimage.gaussian_filter(noise, rng.uniform(0.3, 0.7), axes=(0, 1))
        noise /= noise.std()
    return noise * np.float32(sigma / 255)


def _through_jpeg(pixels: np.ndarray, quality: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    stream, subsampling = io.BytesIO(), str(rng.choice(["4:2:0", "4:2:2", "4:4:4"], p=[0.75, 0.07, 0.18]))
    image = Image.fromarray(from_unit(pixels[..., 0] if pixels.shape[2] == 1 else pixels, np.uint8))
    image.save(stream, "JPEG", quality=quality, subsampling=subsampling)
    with Image.open(stream) as saved:
        return to_unit(np.atleast_3d(np.asarray(saved))), table_step(saved.quantization[0])  # type: ignore[attr-defined]


def _through_webp(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    stream, colours = io.BytesIO(), np.broadcast_to(from_unit(pixels, np.uint8), (*pixels.shape[:2], 3))
    Image.fromarray(colours).save(stream, "WEBP", quality=rng.uniform(10, 85), method=1)
    with Image.open(stream) as saved:
        return to_unit(np.asarray(saved))[..., : pixels.shape[2]]


def _bilevel(grey: np.ndarray) -> np.ndarray:
    """Ink and paper as black and white. Greys left in a photograph would teach a model to smudge solid areas."""
    ink, paper = np.quantile(grey[::3, ::3], (0.01, 0.99))
    if paper - ink < 0.2:
        return np.full_like(grey, ink > 0.5)
    # The distance to the outline, in pixels, keeps that smooth.
    slope = np.hypot(*np.gradient(grey, axis=(0, 1))) + np.float32(1e-6)
    return ((grey - np.float32((ink + paper) / 2)) / slope + 0.5).clip(0, 1)


@dataclass(frozen=True)
class Degradation:
    """Each of `blur`, `noise`, `jpeg`, `webp`, `threshold` and `grey` is the share of pictures that get it.

    A size is one number or [least, most]. By default there is only the literature's bicubic reduction.
    """

    # One is drawn for each picture. Repeat a name to make it likelier.
    reductions: Annotated[tuple[Reduction, ...], Meta(min_length=1)] = ("bicubic",)
    blur: Share = 0
    # In the reduced picture's pixels.
    blur_sigma: Sigmas = (0.2, 0.7)
    noise: Share = 0
    # In 255ths of white.
    noise_sigma: Sigmas = (1.5, 20)
    jpeg: Share = 0
    jpeg_quality: Qualities = (30, 95)
    # In place of JPEG. It stands for the codecs that smooth their blocks, such as those of video.
    webp: Share = 0
    # To black and white, as a fax is.
    threshold: Share = 0
    grey: Share = 0

    @classmethod
    def create(cls, settings: Mapping[str, Any] | None) -> Degradation:
        settings = dict(settings or {})
        for key in settings.keys() & {"reductions", "blur_sigma", "noise_sigma", "jpeg_quality"}:
            settings[key] = settings[key] if isinstance(settings[key], list | tuple) else [settings[key]]
        given = checked(cls, settings)
        for kind, size in (("blur", "blur_sigma"), ("noise", "noise_sigma"), ("jpeg", "jpeg_quality")):
            if size in given and kind not in given:
                raise InputError(f"{size} needs {kind} too: the share of pictures that get it, such as {kind}=1")
        return cls(**given)

    @property
    def has_strength(self) -> bool:
        return bool(self.noise or self.jpeg or self.webp)

    def _quality(self, rng: np.random.Generator) -> int:
        least, most = min(self.jpeg_quality), max(self.jpeg_quality)
        return round(rng.triangular(least, least + 0.8 * (most - least), most) if least < most else least)

    def _thresholded(self, high: np.ndarray, scale: int, blur: float, rng: np.random.Generator) -> Degraded:
        grey = luma(to_unit(high))
        if rng.random() < 0.2:
            dithered = Image.fromarray(from_unit(reduced(grey, scale, "box")[..., 0], np.uint8)).convert("1")
            low = np.atleast_3d(np.asarray(dithered))
            # The dots stay dots. Smoothed to grey, they would be lost when the page is written as 1-bit again.
            grey = (2 * bicubic(low.astype(np.float32), *grey.shape[:2]) - 0.5).clip(0, 1)
        else:
            grey = _bilevel(grey)
            low = reduced(grey, scale, "box", (blur, blur))
            low = low + _noise(low.shape, rng.uniform(0, 15), rng) > rng.uniform(0.42, 0.62)
        low, grey = (from_unit(x.astype(np.float32).repeat(high.shape[2], axis=2), high.dtype) for x in (low, grey))
        return Degraded(low, grey, Damage())

    def apply(self, high: np.ndarray, scale: int, rng: np.random.Generator) -> Degraded:
        """One random outcome for an [H, W, 1 or 3] picture, which is first cropped to a multiple of `scale`."""
        high = high[: len(high) // scale * scale, : high.shape[1] // scale * scale]
        blurred, noisy, compressed, thresholded, grey = rng.random(5) < [
            self.blur, self.noise, self.jpeg, self.threshold, self.grey,
        ]  # fmt: skip
        blur = _size(self.blur_sigma, rng) if blurred else 0
        if thresholded:
            return self._thresholded(high, scale, blur, rng)
        channels = high.shape[2]
        if grey:
            high = from_unit(luma(to_unit(high)), high.dtype)
        low = reduced(high, scale, str(rng.choice(self.reductions)), (blur, blur))
        noise = step = 0.0
        if noisy:
            low = np.concatenate([np.full((_WITNESS_ROWS, *low.shape[1:]), 0.5, np.float32), low])
            low += _noise(low.shape, _size(self.noise_sigma, rng), rng)
        if rng.random() < self.webp:
            low, step = _through_webp(low, rng), SMOOTHED_STEP
        elif compressed:
            low, step = _through_jpeg(low, self._quality(rng), rng)
        if noisy:
            noise, low = flat_noise(255 * low[:_WITNESS_ROWS], step), low[_WITNESS_ROWS:]
        low = from_unit(low, high.dtype)
        if grey:
            low, high = low.repeat(channels, axis=2), high.repeat(channels, axis=2)
        return Degraded(low, high, Damage(noise, step))
