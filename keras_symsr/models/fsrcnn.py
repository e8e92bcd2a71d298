"""FSRCNN (Dong et al. 2016), plain and with the single-entry filter (SEF) of Donné et al. 2017."""

import keras

from keras_symsr.layers.common import checked_scale
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.layers.dihedral_transforms import DihedralTransforms
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.layers.sef_depth_to_space import SEFDepthToSpace
from keras_symsr.models.initializers import NearIdentity
from keras_symsr.models.plain_layers import first_conv, head_conv, hidden_conv, prelu
from keras_symsr.models.upscaler import Upscaler


def _head_size(scale: int) -> int:
    """The side of the sub-pixel convolution that equals the paper's 9x9 deconvolution."""
    return 5 if checked_scale(scale) == 2 else 3


def _layers(scale: int, d: int, s: int, m: int, outputs: int, literal: bool) -> list[keras.Layer]:
    convolutions = [
        first_conv(d, 5, literal),
        hidden_conv(1, s, 1, literal),
        *[hidden_conv(2 + n, s, 3, literal, NearIdentity()) for n in range(m)],
        hidden_conv(2 + m, d, 1, literal),
    ]
    layers = [keras.Input((None, None, 1))]
    for n, convolution in enumerate(convolutions):
        layers += [convolution, prelu(n)]
    return [*layers, head_conv(outputs, _head_size(scale), literal)]


def _framed(network: keras.Model, architecture: str, scale: int, channels: int, **shape: int) -> Upscaler:
    halo = 2 + shape["m"] + _head_size(scale) // 2
    origin = {"architecture": architecture, "shape": shape}
    return Upscaler(network, scale, halo, channels, not shape["literal"], origin, name=f"{architecture}_x{scale}")


@keras_defaults()
def fsrcnn(scale: int = 2, d: int = 56, s: int = 12, m: int = 4, channels: int = 3, literal: bool = False) -> Upscaler:
    """FSRCNN(d, s, m): 5x5 to d channels, 1x1 to s, m of 3x3, 1x1 to d, then the sub-pixels.

    FSRCNN-s is (32, 5, 1).

    Args:
        literal: The paper's own form, with biases and no bicubic skip. It needs input in 0..1.
    """
    layers = [*_layers(scale, d, s, m, scale**2, literal), DepthToSpace(scale, name="subpixels")]
    network = keras.Sequential(layers, name="network")
    return _framed(network, "fsrcnn", scale, channels, d=d, s=s, m=m, literal=literal)


@keras_defaults()
def fsrcnn_sef(
    scale: int = 2, d: int = 56, s: int = 12, m: int = 4, channels: int = 3, literal: bool = False
) -> Upscaler:
    """`fsrcnn` predicting one corner of the sub-pixel grid, run on all eight flips and rotations."""
    assemble = SEFDepthToSpace(scale, name="subpixels")
    branch = keras.Sequential(_layers(scale, d, s, m, assemble.filters, literal), name="branch")
    luma = keras.Input((None, None, 1))
    output = assemble([branch(x) for x in DihedralTransforms(name="transforms")(luma)])
    network = keras.Model(luma, output, name="network")
    return _framed(network, "fsrcnn_sef", scale, channels, d=d, s=s, m=m, literal=literal)
