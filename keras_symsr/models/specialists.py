"""A model of two SymSRs, one for clean pictures and one for damaged ones: put together, and taken apart."""

from keras_symsr.errors import InputError
from keras_symsr.layers.specialists import Specialists
from keras_symsr.models.upscaler import Upscaler


def _origin(model: Upscaler, denoises: bool) -> dict[str, object]:
    return model.origin | {"shape": model.origin["shape"] | {"denoises": denoises}}


def joined(clean: Upscaler, damaged: Upscaler) -> Upscaler:
    if (clean.scale, clean.origin) != (damaged.scale, _origin(damaged, False)) or not damaged.contract.denoises:
        raise InputError(f"{clean.name} and {damaged.name} must differ only in that the second takes a strength")
    return damaged.rebuilt(network=Specialists(clean.network, damaged.network, name="network"))


def specialist(model: Upscaler, denoises: bool) -> Upscaler:
    """One of a model's two networks as a model of its own. A model with one network is returned as it is."""
    if not isinstance(model.network, Specialists):
        return model
    if denoises:
        return model.rebuilt(network=model.network.damaged)
    return model.rebuilt(network=model.network.clean, origin=_origin(model, False), denoise=None)
