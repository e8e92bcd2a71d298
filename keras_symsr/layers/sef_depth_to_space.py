from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_symsr.imaging import d4
from keras_symsr.layers.common import Config, Shape, Tensor, checked_scale, resized_shape, serializable
from keras_symsr.layers.depth_to_space import depth_to_space
from keras_symsr.layers.dihedral_transforms import transform


@serializable
class SEFDepthToSpace(keras.layers.Layer):
    """Assembles an enlarged image from eight branches that each predict one corner of the sub-pixel grid.

    It takes a list: one network's outputs on each image from `DihedralTransforms`. The network has
    `filters` outputs, for the sub-pixels (i, j) with i <= j < ceil(scale / 2). Estimates that land on
    the same sub-pixel are averaged; `estimate_counts` says how many do.

    Example:
        >>> from keras_symsr.layers import DihedralTransforms
        >>> assemble = SEFDepthToSpace(3)
        >>> network = keras.layers.Conv2D(assemble.filters, 3, padding="same")
        >>> branches = [network(x) for x in DihedralTransforms()(ops.ones((1, 4, 5, 1)))]
        >>> tuple(assemble(branches).shape)
        (1, 12, 15, 1)
    """

    def __init__(self, scale: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = checked_scale(scale)
        self.filters = len(d4.sef_subpixels(scale))
        self.estimate_counts = d4.sef_estimate_counts(scale)
        self.input_spec = [keras.InputSpec(ndim=4, axes={-1: self.filters}) for _ in d4.ELEMENTS]

    def call(self, branches: Sequence[Tensor]) -> Tensor:
        upright = [transform(x, g.inverse) for x, g in zip(branches, d4.ELEMENTS, strict=True)]
        placement = d4.sef_placement(self.scale).reshape(1, 1, -1, self.scale**2)
        kernel = ops.convert_to_tensor(placement, self.compute_dtype)
        subpixels = ops.conv(ops.concatenate(upright, axis=-1), kernel, data_format="channels_last")
        return depth_to_space(subpixels, self.scale)

    def compute_output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return resized_shape(shapes[0], scale=self.scale, channels=1)

    def get_config(self) -> Config:
        return {**super().get_config(), "scale": self.scale}
