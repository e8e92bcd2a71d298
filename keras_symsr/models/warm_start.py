"""Starting one network from another's weights."""

from collections.abc import Iterator

import keras
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import keys_cubic
from keras_symsr.layers.d4_conv2d import D4Conv2D
from keras_symsr.layers.gate import Gate
from keras_symsr.models.initializers import NearIdentity
from keras_symsr.models.upscaler import Upscaler


def leaf_layers(model: keras.Model) -> Iterator[keras.Layer]:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from leaf_layers(layer)
        else:
            yield layer.mix if isinstance(layer, Gate) else layer


def _resized(kernel: np.ndarray, size: int) -> np.ndarray:
    margin = (size - len(kernel)) // 2
    return (
        np.pad(kernel, [(margin, margin)] * 2 + [(0, 0)] * 2) if margin >= 0 else kernel[-margin:margin, -margin:margin]
    )


def _adapted_head(head: np.ndarray, old: Upscaler, new: Upscaler, outputs: int) -> np.ndarray:
    """A sub-pixel kernel or bias resampled to another scale and planes, and cut to SEF's outputs where needed."""
    old_planes, planes = old.contract.planes, new.contract.planes
    if head.shape[-1] != old_planes * old.scale**2 or head.shape[-1] == outputs:
        return head
    centres = (np.arange(new.scale) + 0.5) * old.scale / new.scale - 0.5
    mix = keys_cubic(np.arange(old.scale)[:, None] - centres)
    colours = np.eye(planes) if planes == old_planes else np.full((old_planes, planes), 1 / old_planes)
    head = head @ np.kron(np.kron(mix / mix.sum(axis=0), mix / mix.sum(axis=0)), colours)
    return head if head.shape[-1] == outputs else head[..., d4.sef_subpixels(new.scale)]


def _donor_channels(old_fields: str, fields: str) -> np.ndarray:
    """For each channel, the old one that it copies, or -1. The fields of each kind take the old ones in turn."""
    donors: dict[str, list[np.ndarray]] = {}
    start = 0
    for field in old_fields.replace("rgb1", "1+1+1").split("+"):
        count = d4.channel_permutations(field).shape[1]
        donors.setdefault(field.strip(), []).append(start + np.arange(count))
        start += count
    channels = []
    for field in fields.replace("rgb1", "1+1+1").split("+"):
        queue = donors.get(field.strip()) or [np.full(d4.channel_permutations(field).shape[1], -1)]
        channels.append(queue[0])
        queue.append(queue.pop(0))
    return np.concatenate(channels)


def _widened(kernel: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Copies of a channel share the weights that read it, plus `noise` that cancels, so that they can grow apart."""
    copies = (inputs[:, None] == inputs) & (inputs >= 0)
    shares = copies / np.maximum(1, copies.sum(axis=1, keepdims=True))
    copied = shares.diagonal()[:, None] * kernel[:, :, inputs][..., outputs]
    # A channel with no donor starts as noise, and is read faintly.
    return np.where(outputs < 0, noise, copied + np.where(inputs[:, None] < 0, 0.01 * noise, noise - shares @ noise))


def _adapted(layer: keras.Layer, donor: keras.Layer, value: np.ndarray, old: Upscaler, new: Upscaler) -> np.ndarray:
    shape = tuple(layer.weights[0].shape)
    if isinstance(donor, D4Conv2D):
        value = keras.ops.convert_to_numpy(donor.effective_kernel())
    if layer.name == "head":
        value = _adapted_head(value, old, new, shape[-1])
    if value.ndim == 4 and layer.name in ("conv_0", "head"):
        value = _resized(value, shape[0])
    if not (isinstance(layer, D4Conv2D) and isinstance(donor, D4Conv2D)) or len(value) != shape[0]:
        return value
    outputs = np.arange(shape[3]) if layer.name == "head" else _donor_channels(donor.fields_out, layer.fields_out)
    # Colour planes are no copies of each other, so noise between them would not cancel.
    size = value.std() * (0.2 if layer.name == "conv_0" else 1)
    noise = keras.ops.convert_to_numpy(keras.random.normal(shape, stddev=size))
    return _widened(value, _donor_channels(donor.fields_in, layer.fields_in), outputs, noise)


def warm_start(model: Upscaler, source: Upscaler) -> None:
    """Copies each layer of the same name, adapted to the new scale, colours and, for SymSR, width."""
    donors = {layer.name: layer for layer in leaf_layers(source.network)}
    copied = 0
    for layer in leaf_layers(model.network):
        initializer = getattr(layer, "kernel_initializer", None)
        if layer.name in donors:
            for weight, value in zip(layer.weights, donors[layer.name].get_weights(), strict=False):
                value = _adapted(layer, donors[layer.name], value, source, model)
                if value.shape == tuple(weight.shape):
                    weight.assign(value)
                    copied += 1
        elif isinstance(initializer, NearIdentity):
            # A layer added to a trained network should at first change little.
            layer.kernel.assign(type(initializer)(initializer.noise / 20)(layer.kernel.shape))
    if not copied or model.residual != source.residual:
        raise InputError(f"{model.name} cannot start from {source.name}: their layers do not match")
