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
        backend = keras.backend.backend()
        if backend not in ("tensorflow", "jax"):
            raise InputError(f"training does not run on {backend}: set KERAS_BACKEND to tensorflow or jax")
        self.plan, self._network, self._denoises = plan, model.network, model.contract.denoises
        optimizer = SOAP(plan.schedule, weight_decay=plan.weight_decay or None)
        optimizer.exclude_from_weight_decay(var_names=["alpha", "bias"])
        optimizer.build(self._network.trainable_variables)
        self._network.compile(optimizer, patch_rmse)
        self._variables = [*self._network.weights, *optimizer.variables]
        self._round = self._jax_round() if backend == "jax" else self._tensorflow_round(strategy)

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def restore(self, state: list[np.ndarray]) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def _given(self, patches: Patches) -> Any:
        return [patches.inputs, patches.levels] if self._denoises else patches.inputs

    def fit(self, patches: Patches) -> float:
        return float(self._round(patches))

    def _jax_round(self) -> Any:
        """The whole round as one program, so that a GPU does not wait for Python between steps."""
        import jax

        network, optimizer = self._network, self._network.optimizer
        groups = network.trainable_variables, optimizer.variables

        def loss_of(weights: list[Any], batch: Patches) -> Any:
            fixed = [variable.value for variable in network.non_trainable_variables]
            results, _ = network.stateless_call(weights, fixed, self._given(batch), training=True)
            return patch_rmse(batch.targets, results).mean()

        def step(state: Any, batch: Patches) -> Any:
            weights, moments = state
            loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
            return optimizer.stateless_apply(moments, gradients, weights), loss

        @jax.jit
        def run_steps(state: Any, patches: Patches) -> Any:
            batches = Patches(*(x.reshape(-1, self.plan.batch_size, *x.shape[1:]) for x in patches))
            return jax.lax.scan(step, state, batches)

        def run_round(patches: Patches) -> Any:
            state, losses = run_steps(tuple([variable.value for variable in group] for group in groups), patches)
            for group, values in zip(groups, state, strict=True):
                for variable, value in zip(group, values, strict=True):
                    variable.assign(value)
            return np.mean(np.asarray(losses))

        return run_round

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
