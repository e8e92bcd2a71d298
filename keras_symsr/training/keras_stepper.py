"""Optimiser steps through Keras: for any network, on any device."""

from typing import Any

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.training.objective import Plan, patch_rmse
from keras_symsr.training.patches import Patches
from keras_symsr.training.soap import SOAP


class KerasStepper:
    """Compiles the model's network with SOAP. Under a strategy, create it in the scope."""

    def __init__(self, model: Upscaler, plan: Plan, strategy: Any = None) -> None:
        self.plan, self._network, self._denoises = plan, model.network, model.contract.denoises
        optimizer = SOAP(plan.schedule, weight_decay=plan.weight_decay or None)
        optimizer.exclude_from_weight_decay(var_names=["alpha", "bias"])
        optimizer.build(self._network.trainable_variables)
        self._network.compile(optimizer, patch_rmse)
        self._variables = [*self._network.weights, *optimizer.variables]
        self._round = self._tensorflow_round(strategy) if keras.backend.backend() == "tensorflow" else None

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def _given(self, patches: Patches) -> Any:
        return [patches.inputs, patches.levels] if self._denoises else patches.inputs

    def fit(self, patches: Patches) -> float:
        if self._round:
            return float(self._round(patches))
        history = self._network.fit(
            self._given(patches), patches.targets, self.plan.batch_size, shuffle=False, verbose=0
        )
        return history.history["loss"][0]

    def _tensorflow_round(self, strategy: Any) -> Any:
        """The whole round as one graph. It needs no input pipeline, which would compete for the cores."""
        import tensorflow as tf

        strategy, batch_size = strategy or tf.distribute.get_strategy(), self.plan.batch_size
        share, left_over = divmod(batch_size, strategy.num_replicas_in_sync)
        if left_over:
            raise InputError(f"batch_size must be a multiple of the {strategy.num_replicas_in_sync} devices")

        def step(patches: Patches, start: Any) -> Any:
            start += share * tf.distribute.get_replica_context().replica_id_in_sync_group
            batch = Patches(*(tf.ensure_shape(x[start : start + share], (share, *x.shape[1:])) for x in patches))
            with tf.GradientTape() as tape:
                results = self._network(self._given(batch), training=True)
                loss = tf.reduce_sum(patch_rmse(batch.targets, results)) / batch_size
            variables = self._network.trainable_variables
            self._network.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
            return loss

        @tf.function(autograph=False)
        def run_round(patches: Patches) -> Any:
            def advance(start: Any, total: Any) -> Any:
                return start + batch_size, total + strategy.reduce(
                    "sum", strategy.run(step, (patches, start)), axis=None
                )

            count = patches.inputs.shape[0]
            _, total = tf.while_loop(lambda start, _: start < count, advance, (0, 0.0), parallel_iterations=1)
            return total * batch_size / count

        return run_round
