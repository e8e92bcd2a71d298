"""The model that a recipe starts with."""

import inspect

from keras_symsr import models
from keras_symsr.data.degradations import Degradation
from keras_symsr.errors import InputError, first_line
from keras_symsr.models.specialists import specialist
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
        return builder(scale, **shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"{architecture} cannot have the shape {shape}: {first_line(error)}") from error


def _wanted_shape(recipe: Recipe, architecture: str) -> dict[str, object]:
    """The builder's arguments, with those that other settings imply."""
    implied: dict[str, object] = {}
    if recipe.colour and architecture != "symsr":
        raise InputError(f"{architecture} works on luma alone: colour is for symsr")
    if architecture == "symsr":
        if recipe.colour is not None:
            implied["colour"] = recipe.colour
        if Degradation.create(recipe.degrade).has_strength and recipe.shape.get("gated", True):
            implied["denoises"] = True
    return implied | recipe.shape


def starting_model(recipe: Recipe) -> models.Upscaler:
    if recipe.start_from is None:
        architecture = recipe.architecture or "symsr"
        return built(architecture, recipe.scale or 2, _wanted_shape(recipe, architecture))
    source = load(recipe.start_from)
    if not isinstance(source, models.Upscaler):
        raise InputError(f"{recipe.start_from} was not built by keras_symsr, so it cannot be trained here")
    architecture = recipe.architecture or source.origin.get("architecture", "")
    shape = _wanted_shape(recipe, architecture)
    source = specialist(source, bool(shape.get("denoises")))
    scale, origin = recipe.scale or source.scale, source.origin
    if not recipe.architecture and not shape and scale == source.scale:
        return source
    if not architecture:
        raise InputError(f"{recipe.start_from} does not record its architecture: name one")
    inherited = origin["shape"] if architecture == origin.get("architecture") else {}
    model = built(architecture, scale, inherited | shape)
    warm_start(model, source)
    return model
