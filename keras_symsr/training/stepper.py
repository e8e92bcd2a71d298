"""Optimiser steps over patches that are already in memory."""

from typing import Any

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.training.objective import WarmupLinearDecay, patch_rmse
from keras_symsr.training.soap import SOAP


class Stepper:
    """Compiles `network` with SOAP on a schedule of `steps`. Under a strategy, create it in the scope."""

    def __init__(
        self,
        network: keras.Model,
        learning_rate: float,
        steps: int,
        batch_size: int,
        weight_decay: float = 0,
        strategy: Any = None,
    ) -> None:
        self.network, self.batch_size = network, batch_size
        optimizer = SOAP(WarmupLinearDecay(learning_rate, steps), weight_decay=weight_decay or None)
        optimizer.exclude_from_weight_decay(var_names=["alpha", "bias"])
        optimizer.build(network.trainable_variables)
        network.compile(optimizer, patch_rmse)
        self._round = self._tensorflow_round(strategy) if keras.backend.backend() == "tensorflow" else None

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> float:
        """One step for each batch, in order. Returns the mean loss."""
        if self._round:
            return float(self._round(inputs, targets))
        return self.network.fit(inputs, targets, self.batch_size, shuffle=False, verbose=0).history["loss"][0]

    def _tensorflow_round(self, strategy: Any) -> Any:
        """The whole round as one graph. It needs no input pipeline, which would compete for the cores."""
        import tensorflow as tf

        strategy = strategy or tf.distribute.get_strategy()
        share, left_over = divmod(self.batch_size, strategy.num_replicas_in_sync)
        if left_over:
            raise InputError(f"batch_size must be a multiple of the {strategy.num_replicas_in_sync} devices")

        def step(inputs: Any, targets: Any, start: Any) -> Any:
            start += share * tf.distribute.get_replica_context().replica_id_in_sync_group
            inputs, targets = (
                tf.ensure_shape(patches[start : start + share], (share, *patches.shape[1:]))
                for patches in (inputs, targets)
            )
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(patch_rmse(targets, self.network(inputs, training=True))) / self.batch_size
            variables = self.network.trainable_variables
            self.network.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
            return loss

        @tf.function(autograph=False)
        def run_round(inputs: Any, targets: Any) -> Any:
            def advance(start: Any, total: Any) -> Any:
                loss = strategy.reduce("sum", strategy.run(step, (inputs, targets, start)), axis=None)
                return start + self.batch_size, total + loss

            count = inputs.shape[0]
            _, total = tf.while_loop(lambda start, _: start < count, advance, (0, 0.0), parallel_iterations=1)
            return total * self.batch_size / count

        return run_round
