"""What training minimises, and how fast. `ops` is NumPy or `keras.ops`, so that both steppers share the formulas."""

from dataclasses import dataclass
from typing import Any

import keras

from keras_symsr.layers.common import Config, Tensor, serializable


@serializable
def patch_rmse(truth: Tensor, result: Tensor, ops: Any = keras.ops) -> Tensor:
    """With patches drawn as `PatchSampler` draws them, its gradient follows that of the mean PSNR over images."""
    return ops.sqrt(ops.mean(ops.square(result - truth), axis=(1, 2, 3)) + 1e-8)


@serializable
class WarmupLinearDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises to `peak` over the first 5% of `steps` (200 at most), then falls to zero at the end."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def at(self, step: Tensor, minimum: Any = min) -> Tensor:
        warmup = min(200, max(1, self.steps // 20))
        return self.peak * minimum((step + 1) / warmup, 1 - step / self.steps)

    def __call__(self, step: Tensor) -> Tensor:
        return self.at(keras.ops.cast(step, "float32"), keras.ops.minimum)

    def get_config(self) -> Config:
        return {"peak": self.peak, "steps": self.steps}


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0

    @property
    def schedule(self) -> WarmupLinearDecay:
        return WarmupLinearDecay(self.learning_rate, self.steps)
