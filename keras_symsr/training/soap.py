"""The SOAP optimiser (Vyas et al. 2024): Adam in the eigenbasis of Shampoo's preconditioner."""

import math
from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Tensor, serializable


def _matrix_shape(variable: Any) -> tuple[int, int]:
    """A kernel is preconditioned as [taps * inputs, outputs], anything else as a row."""
    return math.prod(variable.shape[:-1]), variable.shape[-1]


def _eigenbasis(covariance: Tensor) -> Tensor:
    # Squared gradients come close to float32's smallest numbers, where eigh may not converge.
    normalised = covariance / (ops.max(ops.abs(covariance)) + 1e-30)
    ridged = normalised + 1e-6 * ops.eye(covariance.shape[0])
    # Even so, TensorFlow's float32 solver fails on a rare matrix, and a resumed run would meet it again.
    precise = ops.cast(ridged, "float64") if keras.backend.backend() == "tensorflow" else ridged
    return ops.cast(ops.eigh(precise)[1], ridged.dtype)


@serializable
class SOAP(keras.optimizers.Optimizer):
    """Kernels get SOAP; biases and slopes get Adam.

    Args:
        refresh_every: Steps between eigendecompositions, after the first `refresh_every` steps, which all have one.
    """

    def __init__(
        self,
        learning_rate: Any = 0.005,
        beta_1: float = 0.95,
        beta_2: float = 0.99,
        refresh_every: int = 40,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta_1, self.beta_2, self.refresh_every = beta_1, beta_2, refresh_every

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._moments, self._covariances, self._bases = [], [], []
        for variable in variables:
            shape = _matrix_shape(variable)
            sides = shape if min(shape) > 1 or len(variable.shape) == 4 else ()
            self._moments.append([self._state(shape, "zeros") for _ in range(2)])
            self._covariances.append([self._state((side, side), "zeros") for side in sides])
            self._bases.append([self._state((side, side), "identity") for side in sides])

    def _state(self, shape: tuple[int, int], initializer: str) -> Any:
        return self.add_variable(shape, initializer, aggregation="only_first_replica")

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        stored_momentum, stored_variance = self._moments[index]
        gradient = ops.reshape(ops.convert_to_tensor(gradient), _matrix_shape(variable))
        momentum = self.beta_1 * stored_momentum + (1 - self.beta_1) * gradient
        variance, direction = ops.convert_to_tensor(stored_variance), momentum
        if self._bases[index]:
            left, right, variance = self._update_bases(index, gradient, variance)
            gradient, direction = (ops.transpose(left) @ matrix @ right for matrix in (gradient, momentum))
        variance = self.beta_2 * variance + (1 - self.beta_2) * ops.square(gradient)
        direction = direction / (ops.sqrt(variance) + 1e-8)
        if self._bases[index]:
            direction = left @ direction @ ops.transpose(right)
        step = ops.cast(self.iterations + 1, "float32")
        debias = ops.sqrt(1 - ops.power(self.beta_2, step)) / (1 - ops.power(self.beta_1, step))
        self.assign(stored_momentum, momentum)
        self.assign(stored_variance, variance)
        self.assign_sub(variable, ops.reshape(direction, variable.shape) * (learning_rate * debias))

    def _update_bases(self, index: int, gradient: Tensor, variance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        products = gradient @ ops.transpose(gradient), ops.transpose(gradient) @ gradient
        covariances = [self.beta_2 * old + new for old, new in zip(self._covariances[index], products, strict=True)]
        old_left, old_right = (ops.convert_to_tensor(basis) for basis in self._bases[index])

        def refreshed() -> tuple[Tensor, Tensor, Tensor]:
            left, right = map(_eigenbasis, covariances)
            # Eigenvectors swap and mix between refreshes; the variances follow them.
            carried = (
                ops.square(ops.transpose(left) @ old_left) @ variance @ ops.square(ops.transpose(old_right) @ right)
            )
            return left, right, carried

        due = ops.logical_or(self.iterations < self.refresh_every, ops.equal(self.iterations % self.refresh_every, 0))
        left, right, variance = ops.cond(due, refreshed, lambda: (old_left, old_right, variance))
        for stored, value in zip(
            self._covariances[index] + self._bases[index], [*covariances, left, right], strict=True
        ):
            self.assign(stored, value)
        return left, right, variance

    def get_config(self) -> Config:
        own = {"beta_1": self.beta_1, "beta_2": self.beta_2, "refresh_every": self.refresh_every}
        return {**super().get_config(), **own}
