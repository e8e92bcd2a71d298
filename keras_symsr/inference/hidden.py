"""Transparent pixels and those with no data: what is hidden must not bleed into the rest, nor edges ring."""

import functools

import numpy as np

from keras_symsr.imaging.resize import from_unit, to_unit

# A pixel this many times fainter than a neighbour starts to take its colour from its neighbours.
_TRUSTED_RATIO = 4


def _box_sums(planes: np.ndarray, radius: int) -> np.ndarray:
    """Sums of shifted copies, not differences of running sums, so that nothing plus nothing is exactly zero."""
    for _ in range(2):
        padded = np.pad(planes, [(radius, radius), (0, 0), (0, 0)])
        planes = padded[: len(planes)].copy()
        for shift in range(1, 2 * radius + 1):
            planes += padded[shift : shift + len(planes)]
        planes = planes.swapaxes(0, 1)
    return planes


def spread_visible_colour(colours: np.ndarray, alpha: np.ndarray, radius: int) -> np.ndarray:
    """Replaces hidden colour by the alpha-weighted mean of the colour around it, out to `radius` pixels.

    Enlarging premultiplied colour would not do: the network is not linear, so dividing by the
    enlarged alpha would leave fringes.
    """
    unit, weight = to_unit(colours), np.maximum(to_unit(alpha), 0)
    weighted = np.dstack([unit * weight, weight])
    near, far = _box_sums(weighted, 1), _box_sums(weighted, radius)
    sums = np.where(near[..., -1:] > 0, near, far)
    surroundings = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-20)
    trust = np.minimum(1, _TRUSTED_RATIO * 9 * weight / np.maximum(near[..., -1:], 1e-20))
    return from_unit(trust * unit + (1 - trust) * surroundings, colours.dtype)


def holes(samples: np.ndarray, no_data: float | None) -> np.ndarray:
    """Where there is no data: the stated value, and any float that is no number or is at the end of float32's range."""
    found = ~(np.abs(samples) < np.float32(3.4e38)) if samples.dtype.kind == "f" else np.zeros(samples.shape, bool)
    return found if no_data is None else found | (samples == no_data)


def with_holes_filled(window: np.ndarray, missing: np.ndarray, radius: int) -> np.ndarray:
    """Each channel's holes take the mean of the data around them, as hidden colour does."""
    filled = np.where(missing, 0, window)
    for channel in np.flatnonzero(missing.any(axis=(0, 1))):
        plane, hole = filled[..., channel : channel + 1], missing[..., channel : channel + 1]
        np.copyto(plane, spread_visible_colour(plane, (~hole).astype(np.float32), radius), where=hole)
    return filled


def with_holes_restored(enlarged: np.ndarray, nearest: np.ndarray, no_data: float | None) -> np.ndarray:
    """`nearest` has the source's sample for each of `enlarged`."""
    if no_data is not None and enlarged.dtype.kind != "f":
        # Data must not come to look like a hole.
        step = -1 if no_data == np.iinfo(enlarged.dtype).max else 1
        enlarged = np.where(enlarged == no_data, no_data + step, enlarged).astype(enlarged.dtype)
    return np.where(holes(nearest, no_data), nearest, enlarged)


def remove_ringing(enlarged: np.ndarray, alpha: np.ndarray, above: int) -> None:
    """Where the 5x5 pixels around one are equally opaque, its sub-pixels become exactly that. No ghost outlines.

    Args:
        enlarged: Some rows of the plane `alpha`, enlarged, from row `above` on.
    """
    scale = enlarged.shape[1] // alpha.shape[1]
    least = most = np.pad(alpha, 2, "edge")
    for _ in range(2):
        least = functools.reduce(np.minimum, (least[n : len(least) - 4 + n] for n in range(5))).T
        most = functools.reduce(np.maximum, (most[n : len(most) - 4 + n] for n in range(5))).T
    rows = slice(above, above + len(enlarged) // scale)
    uniform = (least == most)[rows]
    for i, j in np.ndindex(scale, scale):
        np.copyto(enlarged[i::scale, j::scale], alpha[rows], where=uniform)
