"""A network as arrays: the form between our Keras layers and every export."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_symsr.layers.common import Tensor
from keras_symsr.layers.dihedral_ensemble import median_of_eight


@dataclass(frozen=True)
class Leaky:
    """A PReLU with one slope for all channels."""

    slope: float


@dataclass(frozen=True, eq=False)
class Gated:
    """A `Gate`, by its 1x1 kernel."""

    mix: np.ndarray

    def widened(self, adding: int) -> "Gated":
        width = self.mix.shape[3]
        # Dead channels lower the gate's mean.
        return Gated(np.pad(self.mix, [(0, 0)] * 2 + [(0, adding)] * 2) * (width / (width + adding)))


class Conv(NamedTuple):
    """A `valid` convolution and what follows it."""

    kernel: np.ndarray
    bias: np.ndarray | None = None
    # A string is the name of a Keras activation.
    activation: str | Leaky | Gated = "linear"

    @property
    def macs(self) -> int:
        return self.kernel.size + (self.activation.mix.size if isinstance(self.activation, Gated) else 0)


@dataclass(frozen=True)
class FoldedNetwork:
    """Parallel stacks of convolutions on a luma plane, merged into `subpixels` squared outputs."""

    branches: list[list[Conv]]
    # A 1x1 kernel over all the branches' outputs. Without it, eight branches are pooled by their median.
    merge: np.ndarray | None = None
    subpixels: int = 1
    # SRCNN runs on the bicubic enlargement by this factor, less `trim` pixels on each side.
    enlargement: int = 1
    trim: int = 0

    @property
    def macs(self) -> int:
        """Multiply-accumulates per input pixel, in the learnt convolutions."""
        return sum(conv.macs for branch in self.branches for conv in branch) * self.enlargement**2

    def widened(self, multiple: int, below: int | None = None) -> "FoldedNetwork":
        """Hidden layers (of fewer than `below` channels) padded with dead channels to a multiple, for SIMD kernels."""
        branches = []
        for branch in self.branches:
            convs, added = [], 0
            for n, (kernel, bias, activation) in enumerate(branch, 1):
                filters = kernel.shape[3]
                adding = -filters % multiple if n < len(branch) and (below is None or filters < below) else 0
                kernel = np.pad(kernel, [(0, 0), (0, 0), (0, added), (0, adding)])
                if isinstance(activation, Gated):
                    activation = activation.widened(adding)
                convs.append(Conv(kernel, None if bias is None else np.pad(bias, (0, adding)), activation))
                added = adding
            branches.append(convs)
        return replace(self, branches=branches)

    def pool(self, outputs: list[Tensor]) -> Tensor:
        if len(outputs) == 1:
            return outputs[0]
        if self.merge is None:
            return median_of_eight(outputs)
        return ops.conv(ops.concatenate(outputs, axis=-1), self.merge, data_format="channels_last")
