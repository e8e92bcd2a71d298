"""What a model is, without Keras: its contract, and its network as arrays."""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import BICUBIC_RADIUS, LUMA_WEIGHTS

FORMAT_VERSION = 4
# A gate's epsilon up to this only keeps 0 / 0 away, and is far below any picture's contrast.
EPSILON = 1e-12
# That would round to zero in float16. This one, and its reciprocal, are normal numbers there.
HALF_EPSILON = 2.0**-14
MOST_DENOISE = 50
ACTIVATIONS = "linear", "relu", "tanh", "sigmoid"
# Past these, compiling would take longer than importing Keras.
_MOST_SCALE, _MOST_SIZE, _MOST_CHANNELS, _MOST_GATED_CHANNELS, _MOST_BRANCHES = 8, 15, 1024, 128, 64


class NotFoldableError(Exception):
    """The model is not one that a `Network` can stand for. It runs through Keras."""


@dataclass(frozen=True)
class Contract:
    """What a model promises, whoever built it and wherever it runs."""

    scale: int
    # How far it sees, in input pixels. None where that is not known.
    halo: int | None = BICUBIC_RADIUS
    # What the model takes and gives: 1 for grey, 3 for RGB.
    channels: int = 3
    # What its network takes and gives: 1 for luma, 3 for RGB.
    planes: int = 1
    # Whether the network gives what bicubic misses, or the planes themselves.
    residual: bool = True
    # Whether f(a * x + b) = a * f(x) + b for a > 0. If not, input must be in 0..1.
    range_free: bool = True
    # Whether the network takes a noise level, and the one that the model fixes, in 255ths of white.
    denoises: bool = False
    denoise: float | None = None

    def check_denoise(self, denoise: float | None) -> None:
        """Refuses a strength that is none, or that this model could not heed."""
        if denoise is not None and not (
            isinstance(denoise, int | float | numbers.Real) and 0 <= denoise <= MOST_DENOISE
        ):
            raise InputError(f"denoise must be a number from 0 to {MOST_DENOISE}; received {denoise!r}")
        if denoise and not self.denoises:
            raise InputError("this model has no strength to set: denoise is for symsr_photo, symsr_text and their like")


@dataclass(frozen=True)
class Leaky:
    """A PReLU with one slope for all channels."""

    slope: float


@dataclass(frozen=True, eq=False)
class Gated:
    """A `Gate`, by its 1x1 kernel. One more input than outputs is the noise level."""

    mix: np.ndarray

    @property
    def levelled(self) -> bool:
        return self.mix.shape[2] > self.mix.shape[3]


class Conv(NamedTuple):
    """A `valid` convolution and what follows it."""

    kernel: np.ndarray
    bias: np.ndarray | None = None
    activation: str | Leaky | Gated = "linear"
    # How D4 permutes the outputs, if the kernel may be tied.
    fields: str | None = None

    @property
    def macs(self) -> int:
        return self.kernel.size + (self.activation.mix.size if isinstance(self.activation, Gated) else 0)

    def check(self, inputs: int) -> None:
        size, outputs = len(self.kernel), self.kernel.shape[-1]
        fits = self.kernel.shape == (size, size, inputs, outputs) and size % 2 == 1
        fits &= size <= _MOST_SIZE and 0 < outputs <= _MOST_CHANNELS
        fits &= self.bias is None or self.bias.shape == (outputs,)
        arrays: list[np.ndarray | float] = [self.kernel, 0 if self.bias is None else self.bias]
        match self.activation:
            case Gated(mix):
                fits &= mix.shape in ((1, 1, outputs, outputs), (1, 1, outputs + 1, outputs))
                fits &= outputs <= _MOST_GATED_CHANNELS
                arrays.append(mix)
            case Leaky(slope):
                arrays.append(slope)
            case name:
                fits &= name in ACTIVATIONS
        if not fits:
            raise NotFoldableError(f"a convolution of shape {self.kernel.shape} on {inputs} channels")
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError("the model has NaN or infinite weights")


