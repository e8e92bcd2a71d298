from typing import Any

import keras
from keras import ops

from keras_symsr.layers.common import Config, Shape, Tensor, serializable
from keras_symsr.layers.keras_defaults import keras_defaults


@serializable
class Specialists(keras.Model):
    """Two networks in the place of one that takes `[planes, level]`. A call runs only one of them.

    Args:
        clean: Takes the planes alone. It runs where the whole batch's level is 0.
        damaged: Takes the planes and the level.
    """

    def __init__(self, clean: keras.Model, damaged: keras.Model, **kwargs: Any) -> None:
        with keras_defaults():
            super().__init__(**kwargs)
        self.clean, self.damaged = clean, damaged
        self.built = True

    @property
    def inputs(self) -> list[keras.KerasTensor]:
        return self.damaged.inputs

    def call(self, inputs: list[Tensor]) -> Tensor:
        planes, level = inputs
        return ops.cond(ops.max(level) > 0, lambda: self.damaged([planes, level]), lambda: self.clean(planes))

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return tuple(self.clean.compute_output_shape(shapes[0]))

    def get_config(self) -> Config:
        networks = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in ("clean", "damaged")}
        return {"name": self.name, "trainable": self.trainable, **networks}

    @classmethod
    def from_config(cls, config: Config) -> Specialists:
        networks = {name: keras.saving.deserialize_keras_object(config[name]) for name in ("clean", "damaged")}
        return cls(**config | networks)
