"""The iteration: a direction, a line search, and a reason to stop."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from keras_symsr.conjugate_gradient.directions import PowellBeale
from keras_symsr.conjugate_gradient.line_search import Point, refined_trial, strong_wolfe


class Stop(StrEnum):
    SMALL_GRADIENT = "the gradient is below the tolerance"
    ITERATIONS_SPENT = "the iterations are spent"
    NO_DESCENT = "no step lowers the loss, even straight downhill"
    NOT_FINITE = "the loss or its gradient is not finite"


class Iteration(NamedTuple):
    number: int
    loss: float
    gradient_norm: float
    step: float
    restarts: int
    gradient_evaluations: int
    # Of the loss alone.
    loss_evaluations: int


@dataclass(frozen=True)
class Result:
    x: np.ndarray
    stop: Stop
    last: Iteration


def minimize(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
    x: np.ndarray,
    *,
    loss: Callable[[np.ndarray], float] | None = None,
    iterations: int = 250,
    tolerance: float = 1e-5,
    first_step: float = 0.01,
    on_iteration: Callable[[Iteration], None] | None = None,
) -> Result:
    """Minimises a smooth function from `x`.

    Args:
        loss: The loss alone, if that is cheaper. Each line search then spends it, not a gradient, on its first trial.
        tolerance: The gradient norm at which to stop.

    Example:
        >>> minimize(lambda x: (x @ x, 2 * x), np.ones(3)).stop.name
        'SMALL_GRADIENT'
    """
    x = np.array(x, np.float64)
    directions, gradient_count, loss_count = PowellBeale(), 0, 0

    def probe(origin: np.ndarray, direction: np.ndarray, step: float) -> Point:
        nonlocal gradient_count
        gradient_count += 1
        value, gradient = loss_and_gradient(origin + step * direction)
        gradient = np.asarray(gradient, np.float64)
        return Point(step, float(value), float(gradient @ direction), gradient)

    def state(number: int, point: Point) -> Iteration:
        norm = float(np.linalg.norm(point.gradient))
        return Iteration(number, point.loss, norm, point.step, directions.restarts, gradient_count, loss_count)

    point, number, last_decrease = probe(x, np.zeros_like(x), 0), 0, None
    while True:
        last = state(number, point)
        if not np.isfinite(last.loss + last.gradient_norm):
            return Result(x, Stop.NOT_FINITE, last)
        if last.gradient_norm <= tolerance or number == iterations:
            return Result(x, Stop.SMALL_GRADIENT if last.gradient_norm <= tolerance else Stop.ITERATIONS_SPENT, last)
        direction = directions.next(point.gradient)
        start = Point(0, point.loss, float(point.gradient @ direction), point.gradient)
        # Expect the same first-order decrease as last time.
        trial = first_step if last_decrease is None else last_decrease / start.slope
        if loss:
            loss_count += 1
            trial = refined_trial(start, trial, float(loss(x + trial * direction)))
        found = strong_wolfe(partial(probe, x, direction), start, trial)
        if found is None:
            if last_decrease is None:
                return Result(x, Stop.NO_DESCENT, state(number, point))
            directions.forget()
            last_decrease = None
            continue
        x, point, last_decrease = x + found.step * direction, found, found.step * start.slope
        number += 1
        if on_iteration:
            on_iteration(state(number, point))