@dataclass(frozen=True, eq=False)
class Network:
    """Parallel stacks of convolutions, pooled into the sub-pixels. With no stack at all, it is bicubic.

    Every shape is checked here, since the kernels trust them.
    """

    contract: Contract
    branches: tuple[tuple[Conv, ...], ...] = ()
    # [all the branches' outputs, sub-pixels]. Without it, eight branches are pooled by their median.
    merge: np.ndarray | None = None
    # SRCNN runs on the bicubic enlargement, and makes no sub-pixels.
    on_bicubic: bool = False
    # A specialist that takes this network's place where the strength is 0.
    clean: Network | None = None

    def __post_init__(self) -> None:
        scale, halo, planes = self.contract.scale, self.contract.halo, self.contract.planes
        if not (1 <= scale <= _MOST_SCALE and planes in (1, 3) and halo is not None and halo >= BICUBIC_RADIUS):
            raise NotFoldableError(f"a scale of {scale}, a halo of {halo} or {planes} planes")
        if not self.branches:
            return
        for branch in self.branches:
            inputs = planes
            for conv in branch:
                conv.check(inputs)
                inputs = conv.kernel.shape[3]
        if len({tuple(conv.kernel.shape for conv in branch) for branch in self.branches}) > 1 or not self.branches[0]:
            raise NotFoldableError("the branches differ in shape, or are empty")
        count, outputs = len(self.branches), planes * self.subpixels**2
        if self.merge is None:
            pooled = count in (1, len(d4.ELEMENTS)) and inputs == outputs
        else:
            pooled = count <= _MOST_BRANCHES and self.merge.shape == (count * inputs, outputs)
        if not pooled or self.trim < 0:
            raise NotFoldableError("the network does not give the size that its scale and halo promise")

    def at(self, denoise: float) -> Network:
        """The one network that runs at this strength."""
        if self.clean is None:
            return self
        return replace(self, clean=None) if denoise else self.clean

    @property
    def subpixels(self) -> int:
        return 1 if self.on_bicubic else self.contract.scale

    @property
    def reach(self) -> int:
        """How far the convolutions see, in their own pixels."""
        return sum(len(conv.kernel) // 2 for branch in self.branches[:1] for conv in branch)

    @property
    def trim(self) -> int:
        """The pixels on each side that the halo provides and the convolutions do not see."""
        halo = self.contract.halo or 0
        return ((halo - BICUBIC_RADIUS) * self.contract.scale if self.on_bicubic else halo) - self.reach

    @property
    def macs(self) -> int:
        """Multiply-accumulates per input pixel, were the learnt convolutions dense."""
        pixels = self.contract.scale**2 if self.on_bicubic else 1
        return pixels * sum(conv.macs for branch in self.branches for conv in branch)

    @cached_property
    def tied(self) -> bool:
        """Whether each layer commutes with D4. That is read off the weights: the fields only say where to look."""
        if len(self.branches) != 1:
            return False
        inputs = d4.plane_fields(self.contract.planes)
        for kernel, bias, activation, fields in self.branches[0]:
            if bias is not None or fields is None or not d4.is_tied(kernel, inputs, fields):
                return False
            if isinstance(activation, Gated):
                mixed = f"{fields}+1" if activation.levelled else fields
                if not d4.is_tied(activation.mix, mixed, fields):
                    return False
            inputs = fields
        return True

    @property
    def is_range_free(self) -> bool:
        """Blind to brightness, with nothing that has a size of its own."""
        convs = [conv for branch in self.branches for conv in branch]
        firsts = [branch[0].kernel for branch in self.branches]
        return (
            self.contract.residual
            and all(conv.bias is None and conv.activation not in ("tanh", "sigmoid") for conv in convs)
            and all(np.abs(kernel.sum(axis=(0, 1))).max() <= 1e-5 * np.abs(kernel).max() for kernel in firsts)
        )

    def for_grey(self) -> Network:
        """A colour network as one on luma: it sees three equal planes, and gives the luma of its result."""
        if self.clean:
            return replace(replace(self, clean=None).for_grey(), clean=self.clean.for_grey())
        if self.contract.planes == 1:
            return self
        to_luma = np.kron(np.eye(self.subpixels**2, dtype=np.float32), LUMA_WEIGHTS[:, None])
        branches = [
            [first._replace(kernel=first.kernel.sum(axis=2, keepdims=True)), *rest] for first, *rest in self.branches
        ]
        contract = replace(self.contract, channels=1, planes=1)
        if self.merge is not None:
            return replace(self, contract=contract, branches=tuple(map(tuple, branches)), merge=self.merge @ to_luma)
        *trunk, (kernel, bias, activation, _) = branches[0]
        if len(branches) > 1 or activation != "linear":
            raise NotFoldableError("the colour network's output is not linear")
        head = Conv(kernel @ to_luma, None if bias is None else bias @ to_luma, fields=f"grid{self.subpixels}")
        return replace(self, contract=contract, branches=((*trunk, head),))
