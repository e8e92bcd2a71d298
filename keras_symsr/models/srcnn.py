"""SRCNN (Dong et al. 2014), plain and inside the dihedral ensemble of Donné et al. 2017."""

import math
from typing import Any

import keras

from keras_symsr.imaging.resize import BICUBIC_RADIUS
from keras_symsr.layers.bicubic_upsample import BicubicUpsample
from keras_symsr.layers.common import checked_scale
from keras_symsr.layers.dihedral_ensemble import DihedralEnsemble
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.models.plain_layers import first_conv, head_conv, hidden_conv
from keras_symsr.models.upscaler import Upscaler


def _branch(n1: int, n2: int, f2: int, literal: bool) -> keras.Sequential:
    layers = [
        keras.Input((None, None, 1)),
        first_conv(n1, 9, literal, activation="relu"),
        hidden_conv(1, n2, f2, literal, activation="relu"),
        head_conv(1, 5, literal),
    ]
    return keras.Sequential(layers, name="branch")


def _on_bicubic(refine: keras.Model, architecture: str, scale: int, channels: int, **shape: Any) -> Upscaler:
    reach = 4 + shape["f2"] // 2 + 2
    whole_pixels = math.ceil(reach / checked_scale(scale))
    luma = keras.Input((None, None, 1))
    enlarged = BicubicUpsample(scale, name="enlarge")(luma)
    output = refine(keras.layers.Cropping2D(whole_pixels * scale - reach, name="trim")(enlarged))
    network = keras.Model(luma, output, name="network")
    halo, origin = BICUBIC_RADIUS + whole_pixels, {"architecture": architecture, "shape": shape}
    return Upscaler(network, scale, halo, channels, not shape["literal"], origin, name=f"{architecture}_x{scale}")


@keras_defaults()
def srcnn(
    scale: int = 2, n1: int = 64, n2: int = 32, f2: int = 1, channels: int = 3, literal: bool = False
) -> Upscaler:
    """SRCNN 9-f2-5 with n1 and n2 channels, on the bicubic enlargement.

    Args:
        literal: The paper's own form, with biases and no bicubic skip. It needs input in 0..1.
    """
    return _on_bicubic(_branch(n1, n2, f2, literal), "srcnn", scale, channels, n1=n1, n2=n2, f2=f2, literal=literal)


@keras_defaults()
def srcnn_sym(
    scale: int = 2,
    n1: int = 64,
    n2: int = 32,
    f2: int = 1,
    channels: int = 3,
    literal: bool = False,
    reduction: str = "mean",
) -> Upscaler:
    """`srcnn` inside a `DihedralEnsemble`."""
    ensemble = DihedralEnsemble(_branch(n1, n2, f2, literal), reduction, name="ensemble")
    return _on_bicubic(
        ensemble, "srcnn_sym", scale, channels, n1=n1, n2=n2, f2=f2, literal=literal, reduction=reduction
    )
