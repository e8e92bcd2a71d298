"""Search directions with Beale's restarts, triggered by Powell's test (Powell 1977)."""

import numpy as np

_LOST_ORTHOGONALITY = 0.2


class PowellBeale:
    """d = -g + beta * (the last direction) + gamma * (the direction kept at the last restart)."""

    def __init__(self) -> None:
        self.restarts = 0
        self.forget()

    def forget(self) -> None:
        """Makes the next direction the steepest descent."""
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._kept: tuple[np.ndarray, np.ndarray] | None = None
        self._steps_since_restart = 0

    def next(self, gradient: np.ndarray) -> np.ndarray:
        direction = -gradient if self._last is None else self._conjugate(gradient, *self._last)
        if not direction @ gradient < 0:
            self.forget()
            self.restarts += 1
            direction = -gradient
        self._last = gradient, direction
        return direction

    def _conjugate(self, gradient: np.ndarray, last_gradient: np.ndarray, last_direction: np.ndarray) -> np.ndarray:
        change = gradient - last_gradient
        curvature = last_direction @ change
        if curvature <= 0:
            # Only after a step that missed the Wolfe conditions. Returning uphill makes the caller start afresh.
            return gradient
        direction = -gradient + (gradient @ change) / curvature * last_direction
        self._steps_since_restart += 1
        orthogonal = abs(last_gradient @ gradient) < _LOST_ORTHOGONALITY * (gradient @ gradient)
        if self._kept is None or not orthogonal or self._steps_since_restart >= gradient.size:
            self.restarts += self._kept is not None
            self._kept, self._steps_since_restart = (last_direction, change), 0
            return direction
        kept_direction, kept_change = self._kept
        return direction + (gradient @ kept_change) / (kept_direction @ kept_change) * kept_direction
