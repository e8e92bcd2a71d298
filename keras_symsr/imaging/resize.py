"""Bicubic resampling as MATLAB's imresize does it: Keys a = -0.5, antialiased, mirrored edges."""

import numpy as np

BICUBIC_RADIUS = 2
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


def luma(image: np.ndarray) -> np.ndarray:
    """The BT.601 luma of a [..., 1] or [..., 3] image, as [..., 1]."""
    return image if image.shape[-1] == 1 else (image @ LUMA_WEIGHTS)[..., None]


def keys_cubic(distance: np.ndarray) -> np.ndarray:
    x = np.abs(distance)
    return np.select([x <= 1, x < 2], [(1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2])


def mirror_indices(positions: np.ndarray, size: int) -> np.ndarray:
    """Folds positions into range(size) as NumPy's `symmetric` padding does, however far out they are."""
    wrapped = positions % (2 * size)
    return np.minimum(wrapped, 2 * size - 1 - wrapped)


def subpixel_taps(scale: int) -> np.ndarray:
    """The weights of five neighbours in each of a pixel's sub-pixels, along one axis: [5, scale]."""
    offsets = (np.arange(scale) + 0.5) / scale - 0.5
    return keys_cubic(np.arange(-BICUBIC_RADIUS, BICUBIC_RADIUS + 1)[:, None] - offsets)


def resampling_taps(size: int, new_size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new sample, the old samples that it mixes and their weights: both [new_size, taps]."""
    widening = max(size / new_size, 1.0)
    centres = (np.arange(new_size) + 0.5) * (size / new_size) - 0.5
    first = np.floor(centres - BICUBIC_RADIUS * widening).astype(int) + 1
    positions = first[:, None] + np.arange(int(np.ceil(2 * BICUBIC_RADIUS * widening)))
    weights = keys_cubic((positions - centres[:, None]) / widening)
    return mirror_indices(positions, size), (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def mix_rows(image: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Applies `resampling_taps` along the first axis."""
    mixed = np.zeros((len(sources), *image.shape[1:]), np.float32)
    for rows, weight in zip(sources.T, weights.T, strict=True):
        mixed += image[rows] * weight.reshape(-1, *[1] * (image.ndim - 1))
    return mixed


def bicubic(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes an [H, W] or [H, W, C] image to float32 of the same range, without clipping."""
    columns = mix_rows(np.ascontiguousarray(image.swapaxes(0, 1)), *resampling_taps(image.shape[1], width))
    return mix_rows(np.ascontiguousarray(columns.swapaxes(0, 1)), *resampling_taps(image.shape[0], height))


def to_unit(samples: np.ndarray) -> np.ndarray:
    """float32, with the largest value of an integer type mapped to 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    return np.multiply(samples, np.float32(1 / np.iinfo(samples.dtype).max), dtype=np.float32)


def from_unit(samples: np.ndarray, dtype: np.dtype | type) -> np.ndarray:
    """The inverse of `to_unit`. Integers are rounded and clipped; floats are left unclipped."""
    if np.dtype(dtype).kind == "f":
        return samples.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    scaled = np.multiply(samples, limits.max, dtype=np.float64 if limits.bits > 16 else None)
    # The float that is nearest to the largest 64-bit integer lies above it.
    most = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.rint(scaled.clip(limits.min, most, out=scaled), out=scaled).astype(dtype)


def widened(samples: np.ndarray, bits: int) -> np.ndarray:
    """Unsigned samples of some `bits`, as bytes or 16 bits of the same look."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    return np.rint(np.linspace(0, np.iinfo(dtype).max, 2**bits)).astype(dtype).take(samples, mode="clip")


def inset(image: np.ndarray, margin: int) -> np.ndarray:
    """An [H, W, ...] image without `margin` pixels on each side."""
    return image[margin : image.shape[0] - margin, margin : image.shape[1] - margin]


def degrade(high: np.ndarray, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """The literature's test pair: a bicubic reduction of the same type, and `high` cropped to match."""
    height, width = high.shape[0] // scale, high.shape[1] // scale
    high = high[: height * scale, : width * scale]
    return from_unit(bicubic(to_unit(high), height, width), high.dtype), high
