"""Dong et al.'s own SRCNN and FSRCNN weights, from their MATLAB files."""

import io
import os
import re
import zlib
from pathlib import Path
from typing import Any

import keras
import numpy as np
import scipy.io

from keras_symsr.errors import InputError, first_line
from keras_symsr.models.fsrcnn import fsrcnn, fsrcnn_sef
from keras_symsr.models.srcnn import srcnn
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.models.warm_start import leaf_layers, warm_start

_STUDIO_GAIN, _STUDIO_BLACK = 219 / 255, 16 / 255


def _kernel(array: np.ndarray, inputs: int, outputs: int) -> np.ndarray:
    """MATLAB's (in, taps, out), with column-major taps and its axes of length one dropped."""
    size = round((array.size / inputs / outputs) ** 0.5)
    return array.reshape(inputs, size, size, outputs).transpose(2, 1, 0, 3)


def _kernels(arrays: list[np.ndarray], biases: list[np.ndarray]) -> list[np.ndarray]:
    widths = [1] + [bias.size for bias in biases]
    return [_kernel(array, widths[n], widths[n + 1]) for n, array in enumerate(arrays)]


def _subpixel_kernel(deconvolution: np.ndarray, scale: int) -> np.ndarray:
    """The 9x9 deconvolution [9, 9, in] as a convolution to sub-pixels, aligned as the authors crop it."""
    reach = 2 if scale == 2 else 1
    taps = np.arange(scale) + (3 if scale == 3 else 4) - scale * np.arange(-reach, reach + 1)[:, None]
    # Taps past the kernel read a row and a column of zeros.
    taps = np.where((taps >= 0) & (taps < 9), taps, 9)
    gathered = np.pad(deconvolution, [(0, 1), (0, 1), (0, 0)])[taps[:, None, :, None], taps[None, :, None, :]]
    return gathered.transpose(0, 1, 4, 2, 3).reshape(*gathered.shape[:2], -1, scale**2)


def _filled(model: Upscaler, kernels: list[np.ndarray], biases: list[np.ndarray], slopes: list[float]) -> Upscaler:
    # The networks take and give studio-range luma; ours is full range.
    biases[0] = biases[0] + _STUDIO_BLACK * kernels[0].sum(axis=(0, 1, 2))
    biases[-1] = (biases[-1] - _STUDIO_BLACK) / _STUDIO_GAIN
    kernels[0], kernels[-1] = kernels[0] * _STUDIO_GAIN, kernels[-1] / _STUDIO_GAIN
    layers = list(leaf_layers(model.network))
    convolutions = [layer for layer in layers if isinstance(layer, keras.layers.Conv2D)]
    for layer, kernel, bias in zip(convolutions, kernels, biases, strict=True):
        layer.set_weights([kernel, np.broadcast_to(bias, kernel.shape[3])])
    for layer, slope in zip([layer for layer in layers if isinstance(layer, keras.layers.PReLU)], slopes, strict=True):
        layer.set_weights([np.full((1, 1, 1), slope)])
    return model


def _srcnn(stored: dict[str, Any], scale: int, channels: int) -> Upscaler:
    biases = [stored[f"biases_conv{n}"].ravel() for n in (1, 2, 3)]
    kernels = _kernels([stored[f"weights_conv{n}"] for n in (1, 2, 3)], biases)
    model = srcnn(scale, biases[0].size, biases[1].size, len(kernels[1]), channels, literal=True)
    return _filled(model, kernels, biases, [])


def _fsrcnn(stored: dict[str, Any], scale: int, channels: int) -> Upscaler:
    biases = [bias.ravel() for bias in stored["biases_conv"].ravel()]
    *arrays, last = stored["weights_conv"].ravel()
    deconvolution = _kernel(last, 1, biases[-2].size)[:, :, 0]
    kernels = [*_kernels(arrays, biases), _subpixel_kernel(deconvolution, scale)]
    slopes = [slope.item() for slope in stored["prelu_conv"].ravel()[: len(arrays)]]
    model = fsrcnn(scale, biases[0].size, biases[1].size, len(arrays) - 3, channels, literal=True)
    return _filled(model, kernels, biases, slopes)


def import_dong(
    path: str | os.PathLike[str], scale: int | None = None, channels: int = 3, sef: bool = False
) -> Upscaler:
    """Reads an SRCNN or FSRCNN `.mat` file as a model for input in 0..1.

    Args:
        scale: What the weights were trained for. The file does not say, so by default its name must, as in "x3.mat".
        sef: Keep only FSRCNN's outputs for one corner of the sub-pixel grid, and run it as `fsrcnn_sef`.
    """
    path = Path(path)
    named = re.search(r"x([234])(?!\d)", path.stem)
    scale = scale or (int(named[1]) if named else None)
    if scale not in (2, 3, 4):
        raise InputError(f"{path}: give the scale that these weights are for: 2, 3 or 4")
    try:
        stored = scipy.io.loadmat(io.BytesIO(path.read_bytes()))
        model = (_fsrcnn if "weights_conv" in stored else _srcnn)(stored, scale, channels)
    except (KeyError, ValueError, IndexError, TypeError, zlib.error, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path}: not one of Dong's SRCNN or FSRCNN files ({first_line(error)})") from error
    if not sef:
        return model
    if model.origin["architecture"] != "fsrcnn":
        raise InputError(f"{path}: SEF is for FSRCNN; wrap SRCNN in a DihedralEnsemble")
    symmetric = fsrcnn_sef(scale, channels=channels, **model.origin["shape"])
    warm_start(symmetric, model)
    return symmetric
