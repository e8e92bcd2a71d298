"""What training minimises, and how fast."""

import keras
from keras import ops

from keras_symsr.layers.common import Config, Tensor, serializable


@serializable
def patch_rmse(truth: Tensor, result: Tensor) -> Tensor:
    """With patches drawn as `PatchSampler` draws them, its gradient follows that of the mean PSNR over images."""
    return ops.sqrt(ops.mean(ops.square(result - truth), axis=(1, 2, 3)) + 1e-8)


@serializable
class WarmupLinearDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises to `peak` over the first 5% of `steps` (200 at most), then falls to zero at the end."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        warmup = min(200, max(1, self.steps // 20))
        return self.peak * ops.minimum((step + 1) / warmup, 1 - step / self.steps)

    def get_config(self) -> Config:
        return {"peak": self.peak, "steps": self.steps}
