"""The models under comparison, by label."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from keras_symsr.errors import InputError
from keras_symsr.inference.choice import Model

Models: TypeAlias = Model | Sequence[Model] | Mapping[str, Model]

BICUBIC = "bicubic"


def labelled(models: Models) -> dict[str, Model]:
    """Bicubic is always compared, so asking for it by name adds nothing."""
    if isinstance(models, Mapping):
        if BICUBIC in models:
            raise InputError(f"the label {BICUBIC!r} is taken")
        return dict(models)
    listed = models if isinstance(models, list | tuple) else [models]
    labels: dict[str, Model] = {}
    for model in listed:
        label = os.fspath(model) if isinstance(model, str | os.PathLike) else str(getattr(model, "name", model))
        while labels.get(label, model) != model:
            label += "'"
        if label != BICUBIC:
            labels[label] = model
    return labels
