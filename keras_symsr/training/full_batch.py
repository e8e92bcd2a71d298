"""Full-batch training of any small Keras model by Powell-Beale conjugate gradient. Needs the TensorFlow backend."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_symsr.conjugate_gradient import Iteration, Result, minimize
from keras_symsr.training.tensorboard_log import TensorBoardLog


class FullBatchLoss:
    """A model's loss on fixed data, as a function of all its trainable weights in one vector."""

    def __init__(self, model: keras.Model, inputs: np.ndarray, targets: np.ndarray, loss: Any = "mse") -> None:
        if not model.built:
            model(inputs[:2])
        self.model, self._variables = model, model.trainable_variables
        self._data = tf.constant(inputs, model.compute_dtype), tf.constant(targets, model.compute_dtype)
        self._loss = keras.losses.get(loss)
        self._value = tf.function(self._value_at, autograph=False)
        self._value_and_gradient = tf.function(self._value_and_gradient_at, autograph=False)

    def weights(self) -> np.ndarray:
        return np.concatenate([variable.numpy().ravel() for variable in self._variables]).astype(np.float64)

    def assign(self, vector: Any) -> None:
        sizes = [math.prod(variable.shape) for variable in self._variables]
        for variable, values in zip(self._variables, tf.split(vector, sizes), strict=True):
            variable.assign(tf.cast(tf.reshape(values, variable.shape), variable.dtype))

    def _current_value(self, inputs: Any, targets: Any) -> Any:
        # Summed in float64: a line search compares losses that differ in the sixth digit.
        losses = tf.cast(self._loss(targets, self.model(inputs, training=False)), tf.float64)
        return tf.reduce_mean(losses) + sum(tf.cast(penalty, tf.float64) for penalty in self.model.losses)

    def _value_at(self, vector: Any, inputs: Any, targets: Any) -> Any:
        self.assign(vector)
        return self._current_value(inputs, targets)

    def _value_and_gradient_at(self, vector: Any, inputs: Any, targets: Any) -> tuple[Any, Any]:
        self.assign(vector)
        with tf.GradientTape() as tape:
            value = self._current_value(inputs, targets)
        gradients = tape.gradient(value, [variable.value for variable in self._variables], unconnected_gradients="zero")
        return value, tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

    def value(self, vector: np.ndarray) -> float:
        return float(self._value(vector, *self._data))

    def value_and_gradient(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._value_and_gradient(vector, *self._data)
        return float(value), gradient.numpy().astype(np.float64)


def fit_conjugate_gradient(
    model: keras.Model,
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    loss: Any = "mse",
    epochs: int = 250,
    tolerance: float = 1e-5,
    log_dir: str | Path | None = None,
    initial_epoch: int = 0,
    on_epoch: Callable[[Iteration], object] | None = None,
) -> Result:
    """Trains `model` in place. The result's `stop` says why it ended.

    Args:
        loss: Anything that `keras.losses.get` takes.
        log_dir: Where to log the loss, gradient norm, step and restarts for TensorBoard, from `initial_epoch` on.

    Example:
        >>> model, x = keras.Sequential([keras.layers.Dense(1)]), np.linspace(-1, 1, 9)[:, None]
        >>> fit_conjugate_gradient(model, x, 3 * x + 1).last.loss < 1e-9
        True
    """
    objective = FullBatchLoss(model, inputs, targets, loss)
    board = TensorBoardLog(Path(log_dir), initial_epoch + 1) if log_dir else None

    def report(state: Iteration) -> None:
        if board:
            names = "loss", "gradient_norm", "step", "restarts"
            board.scalars(
                initial_epoch + state.number, {f"conjugate_gradient/{name}": getattr(state, name) for name in names}
            )
        if on_epoch:
            on_epoch(state)

    result = minimize(
        objective.value_and_gradient,
        objective.weights(),
        loss=objective.value,
        iterations=epochs,
        tolerance=tolerance,
        on_iteration=report,
    )
    objective.assign(result.x)
    return result
