"""Starting one network from another's weights."""

from collections.abc import Iterator

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import keys_cubic
from keras_symsr.layers.gate import Gate
from keras_symsr.models.upscaler import Upscaler


def leaf_layers(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from leaf_layers(layer)
        else:
            yield layer.mix if isinstance(layer, Gate) else layer


def _adapted_head(head: np.ndarray, old_scale: int, scale: int, shape: tuple[int, ...]) -> np.ndarray | None:
    """A sub-pixel kernel or bias resampled to another scale, and cut to SEF's outputs where needed."""
    if head.shape[-1] != old_scale**2:
        return None
    centres = (np.arange(scale) + 0.5) * old_scale / scale - 0.5
    mix = keys_cubic(np.arange(old_scale)[:, None] - centres)
    head = head @ np.kron(mix / mix.sum(axis=0), mix / mix.sum(axis=0))
    if shape[-1] != scale**2:
        head = head[..., d4.sef_subpixels(scale)]
    if head.ndim == 4:
        margin = (shape[0] - head.shape[0]) // 2
        head = (
            np.pad(head, [(margin, margin)] * 2 + [(0, 0)] * 2) if margin >= 0 else head[-margin:margin, -margin:margin]
        )
    return head


def warm_start(model: Upscaler, source: Upscaler) -> None:
    """Copies each weight whose layer has the same name and shape, and adapts the last layer to the scale."""
    donors = {layer.name: layer for layer in leaf_layers(source.network)}
    copied = 0
    for layer in leaf_layers(model.network):
        if layer.name not in donors:
            continue
        for weight, value in zip(layer.weights, donors[layer.name].get_weights(), strict=False):
            if layer.name == "head" and value.shape != tuple(weight.shape):
                value = _adapted_head(value, source.scale, model.scale, tuple(weight.shape))
            if value is not None and value.shape == tuple(weight.shape):
                weight.assign(value)
                copied += 1
    if not copied or model.residual != source.residual:
        raise InputError(f"{model.name} cannot start from {source.name}: their layers do not match")
