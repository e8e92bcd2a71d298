"""The frame around every network: mirror, network on luma, bicubic on colour."""

import functools
import json
from collections.abc import Callable
from typing import Any

import keras

from keras_symsr.errors import InputError
from keras_symsr.imaging.resize import BICUBIC_RADIUS
from keras_symsr.layers.bicubic_upsample import BicubicUpsample
from keras_symsr.layers.common import Config, Tensor, checked_scale, serializable
from keras_symsr.layers.luma import Luma
from keras_symsr.layers.mirror_pad import MirrorPad

FORMAT_VERSION = 2


@serializable
class Upscaler(keras.Model):
    """output = bicubic(image) + network(luma(image)), for NHWC float images of any size.

    Args:
        network: Maps a luma plane with `halo` extra pixels on each side to one plane `scale` times
            the size of the plane without them.
        scale: The enlargement.
        halo: How far the network sees, in input pixels: at least 2.
        channels: 3 for RGB, 1 for grey.
        residual: True if the network predicts what bicubic misses, and has no biases, so that any
            range of values will do. False if it predicts the luma itself, in 0..1, as the papers' do.
        origin: The builder's "architecture" and "shape", so that training can build it at another scale.
    """

    def __init__(
        self,
        network: keras.Model,
        scale: int,
        halo: int,
        channels: int = 3,
        residual: bool = True,
        origin: Config | None = None,
        **kwargs: Any,
    ) -> None:
        if channels not in (1, 3):
            raise InputError(f"channels must be 1 or 3; received {channels!r}")
        image = keras.Input((None, None, channels), name="image")
        padded = MirrorPad(halo, name="mirror")(image)
        luma = Luma(name="luma")(padded) if channels == 3 else padded
        output = network(luma)
        if residual or channels == 3:
            rest = padded if residual else keras.layers.Subtract(name="chroma")([padded, luma])
            rest = keras.layers.Cropping2D(halo - BICUBIC_RADIUS, name="crop")(rest)
            output = keras.layers.Add(name="add")([BicubicUpsample(checked_scale(scale), name="bicubic")(rest), output])
        super().__init__(inputs=image, outputs=output, **kwargs)
        self.network = network
        # As text, because Keras would wrap a dict for tracking and walk it on every save.
        self._origin = json.dumps(origin or {})
        self.scale, self.halo, self.channels, self.residual = scale, halo, channels, residual

    @property
    def origin(self) -> Config:
        return json.loads(self._origin)

    def rebuilt(self, **changes: Any) -> "Upscaler":
        """The same model, sharing its weights, with some constructor arguments changed."""
        return Upscaler(**{**self._arguments(), **changes})

    def detached(self, **changes: Any) -> "Upscaler":
        """Like `rebuilt`, but a copy: with weights of its own, no optimiser, and outside any strategy."""
        config = self.get_config() | changes
        config["network"].pop("compile_config", None)
        copy = Upscaler.from_config(config)
        copy.set_weights(self.get_weights())
        return copy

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
        return {
            name: getattr(self, name) for name in ("network", "scale", "halo", "channels", "residual", "origin", "name")
        }

    def get_config(self) -> Config:
        network = keras.saving.serialize_keras_object(self.network)
        return {**self._arguments(), "network": network, "format_version": FORMAT_VERSION}

    @classmethod
    def from_config(cls, config: Config) -> "Upscaler":
        config = dict(config)
        version = config.pop("format_version")
        if version > FORMAT_VERSION:
            raise InputError("the model was saved by a newer keras_symsr: upgrade to open it")
        if version == 1 and config["origin"].get("architecture") == "symsr":
            config["origin"] = config["origin"] | {"shape": config["origin"]["shape"] | {"gated": False}}
        return cls(**{**config, "network": keras.saving.deserialize_keras_object(config["network"])})
