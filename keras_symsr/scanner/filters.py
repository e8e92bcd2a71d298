"""Blurring, reducing and warping planes of floats."""

import math

import numpy as np
from scipy import ndimage

from keras_symsr.imaging.resize import mix_rows

# How far outside a region a spline's samples still count.
_SPLINE_MARGIN = 12


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(plane, sigma, truncate=3)


def reduced(plane: np.ndarray, factor: int = 2) -> np.ndarray:
    """The means of whole squares."""
    height, width = plane.shape[0] // factor, plane.shape[1] // factor
    rows = plane[: height * factor, : width * factor].reshape(height, factor, -1).mean(axis=1)
    return sum((rows[:, n::factor] for n in range(1, factor)), rows[:, ::factor]) / np.float32(factor)


def by_area(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each new pixel is the mean over its own area of the old ones, whatever the ratio of their sizes."""
    for size in (height, width):
        edges, places = np.linspace(0, len(image), size + 1), np.arange(math.ceil(len(image) / size) + 1)
        sources = edges[:-1, None].astype(int) + places
        shares = (np.minimum(sources + 1, edges[1:, None]) - np.maximum(sources, edges[:-1, None])).clip(0)
        weights = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
        image = np.ascontiguousarray(mix_rows(image, sources.clip(0, len(image) - 1), weights).swapaxes(0, 1))
    return image


def moved(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def turned(degrees: float, x: float, y: float) -> np.ndarray:
    """A rotation about a point."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return moved(x, y) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] @ moved(-x, -y)


def warped(plane: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...], order: int = 3) -> np.ndarray:
    """The result at (x, y) is the plane at `matrix @ (x, y, 1)`, by a spline of that order."""
    corners = (matrix @ [[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]], [1, 1, 1, 1]])[:2]
    # A spline is fitted to all that it is given, so it is given only what the result covers.
    left, top = (corners.min(axis=1) - _SPLINE_MARGIN).clip(0, np.subtract(plane.shape[::-1], 1)).astype(int)
    right, bottom = (corners.max(axis=1) + _SPLINE_MARGIN).clip(1).astype(int)
    local = (moved(-left, -top) @ matrix)[np.ix_([1, 0], [1, 0, 2])]
    return ndimage.affine_transform(plane[top:bottom, left:right], local, 0, shape, order=order, mode="nearest")
