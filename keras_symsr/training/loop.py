"""The training loop: rounds of steps on patches made ahead."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.training.keras_stepper import KerasStepper
from keras_symsr.training.objective import Plan
from keras_symsr.training.parity_stepper import ParityStepper
from keras_symsr.training.patches import Patches, PatchSampler

ROUND_STEPS = 100


class Stepper(Protocol):
    plan: Plan

    def fit(self, patches: Patches) -> float:
        """One step for each batch, in order, which leaves the new weights in the model. Returns the mean loss."""

    def state(self) -> list[np.ndarray]: ...

    def restore(self, state: list[np.ndarray]) -> None: ...


def stepper_for(model: Upscaler, plan: Plan, strategy: Any = None, parity: bool | None = None) -> Stepper:
    """Our own kernels where they apply and Keras has only this machine's CPU, unless `parity` says which."""
    if parity is None:
        only_cpu = all(device.startswith("cpu") for device in keras.distribution.list_devices())
        parity = only_cpu and strategy is None and ParityStepper.suits(model)
    return ParityStepper(model, plan) if parity else KerasStepper(model, plan, strategy)


def rounds(stepper: Stepper, sampler: PatchSampler, seed: int, step: int = 0) -> Iterator[tuple[int, float]]:
    """Trains from `step` to the end. After each round, gives the steps done and the round's mean loss."""
    while step < stepper.plan.steps:
        steps = min(ROUND_STEPS, stepper.plan.steps - step)
        # Seeded by the step, so that a resumed run sees the patches that an unbroken one would.
        loss = stepper.fit(sampler.draw(steps * stepper.plan.batch_size, np.random.default_rng([seed, step])))
        if not math.isfinite(loss):
            raise InputError(f"training diverged after step {step}: lower the learning rate")
        step += steps
        yield step, loss
