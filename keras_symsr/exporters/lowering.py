"""A `Network` and its frame as standard operators, written once for every format.

Other runtimes make a pass over memory for each operator, so whatever is linear is folded into a neighbouring kernel:
the range of bytes, their rounding, the colours, and a fixed noise level. The skip is added before the sub-pixels are
spread, where channels are many and pixels few.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import BICUBIC_RADIUS, LUMA_WEIGHTS, subpixel_taps
from keras_symsr.runtime.network import Conv, Gated, Leaky, Network

type Map = Any
# In the name of each convolution that may lose precision.
LEARNT = "learnt"
# Runtimes compute this many outputs of a convolution in the time of one.
_LANES = 16


class Operators(Protocol):
    """One format's operators, on feature maps in the layout that it likes. Kernels are [row, column, in, out]."""

    def conv(self, x: Map, kernel: np.ndarray, bias: np.ndarray | None = None, name: str = "") -> Map: ...
    def activate(self, x: Map, activation: str | Leaky) -> Map: ...
    def magnitude(self, x: Map, channels: int) -> Map: ...
    def mean(self, x: Map, channels: int, plus: float) -> Map: ...
    def gated(self, x: Map, gain: Map, divisor: Map, channels: int) -> Map: ...
    def add(self, a: Map, b: Map) -> Map: ...
    def shift(self, x: Map, pixel: Map) -> Map: ...
    def either(self, pixel: Map, if_positive: Map, otherwise: Map) -> Map: ...
    def ordered(self, a: Map, b: Map) -> tuple[Map, Map]: ...
    def concatenate(self, maps: Sequence[Map]) -> Map: ...
    def crop(self, x: Map, margin: int) -> Map: ...
    def spread(self, x: Map, scale: int, margin: int) -> Map:
        """Sub-pixels to pixels, of a map that is `margin` larger than the image on each side."""


def _bicubic_kernel(scale: int, colours: np.ndarray) -> np.ndarray:
    taps = subpixel_taps(scale)
    return np.einsum("yi,xj,cd->yxcijd", taps, taps, colours).reshape(len(taps), len(taps), len(colours), -1)


def _colour_matrix(channels: int, new_channels: int) -> np.ndarray:
    if channels > new_channels:
        return LUMA_WEIGHTS[:, None]
    return np.eye(channels) if channels == new_channels else np.ones((1, new_channels))


@dataclass(frozen=True)
class Lowering:
    ops: Operators
    network: Network
    epsilon: float
    # In 255ths of white: a number, or a map of one pixel.
    denoise: float | Map

    @property
    def _is_input(self) -> bool:
        return not isinstance(self.denoise, int | float)

    def _mixed(self, x: Map, matrix: np.ndarray) -> Map:
        return x if np.array_equal(matrix, np.eye(len(matrix))) else self.ops.conv(x, matrix[None, None])

    def _gate(self, x: Map, gate: Gated) -> Map:
        ops, channels = self.ops, gate.mix.shape[3]
        mix, from_level = gate.mix[:, :, :channels], gate.mix[0, 0, channels:] / 255
        fixed = 0 if self._is_input else self.denoise
        magnitude = ops.magnitude(x, channels)
        gain = ops.conv(magnitude, mix, fixed * from_level[0] if fixed else None, LEARNT + "_mix")
        divisor = ops.mean(magnitude, channels, self.epsilon + fixed / 255)
        if self._is_input:
            gain = ops.shift(gain, self._mixed(self.denoise, from_level))
            divisor = ops.shift(divisor, self._mixed(self.denoise, np.array([[1 / 255]])))
        return ops.gated(x, gain, divisor, channels)

    def _stack(self, x: Map, convs: Sequence[Conv]) -> Map:
        for number, (kernel, bias, activation, _) in enumerate(convs):
            # Rounded, a first kernel would no longer sum to zero, and flat would not stay flat.
            x = self.ops.conv(x, kernel, bias, LEARNT if number else "")
            if isinstance(activation, Gated):
                x = self._gate(x, activation)
            elif activation != "linear":
                x = self.ops.activate(x, activation)
        return x

    def _detail(self, x: Map, colours: np.ndarray) -> Map:
        """The branches, pooled, and then multiplied by `colours`."""
        branches, merge = self.network.branches, self.network.merge
        *trunk, head = branches[0]
        if len(branches) == 1 and merge is None and head.activation == "linear":
            # The head makes the colours itself where that is free. Otherwise it fills its lanes with zeros.
            lanes = max(_LANES, len(colours))
            early = colours if colours.shape[1] <= lanes else np.eye(len(colours), lanes)
            x = self._stack(x, [*trunk, Conv(head.kernel @ early, None if head.bias is None else head.bias @ early)])
            return x if early is colours else self._mixed(x, early.T @ colours)
        results = [self._stack(x, branch) for branch in branches]
        if merge is not None:
            return self._mixed(self.ops.concatenate(results), merge @ colours)
        if len(results) == 1:
            return self._mixed(results[0], colours)
        return self._mixed(self.ops.add(*d4.middle_two(results, self.ops.ordered)), colours / 2)

    def _specialists_detail(self, x: Map, colours: np.ndarray) -> Map:
        """Where the strength is an input, both specialists run: branches are beyond some runtimes."""

        def detail(network: Network, denoise: float | Map) -> Map:
            return replace(self, network=network, denoise=denoise)._detail(x, colours)

        if not self.network.clean:
            return self._detail(x, colours)
        if not self._is_input:
            return detail(self.network.at(self.denoise), self.denoise)
        return self.ops.either(self.denoise, self._detail(x, colours), detail(self.network.clean, 0))

    def run(self, padded: Map, is_bytes: bool) -> tuple[Map, int]:
        """From the mirrored image to the result's sub-pixels, and how many lie along a side.

        Bytes come as floats in 0..255, and leave with a half added, so that truncating rounds them.
        """
        ops, network, contract = self.ops, self.network, self.network.contract
        scale, channels, white = contract.scale, contract.channels, 255 if is_bytes else 1
        margin = (contract.halo or 0) - BICUBIC_RADIUS
        to_planes, from_planes = _colour_matrix(channels, contract.planes), _colour_matrix(contract.planes, channels)
        x = self._mixed(padded, to_planes / white)
        if network.on_bicubic:
            x = ops.spread(ops.conv(x, _bicubic_kernel(scale, np.eye(contract.planes))), scale, margin)
        colours = np.kron(np.eye(network.subpixels**2), from_planes * white)
        detail = self._specialists_detail(ops.crop(x, network.trim), colours)
        # A network that gives the planes themselves leaves only the chroma to bicubic.
        skipped = np.eye(channels) - (0 if contract.residual else to_planes @ from_planes)
        half = np.full(channels * scale**2, 0.5) if is_bytes else None
        skip = ops.conv(ops.crop(padded, margin), _bicubic_kernel(scale, skipped), half)
        return ops.add(ops.spread(skip, scale, 0) if network.on_bicubic else skip, detail), network.subpixels
