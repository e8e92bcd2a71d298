"""The models under comparison, by label."""

import os
from collections.abc import Mapping, Sequence

from keras_symsr.errors import InputError
from keras_symsr.inference.choice import Model
from keras_symsr.presets.records import family_members

type Models = Model | Sequence[Model] | Mapping[str, Model]

BICUBIC = "bicubic"


def _members(model: Model, scale: int | None) -> list[Model]:
    """A family stands for its preset of that scale, or for all that enlarge."""
    family = family_members(model) if isinstance(model, str) else {}
    if family and scale and scale not in family:
        raise InputError(f"{model} has no preset at x{scale}")
    return [name for each, name in family.items() if each == scale or (not scale and each > 1)] or [model]


def labelled(models: Models, scale: int | None = None) -> dict[str, Model]:
    """Bicubic is always compared, so asking for it by name adds nothing."""
    if isinstance(models, Mapping):
        if BICUBIC in models:
            raise InputError(f"the label {BICUBIC!r} is taken")
        return {label: _members(model, scale)[0] for label, model in models.items()}
    listed = models if isinstance(models, list | tuple) else [models]
    labels: dict[str, Model] = {}
    for model in (member for each in listed for member in _members(each, scale)):
        label = os.fspath(model) if isinstance(model, str | os.PathLike) else str(getattr(model, "name", model))
        while labels.get(label, model) != model:
            label += "'"
        if label != BICUBIC:
            labels[label] = model
    return labels
