"""A `.keras` file's network as arrays, read from the same config and weights that Keras would load.

Ties are averaged, and flips and rotations move from the picture onto the kernels. The graph is followed edge by edge,
and only layers whose every setting is understood are taken. Anything else is left to Keras.
"""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import h5py
import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.runtime.network import EPSILON, FORMAT_VERSION, Contract, Conv, Gated, Leaky, Network, NotFoldableError

_PLAIN_CONV = {"padding": "valid", "strides": [1, 1], "dilation_rate": [1, 1], "groups": 1}
# The network's second input.
_LEVEL = "level"


@dataclass(frozen=True)
class _Signal:
    """A tensor of the graph, as the convolutions that make it from the upright picture."""

    branches: tuple[tuple[Conv, ...], ...] = ((),)
    merge: np.ndarray | None = None
    subpixels: int = 1
    # The transform that the tensor has been given, and that is yet to be undone.
    turn: d4.Element | None = None
    enlargement: int = 1
    trim: int = 0

    @property
    def stack(self) -> tuple[Conv, ...]:
        """The convolutions so far, if more may follow."""
        _require(len(self.branches) == 1 and self.subpixels == 1, "a layer follows the output")
        return self.branches[0]


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotFoldableError(otherwise)


class _Layer:
    """A layer's entry in the config, and the group of the weights file that Keras keeps it in."""

    def __init__(self, entry: dict[str, Any], weights: Callable[[str], np.ndarray], path: str) -> None:
        self.entry, self.config, self._weights, self._path = entry, entry["config"], weights, path
        registered = entry.get("registered_name") or ""
        is_keras = entry["module"].split(".")[0] == "keras"
        _require(is_keras or registered == f"keras_symsr>{entry['class_name']}", f"{registered} is not ours")
        self.kind = entry["class_name"]
        policy = self.config.get("dtype", "float32")
        _require((policy["config"]["name"] if isinstance(policy, dict) else policy) == "float32", "not float32")
        _require(self.config.get("data_format", "channels_last") == "channels_last", "not channels-last")

    def attribute(self, name: str) -> _Layer:
        return _Layer(self.config[name], self._weights, f"{self._path}/{name}")

    def layers(self, *keys: str) -> Iterator[_Layer]:
        """Those under the config's `keys`, or its "layers". Keras names each one's group by its class and a count."""
        seen: Counter[str] = Counter()
        for entry in [self.config[key] for key in keys] or self.config["layers"]:
            name = re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", entry["class_name"])).lower()
            yield _Layer(entry, self._weights, f"{self._path}/layers/{name}" + (f"_{seen[name]}" if seen[name] else ""))
            seen[name] += 1

    def weight(self, number: int) -> np.ndarray:
        return self._weights(f"{self._path}/vars/{number}")


def _array(file: h5py.File, path: str) -> np.ndarray:
    stored = file[path]
    # HDF5 can point to other files, and can declare far more than it holds.
    is_inside = stored.file == file and not stored.external and not stored.is_virtual
    _require(is_inside and stored.dtype == np.float32 and stored.id.get_storage_size() == stored.nbytes, "odd HDF5")
    return stored[()]


def _conv(layer: _Layer) -> Conv:
    config, kernel = layer.config, layer.weight(0)
    if layer.kind == "D4Conv2D":
        fields = config["fields_in"], config["fields_out"]
        _require(kernel.shape == d4.kernel_shape(config["kernel_size"], *fields), "the weights do not fit")
        conv = Conv(d4.tied(kernel, *fields), fields=config["fields_out"])
    else:
        _require(layer.kind in ("Conv2D", "ZeroSumConv2D") and config.items() >= _PLAIN_CONV.items(), "not plain")
        _require(isinstance(config["activation"], str) and not config.get("lora_rank"), "not plain")
        _require([*kernel.shape[:2], kernel.shape[3]] == [*config["kernel_size"], config["filters"]], "does not fit")
        conv = Conv(kernel, layer.weight(1) if config["use_bias"] else None, config["activation"])
    if layer.kind == "ZeroSumConv2D" or config.get("zero_sum"):
        return conv._replace(kernel=conv.kernel - conv.kernel.mean(axis=(0, 1)))
    return conv


