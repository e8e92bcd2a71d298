"""Where training runs."""

import os
from typing import Any

import keras


def default_strategy() -> Any:
    """A `tf.distribute` strategy for the cluster in TF_CONFIG or for several GPUs; None for one device."""
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow as tf

    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    return tf.distribute.MirroredStrategy() if len(tf.config.list_physical_devices("GPU")) > 1 else None


def is_chief(strategy: Any) -> bool:
    return strategy is None or bool(strategy.extended.should_checkpoint)
