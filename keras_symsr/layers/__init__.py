"""Keras layers. All take channels-last images of any height and width."""

import keras  # noqa: F401  # First, so that the registration hook never meets a half-imported layer.

from keras_symsr.layers.bicubic_upsample import BicubicUpsample
from keras_symsr.layers.d4_conv2d import D4Conv2D
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.layers.dihedral_ensemble import DihedralEnsemble
from keras_symsr.layers.dihedral_transforms import DihedralTransforms
from keras_symsr.layers.gate import Gate
from keras_symsr.layers.level import Level
from keras_symsr.layers.luma import Luma
from keras_symsr.layers.mirror_pad import MirrorPad
from keras_symsr.layers.sef_depth_to_space import SEFDepthToSpace
from keras_symsr.layers.specialists import Specialists
from keras_symsr.layers.zero_sum_conv2d import ZeroSumConv2D

__all__ = [
    "BicubicUpsample",
    "D4Conv2D",
    "DepthToSpace",
    "DihedralEnsemble",
    "DihedralTransforms",
    "Gate",
    "Level",
    "Luma",
    "MirrorPad",
    "SEFDepthToSpace",
    "Specialists",
    "ZeroSumConv2D",
]