def _turned(conv: Conv, element: d4.Element | None) -> Conv:
    """What gives, on a picture, what `conv` gives on the transformed picture, turned back."""
    return conv._replace(kernel=element.inverse.apply(conv.kernel)) if element else conv


def _convolved(layer: _Layer, x: _Signal) -> _Signal:
    return replace(x, branches=((*x.stack, _turned(_conv(layer), x.turn)),))


def _activated(x: _Signal, activation: Leaky | Gated) -> _Signal:
    *earlier, last = x.stack
    _require(last.activation == "linear", "two activations in a row")
    return replace(x, branches=((*earlier, last._replace(activation=activation)),))


def _prelu(layer: _Layer, x: _Signal) -> _Signal:
    return _activated(x, Leaky(layer.weight(0).item()))


def _gate(layer: _Layer, x: _Signal, level: object = None) -> _Signal:
    mix = _conv(layer.attribute("mix"))
    _require(layer.config["epsilon"] == EPSILON and mix.bias is None and mix.activation == "linear", "not a plain gate")
    _require(level == (_LEVEL if Gated(mix.kernel).levelled else None), "the gate's level is not the network's")
    return _activated(x, Gated(mix.kernel))


def _depth_to_space(layer: _Layer, x: _Signal) -> _Signal:
    _require(x.stack and not x.turn, "sub-pixels of a transformed picture")
    return replace(x, subpixels=layer.config["scale"])


def _transforms(layer: _Layer, x: _Signal) -> list[_Signal]:
    _require(not x.turn, "transforms of a transformed picture")
    return [replace(x, branches=(x.stack,), turn=element) for element in d4.ELEMENTS]


def _sef(layer: _Layer, *branches: _Signal) -> _Signal:
    scale = layer.config["scale"]
    _require([(x.turn, x.enlargement) for x in branches] == [(g, 1) for g in d4.ELEMENTS], "not the eight transforms")
    return _Signal(tuple(x.stack for x in branches), d4.sef_placement(scale).reshape(-1, scale**2), scale)


def _enlarged(layer: _Layer, x: _Signal) -> _Signal:
    _require(not x.stack and x.enlargement == 1, "bicubic within the network")
    return replace(x, enlargement=layer.config["scale"])


def _trimmed(layer: _Layer, x: _Signal) -> _Signal:
    (margin,) = set(np.ravel(layer.config["cropping"]).tolist())
    _require(not x.stack and x.enlargement > 1, "cropping within the network")
    return replace(x, trim=x.trim + margin)


def _pooled(inner: _Signal, reduction: str, planes: int) -> _Signal:
    """The ensemble of what makes `inner` from the picture."""
    _require(not inner.turn, "a transform is not undone")
    branches = [tuple(_turned(conv, g) for conv in branch) for g in d4.ELEMENTS for branch in inner.branches]
    orders = np.argsort(d4.channel_permutations(d4.plane_fields(planes, inner.subpixels)))
    if reduction == "mean":
        merge = np.eye(orders.shape[1], dtype=np.float32) if inner.merge is None else inner.merge
        return replace(inner, branches=tuple(branches), merge=np.concatenate([merge[:, order] / 8 for order in orders]))
    _require(reduction == "median" and len(inner.branches) == 1, "a median around another ensemble")
    for n, order in enumerate(orders):
        *trunk, (kernel, bias, activation, _) = branches[n]
        _require(not isinstance(activation, Gated), "a gate on the output")
        branches[n] = *trunk, Conv(kernel[..., order], None if bias is None else bias[order], activation)
    return replace(inner, branches=tuple(branches))


def _ensemble(layer: _Layer, x: _Signal) -> _Signal:
    _require(not x.stack and not x.turn, "an ensemble of part of the network")
    inner = _apply(next(layer.layers("model")), x)
    return _pooled(inner, layer.config["reduction"], inner.branches[0][0].kernel.shape[2])


def _sequential(layer: _Layer, x: _Signal) -> _Signal:
    for inner in layer.layers():
        x = x if inner.kind == "InputLayer" else _apply(inner, x)
    return x


