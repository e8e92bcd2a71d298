import functools
import operator
from typing import Any

import keras
from keras import ops

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.layers.common import Config, Shape, Tensor, serializable
from keras_symsr.layers.dihedral_transforms import transform
from keras_symsr.layers.keras_defaults import keras_defaults


def median_of_eight(estimates: list[Tensor]) -> Tensor:
    return d4.median_of_eight(estimates, lambda a, b: (ops.minimum(a, b), ops.maximum(a, b)))


def _mean(estimates: list[Tensor]) -> Tensor:
    return functools.reduce(operator.add, estimates) * (1 / len(estimates))


_REDUCTIONS = {"mean": _mean, "median": median_of_eight}


@serializable
class DihedralEnsemble(keras.Model):
    """Makes any image-to-image model commute with the eight flips and rotations, at eight times the cost.

    Args:
        model: Maps NHWC images to NHWC images. It also receives them transposed, so it must take
            any height and width, or squares.
        reduction: How the eight estimates are pooled: "mean" or "median".

    Example:
        >>> network = keras.Sequential([keras.Input((None, None, 3)), keras.layers.Conv2D(3, 3)])
        >>> tuple(DihedralEnsemble(network)(ops.ones((1, 6, 9, 3))).shape)
        (1, 4, 7, 3)
    """

    def __init__(self, model: keras.Model, reduction: str = "mean", **kwargs: Any) -> None:
        # So that the picture reaches the model unrounded.
        with keras_defaults():
            super().__init__(**kwargs)
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction must be 'mean' or 'median'; received {reduction!r}")
        self.model = model
        self.reduction = reduction
        self.input_spec = keras.InputSpec(ndim=4)
        self.built = model.built

    def build(self, shape: Shape) -> None:
        if not self.model.built:
            self.model(keras.KerasTensor((None, None, None, shape[-1])))

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        estimates = [transform(self.model(transform(x, g), training=training), g.inverse) for g in d4.ELEMENTS]
        return _REDUCTIONS[self.reduction](estimates)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return tuple(self.model.compute_output_spec(keras.KerasTensor(shape)).shape)

    def get_config(self) -> Config:
        model = keras.saving.serialize_keras_object(self.model)
        return {"name": self.name, "trainable": self.trainable, "model": model, "reduction": self.reduction}

    @classmethod
    def from_config(cls, config: Config) -> DihedralEnsemble:
        return cls(**{**config, "model": keras.saving.deserialize_keras_object(config["model"])})
