"""The model that a recipe starts with."""

import inspect

from keras_symsr import models
from keras_symsr.errors import InputError, first_line
from keras_symsr.models.warm_start import warm_start
from keras_symsr.presets.storage import load
from keras_symsr.training.recipe import Recipe


def built(architecture: str, scale: int, shape: dict[str, object]) -> models.Upscaler:
    builder = getattr(models, architecture)
    known = [name for name in inspect.signature(builder).parameters if name not in ("scale", "channels")]
    for key in shape:
        if key not in known:
            raise InputError(f"unknown shape setting {key!r}: {architecture} takes {', '.join(known)}")
    try:
        return builder(scale, channels=1, **shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"{architecture} cannot have the shape {shape}: {first_line(error)}") from error


def starting_model(recipe: Recipe) -> models.Upscaler:
    if recipe.start_from is None:
        return built(recipe.architecture or "symsr", recipe.scale or 2, recipe.shape)
    source = load(recipe.start_from, channels=1)
    if not isinstance(source, models.Upscaler):
        raise InputError(f"{recipe.start_from} was not built by keras_symsr, so it cannot be trained here")
    scale = recipe.scale or source.scale
    if not recipe.architecture and not recipe.shape and scale == source.scale:
        return source
    if not recipe.architecture and not source.origin:
        raise InputError(f"{recipe.start_from} does not record its architecture: name one")
    architecture = recipe.architecture or source.origin["architecture"]
    inherited = source.origin["shape"] if architecture == source.origin.get("architecture") else {}
    model = built(architecture, scale, inherited | recipe.shape)
    warm_start(model, source)
    return model