def _functional(model: _Layer, *inputs: Any) -> _Signal:
    layers = {layer.config["name"]: layer for layer in model.layers()}
    names = [entry[0] for entry in np.reshape(model.config["input_layers"], (-1, 3))]
    given = dict(zip(names, inputs, strict=True))

    @cache
    def outputs(name: str, call: int) -> list[Any]:
        if name in given:
            return [given[name]]
        node = layers[name].entry["inbound_nodes"][call]
        _require(not any(node["kwargs"].values()) and len(node["args"]) == 1, f"{name} has further arguments")
        tensors = node["args"][0] if isinstance(node["args"][0], list) else node["args"]
        result = _apply(layers[name], *(tensor(*entry["config"]["keras_history"]) for entry in tensors))
        return result if isinstance(result, list) else [result]

    def tensor(name: str, call: int, index: int) -> Any:
        return outputs(name, call)[index]

    ((name, call, index),) = np.reshape(np.array(model.config["output_layers"], object), (-1, 3))
    # Here alone, Keras counts a functional model's own graph as its first call.
    return tensor(name, call - (layers[name].kind == "Functional"), index)


type _Rule = Callable[..., Any]
_RULES: dict[str, _Rule] = {
    "BicubicUpsample": _enlarged,
    "Conv2D": _convolved,
    "Cropping2D": _trimmed,
    "D4Conv2D": _convolved,
    "DepthToSpace": _depth_to_space,
    "DihedralEnsemble": _ensemble,
    "DihedralTransforms": _transforms,
    "Functional": _functional,
    "Gate": _gate,
    "PReLU": _prelu,
    "SEFDepthToSpace": _sef,
    "Sequential": _sequential,
    "ZeroSumConv2D": _convolved,
}


def _apply(layer: _Layer, *inputs: Any) -> Any:
    _require(layer.kind in _RULES, f"the layer {layer.kind}")
    return _RULES[layer.kind](layer, *inputs)


def _network(model: _Layer, reductions: tuple[str, ...] = ()) -> Network:
    if model.kind == "DihedralEnsemble":
        # Bicubic is symmetric already, so this is an ensemble around the network.
        return _network(next(model.layers("model")), (model.config["reduction"], *reductions))
    _require(model.kind == "Upscaler", "not an Upscaler")
    config, (graph,) = model.config, model.layers("network")
    if config["format_version"] > FORMAT_VERSION:
        raise InputError("the model was saved by a newer keras_symsr: upgrade to open it")
    if graph.kind != "Specialists":
        return _framed(graph, config, reductions)
    clean = _framed(graph.attribute("clean"), config | {"denoise": None}, reductions)
    damaged = _framed(graph.attribute("damaged"), config, reductions)
    _require(replace(damaged.contract, denoises=False, denoise=None) == clean.contract, "the specialists are unlike")
    _require(damaged.contract.denoises and not (clean.on_bicubic or damaged.on_bicubic), "not a plain specialist")
    return replace(damaged, clean=clean)


def _framed(graph: _Layer, config: dict[str, Any], reductions: tuple[str, ...]) -> Network:
    """A network in the frame that an `Upscaler`'s config describes."""
    scale, halo = config["scale"], config["halo"]
    _require(type(scale) is type(halo) is int, "the scale or the halo is no whole number")
    denoises = np.size(graph.config.get("input_layers")) == 6
    x = _apply(graph, _Signal(), _LEVEL) if denoises else _apply(graph, _Signal())
    planes = x.branches[0][0].kernel.shape[2]
    for reduction in reductions:
        x = _pooled(x, reduction, planes)
    contract = Contract(
        scale, halo, config["channels"], planes, config["residual"], False, denoises, config.get("denoise")
    )
    contract.check_denoise(contract.denoise)
    network = Network(contract, x.branches, x.merge, on_bicubic=x.enlargement > 1)
    _require(not x.turn and (x.subpixels, x.enlargement) in ((scale, 1), (1, scale)), "it does not enlarge as it says")
    _require(x.trim == network.trim, "its halo is not as it says")
    return replace(network, contract=replace(contract, range_free=network.is_range_free))


def read_network(content: bytes) -> Network:
    """The network of a `.keras` file that holds an `Upscaler`. Raises `NotFoldableError` for any other."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            config, weights = json.loads(archive.read("config.json")), archive.read("model.weights.h5")
        with h5py.File(io.BytesIO(weights)) as file:
            return _network(_Layer(config, cache(partial(_array, file)), ""))
    except (LookupError, ValueError, TypeError, AttributeError, OSError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        # The file is not laid out as expected. Keras either knows better, or says what is wrong with it.
        raise NotFoldableError(repr(error)) from error
