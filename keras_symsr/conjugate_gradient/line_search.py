"""A step that meets the strong Wolfe conditions, by bracketing and cubic interpolation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SUFFICIENT_DECREASE, CURVATURE = 0.001, 0.1
_MOST_TRIALS, _MOST_GROWTH = 25, 10


class Point(NamedTuple):
    step: float
    loss: float
    slope: float
    gradient: np.ndarray


def _cubic_minimum(a: Point, b: Point) -> float:
    """Of the cubic through both points' losses and slopes; NaN if it has none."""
    theta = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
    radicand = theta * theta - a.slope * b.slope
    if not radicand >= 0:
        return math.nan
    gamma = math.copysign(math.sqrt(radicand), b.step - a.step)
    denominator = b.slope - a.slope + 2 * gamma
    return b.step - (b.step - a.step) * (b.slope + gamma - theta) / denominator if denominator else math.nan


def _clamped(step: float, least: float, most: float, otherwise: float) -> float:
    return otherwise if math.isnan(step) else min(max(step, least), most)


def refined_trial(start: Point, step: float, loss: float) -> float:
    """The minimum of the parabola through the start and one more loss. It usually meets both conditions at once."""
    bend = (loss - start.loss - start.slope * step) / step**2
    if not math.isfinite(bend):
        return step / _MOST_GROWTH
    return _clamped(-start.slope / (2 * bend), step / 1000, step * 1000, step) if bend > 0 else step * _MOST_GROWTH


def strong_wolfe(probe: Callable[[float], Point], start: Point, step: float) -> Point | None:
    """Failing the conditions, the lowest point found; None if there is none below the start."""
    best, beyond = start, None
    for _ in range(_MOST_TRIALS):
        point, previous = probe(step), best
        # Written so that a NaN loss counts as too far.
        if not (point.loss <= start.loss + SUFFICIENT_DECREASE * step * start.slope and point.loss < best.loss):
            beyond = point
        elif abs(point.slope) <= -CURVATURE * start.slope:
            return point
        else:
            if point.slope * (point.step - best.step) >= 0:
                beyond = best
            best = point
        if beyond is None:
            guess = _cubic_minimum(previous, best)
            step = _clamped(guess if guess > step else math.nan, 1.1 * step, _MOST_GROWTH * step, _MOST_GROWTH * step)
            continue
        near, far = sorted((best.step, beyond.step))
        if far - near <= 1e-12 * far:
            break
        margin = 0.02 * (far - near)
        step = _clamped(_cubic_minimum(best, beyond), near + margin, far - margin, (near + far) / 2)
    return None if best is start else best
