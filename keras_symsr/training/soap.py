"""The SOAP optimiser (Vyas et al. 2024): Adam in the eigenbasis of Shampoo's preconditioner.

`ops` is NumPy or `keras.ops`. Arrays are matrices, or stacks of them.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_symsr.layers.common import Tensor, serializable

_BETA_1, _BETA_2 = 0.95, 0.99
# Steps between eigendecompositions, after as many first steps, which all have one.
_REFRESH_EVERY = 40


class State(NamedTuple):
    """Without covariances and bases, it is Adam's. The order is that of a checkpoint."""

    momentum: Tensor
    variance: Tensor
    left_covariance: Tensor = None
    right_covariance: Tensor = None
    left: Tensor = None
    right: Tensor = None

    @classmethod
    def initial(cls, *shape: int) -> State:
        identities = [np.tile(np.eye(side, dtype=np.float32), (*shape[:-2], 1, 1)) for side in shape[-2:]]
        return cls(
            np.zeros(shape, np.float32), np.zeros(shape, np.float32), *map(np.zeros_like, identities), *identities
        )


def _eigenbasis(ops: Any, covariance: Tensor) -> Tensor:
    # Squared gradients come close to float32's smallest numbers, where eigh may not converge.
    normalised = covariance / (ops.max(ops.abs(covariance), axis=(-2, -1), keepdims=True) + 1e-30)
    ridged = normalised + 1e-6 * ops.eye(covariance.shape[-1], dtype="float32")
    # Even so, TensorFlow's float32 solver fails on a rare matrix, and a resumed run would meet it again.
    if ops is keras.ops and keras.backend.backend() == "tensorflow":
        return ops.cast(ops.linalg.eigh(ops.cast(ridged, "float64"))[1], "float32")
    return ops.linalg.eigh(ridged)[1]


def soap_step(ops: Any, cond: Callable[..., Any], gradient: Tensor, state: State, done: Tensor) -> tuple[Tensor, State]:
    """The direction to move against, and the next state, after `done` steps. `cond` is as in `keras.ops`."""

    def turned(matrix: Tensor) -> Tensor:
        return ops.swapaxes(matrix, -2, -1)

    def refreshed() -> tuple[Tensor, Tensor, Tensor]:
        left, right = (_eigenbasis(ops, covariance) for covariance in covariances)
        # Eigenvectors swap and mix between refreshes; the variances follow them.
        return (
            left,
            right,
            ops.square(turned(left) @ state.left) @ state.variance @ ops.square(turned(state.right) @ right),
        )

    direction = momentum = _BETA_1 * state.momentum + (1 - _BETA_1) * gradient
    variance, preconditioner = state.variance, ()
    if state.left is not None:
        covariances = (
            _BETA_2 * state.left_covariance + gradient @ turned(gradient),
            _BETA_2 * state.right_covariance + turned(gradient) @ gradient,
        )
        due = ops.logical_or(done < _REFRESH_EVERY, ops.equal(done % _REFRESH_EVERY, 0))
        left, right, variance = cond(due, refreshed, lambda: (state.left, state.right, state.variance))
        gradient, direction = (turned(left) @ matrix @ right for matrix in (gradient, momentum))
        preconditioner = *covariances, left, right  # type: ignore[assignment]
    variance = _BETA_2 * variance + (1 - _BETA_2) * ops.square(gradient)
    direction = direction / (ops.sqrt(variance) + 1e-8)
    if preconditioner:
        direction = left @ direction @ turned(right)
    debias = (1 - _BETA_2 ** (done + 1)) ** 0.5 / (1 - _BETA_1 ** (done + 1))
    return direction * debias, State(momentum, variance, *preconditioner)


@serializable
class SOAP(keras.optimizers.Optimizer):
    """Kernels get SOAP, as matrices of [taps * inputs, outputs]. Biases and slopes get Adam."""

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._states = []
        for variable in variables:
            shape = math.prod(variable.shape[:-1]), variable.shape[-1]
            initial = State.initial(*shape)[: None if min(shape) > 1 or len(variable.shape) == 4 else 2]
            self._states.append([self._stored(value) for value in initial])

    def _stored(self, value: np.ndarray) -> Any:
        initializer = "identity" if value.any() else "zeros"
        return self.add_variable(value.shape, initializer, "float32", aggregation="only_first_replica")

    def _backend_update_step(self, gradients: list[Tensor], variables: list[Any], learning_rate: Tensor) -> None:
        # tf.distribute updates one variable at a time.
        if keras.backend.backend() == "tensorflow":
            super()._backend_update_step(gradients, variables, learning_rate)
            return
        # A GPU works on a stack of small matrices almost as fast as on one.
        alike = defaultdict(list)
        for gradient, variable in zip(gradients, variables, strict=True):
            alike[tuple(variable.shape)].append((gradient, variable))
        for pairs in alike.values():
            self._update_stack(pairs, learning_rate)

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        self._update_stack([(gradient, variable)], learning_rate)

    def _update_stack(self, pairs: list[tuple[Tensor, Any]], learning_rate: Tensor) -> None:
        """Gradients, each with its variable. All have one shape."""
        ops, stored = keras.ops, [self._states[self._get_variable_index(variable)] for _, variable in pairs]
        state = State(*(ops.stack([part.value for part in parts]) for parts in zip(*stored, strict=True)))
        gradients = ops.stack([ops.reshape(ops.convert_to_tensor(each), stored[0][0].shape) for each, _ in pairs])
        directions, state = soap_step(ops, ops.cond, gradients, state, ops.cast(self.iterations, "float32"))
        for n, (_, variable) in enumerate(pairs):
            for old, new in zip(stored[n], state, strict=False):
                self.assign(old, new[n])
            self.assign_sub(variable, ops.reshape(directions[n], variable.shape) * learning_rate)
