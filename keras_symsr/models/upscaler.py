"""The frame around every network: mirror the picture, run the network, add bicubic."""

import functools
import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import keras

from keras_symsr.errors import InputError
from keras_symsr.imaging.resize import BICUBIC_RADIUS
from keras_symsr.layers.bicubic_upsample import BicubicUpsample
from keras_symsr.layers.common import Config, Tensor, checked_scale, serializable
from keras_symsr.layers.dihedral_ensemble import DihedralEnsemble
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.layers.level import Level
from keras_symsr.layers.luma import Luma
from keras_symsr.layers.mirror_pad import MirrorPad
from keras_symsr.layers.specialists import Specialists
from keras_symsr.runtime.network import FORMAT_VERSION, Contract


def _framed(image: Tensor, network: keras.Model, contract: Contract) -> Tensor:
    assert contract.halo is not None
    padded = planes = MirrorPad(contract.halo, name="mirror")(image)
    if contract.channels > contract.planes:
        planes = Luma(name="luma")(padded)
    elif contract.channels < contract.planes:
        planes = keras.layers.Concatenate(name="colours")([padded] * 3)
    if contract.denoises:
        output = network([planes, Level((contract.denoise or 0) / 255, name="level")(padded)])
    else:
        output = network(planes)
    if contract.channels < contract.planes:
        output = Luma(name="luma")(output)
    if not contract.residual and contract.channels <= contract.planes:
        return output
    rest = padded if contract.residual else keras.layers.Subtract(name="chroma")([padded, planes])
    if contract.scale == 1:
        rest = keras.layers.Cropping2D(contract.halo, name="crop")(rest)
    else:
        rest = keras.layers.Cropping2D(contract.halo - BICUBIC_RADIUS, name="crop")(rest)
        rest = BicubicUpsample(contract.scale, name="bicubic")(rest)
    return keras.layers.Add(name="add")([rest, output])


@serializable
class Upscaler(keras.Model):
    """output = bicubic(image) + network(image or its luma), for NHWC float images of any size.

    Args:
        network: Maps luma or RGB, with `halo` extra pixels on each side, to the same planes at `scale` times the
            size without them. A second input, if it has one, is the noise level: [batch, 1, 1, 1], with white as 1.
        scale: The enlargement. With 1, the model only cleans.
        halo: How far the network sees, in input pixels: at least 2.
        channels: 3 for RGB, 1 for grey.
        residual: True if the network predicts what bicubic misses. False if it predicts the planes themselves, in
            0..1, as the papers' do.
        origin: The builder's "architecture" and "shape", so that training can build it at another scale.
        denoise: The noise level, in 255ths of white. Without one, a call uses 0 and `upscale` estimates it.
    """

    def __init__(
        self,
        network: keras.Model,
        scale: int,
        halo: int,
        channels: int = 3,
        residual: bool = True,
        origin: Config | None = None,
        denoise: float | None = None,
        **kwargs: Any,
    ) -> None:
        if channels not in (1, 3):
            raise InputError(f"channels must be 1 or 3; received {channels!r}")
        # An ensemble, or a network that is not built yet, states no inputs.
        core = network.model if isinstance(network, DihedralEnsemble) else network
        inputs = getattr(core, "inputs", None) or [keras.Input((None, None, 1))]
        # Whether any range will do is found by running the model, and is not taken on trust.
        contract = Contract(checked_scale(scale, least=1), halo, channels, inputs[0].shape[-1], residual, False)
        contract = replace(contract, denoises=len(inputs) == 2, denoise=denoise)
        contract.check_denoise(denoise)
        with keras_defaults():
            image = keras.Input((None, None, channels), name="image")
            super().__init__(inputs=image, outputs=_framed(image, network, contract), **kwargs)
        self.network, self.contract = network, contract
        # As text, because Keras would wrap a dict for tracking and walk it on every save.
        self._origin = json.dumps(origin or {})

    scale = property(attrgetter("contract.scale"))
    halo = property(attrgetter("contract.halo"))
    channels = property(attrgetter("contract.channels"))
    residual = property(attrgetter("contract.residual"))
    denoise = property(attrgetter("contract.denoise"))

    @property
    def origin(self) -> Config:
        return json.loads(self._origin)

    def rebuilt(self, **changes: Any) -> Upscaler:
        """The same model, sharing its weights, with some constructor arguments changed."""
        return Upscaler(**{**self._arguments(), **changes})

    def detached(self, **changes: Any) -> Upscaler:
        """Like `rebuilt`, but a copy: with weights of its own, no optimiser, and outside any strategy."""
        config = self.get_config() | changes
        config["network"].pop("compile_config", None)
        copy = Upscaler.from_config(config)
        copy.set_weights(self.get_weights())
        return copy

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Keras's own. Of two specialists only one learns, so the strength is fixed, and `upscale` runs that one."""
        with warnings.catch_warnings():
            if isinstance(self.network, Specialists):
                self.contract = replace(self.contract, denoise=self.denoise or 0)
                warnings.filterwarnings("ignore", "Gradients do not exist")
            return super().fit(*args, **kwargs)

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            if tf.executing_eagerly() and not keras.tree.is_nested(inputs) and not training:
                return self._graph(tf.cast(inputs, self.input.dtype))
        return super().call(inputs, training=training, mask=mask)

    @functools.cached_property
    def _graph(self) -> Callable[[Tensor], Tensor]:
        """One trace for all sizes, so that a direct call is as fast as a compiled one."""
        import tensorflow as tf

        signature = [tf.TensorSpec(self.input.shape, self.input.dtype)]
        return tf.function(super().call, input_signature=signature, autograph=False).get_concrete_function()

    def _arguments(self) -> Config:
        names = "network", "scale", "halo", "channels", "residual", "origin", "denoise", "name"
        return {name: getattr(self, name) for name in names}

    def get_config(self) -> Config:
        network = keras.saving.serialize_keras_object(self.network)
        return {**self._arguments(), "network": network, "format_version": FORMAT_VERSION}

    @classmethod
    @keras_defaults()
    def from_config(cls, config: Config) -> Upscaler:
        config = dict(config)
        version = config.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError("the model was saved by a newer keras_symsr: upgrade to open it")
        if version == 1 and config["origin"].get("architecture") == "symsr":
            config["origin"] = config["origin"] | {"shape": config["origin"]["shape"] | {"gated": False}}
        return cls(**{**config, "network": keras.saving.deserialize_keras_object(config["network"])})


def as_upscaler(model: keras.Model) -> keras.Model:
    """Moves an ensemble around one of our models to around its network, since bicubic is symmetric already."""
    if not isinstance(model, DihedralEnsemble):
        return model
    inner = as_upscaler(model.model)
    if not isinstance(inner, Upscaler) or inner.contract.denoises:
        return model
    return inner.rebuilt(network=DihedralEnsemble(inner.network, model.reduction), origin=None)


def adjusted(model: keras.Model, channels: int | None = None, denoise: float | None = None) -> keras.Model:
    """One of our models, or an ensemble of one, for other channels or another strength. It shares the weights."""
    if isinstance(model, DihedralEnsemble):
        inner = adjusted(model.model, channels, denoise)
        return model if inner is model.model else DihedralEnsemble(inner, model.reduction)
    if not isinstance(model, Upscaler):
        Contract(1).check_denoise(denoise)
        return model
    wanted = {"channels": channels, "denoise": denoise}
    changes = {name: value for name, value in wanted.items() if value not in (None, getattr(model, name))}
    return model.rebuilt(**changes) if changes else model
