"""A gated SymSR's forward and backward passes on our own kernels, in the basis of runtime/basis.py."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from keras_symsr.cores import core_count, in_parallel
from keras_symsr.runtime import arithmetic
from keras_symsr.runtime import cache as code_cache
from keras_symsr.runtime.backend import host
from keras_symsr.runtime.basis import KINDS, Packing, packing
from keras_symsr.runtime.gradient_stages import Correlation, Gate, Rows
from keras_symsr.runtime.schedule import Function, aligned_zeros
from keras_symsr.runtime.stages import Job, Layer, Stage, column_step

# Vector multiplications below which a call is not worth sharing among threads.
_LEAST_SHARED_WORK = 2e6


@dataclass(frozen=True)
class TiedShape:
    size: int
    inputs: str
    outputs: str

    @property
    def packing(self) -> Packing:
        return packing(self.size, self.inputs, self.outputs)

    @property
    def backward(self) -> TiedShape:
        return TiedShape(self.size, self.outputs, self.inputs)


@cache
def unpacking(shape: TiedShape) -> sparse.csc_array:
    """From packed weights to the flattened kernel. Its columns are orthogonal."""
    conv = shape.packing
    taps = np.eye(shape.size**2)

    def read(tap: int, channel: int) -> np.ndarray:
        return np.kron(taps[tap], conv.inputs.matrix[channel])

    features: dict = {kind: [] for kind in KINDS}
    for source, units in conv.inputs.units.items():
        for unit in range(len(units)):
            for kind, _, members in arithmetic.features(conv, source, unit, read):
                features[kind].append(members)
    blocks = [
        sum(
            sparse.kron(sparse.csc_array(np.array(features[kind])[:, n].T), conv.outputs.matrix[np.add(targets, n)].T)
            for n in range(kind.members)
        )
        for kind, targets in conv.outputs.units.items()
        if features[kind]
    ]
    matrix = sparse.hstack(blocks, "csc")
    matrix.eliminate_zeros()
    return matrix


class _Operand(NamedTuple):
    address: int
    row_stride: int = 0
    # For what each thread has its own of.
    thread_stride: int = 0


type _Step = tuple[Stage, list[_Operand]]


class _Tensor:
    """[row, column, channel, lane], aligned."""

    def __init__(self, rows: int, columns: int, channels: int) -> None:
        shape = rows, columns, column_step(channels), host().lanes
        memory, self._address = aligned_zeros(4 * math.prod(shape))
        self.array = memory.view(np.float32).reshape(shape)[:, :, :channels]

    def at(self, row: int = 0, column: int = 0) -> _Operand:
        row_stride, column_stride, *_ = self.array.strides
        return _Operand(self._address + row * row_stride + column * column_stride, row_stride)

    def window(self, size: int) -> list[_Operand]:
        return [self.at(n, size // 2) for n in range(size)]

    def row_per_thread(self) -> _Operand:
        return _Operand(self._address, 0, self.array.strides[0])


class _Pass:
    """Some steps over a square, shared among threads by rows."""

    def __init__(self, steps: Sequence[_Step], side: int, multiplications: int) -> None:
        self._rows = Function(code_cache.address(Rows(), host()))
        self._jobs, self._tables = [], []
        threads = min(core_count(), side, 1 + int(multiplications * side**2 / _LEAST_SHARED_WORK))
        for thread, rows in enumerate(np.array_split(np.arange(side), threads)):
            tables = []
            for stage, operands in steps:
                addresses, row_strides, thread_strides = np.array(operands, np.int64).T
                starts = addresses + rows[0] * row_strides + thread * thread_strides
                tables.append(
                    np.array([code_cache.address(stage, host()), len(operands), *starts, *row_strides], np.int64)
                )
            tables.append(np.array([table.ctypes.data for table in tables], np.int64))
            job = (ctypes.c_int64 * len(Job))()
            job[Job.COLUMNS], job[Job.ROWS] = side, len(rows)
            job[Job.STEPS], job[Job.STEP_COUNT] = tables[-1].ctypes.data, len(steps)
            self._jobs.append((job, (ctypes.c_int64 * max(map(len, tables)))()))
            self._tables += tables

    def __call__(self) -> None:
        in_parallel(lambda arguments: self._rows(*arguments), self._jobs)


def _linear(shape: TiedShape) -> Layer:
    return Layer(shape.size, shape.inputs, shape.outputs, bias=False, activation="linear", folded=False)


class ParityNetwork:
    """Takes as many patches at once as a vector has lanes.

    Args:
        shapes: A convolution, the mix of its gate, and so on, ending with a convolution.
        side: That of a patch with its halo.
    """

    def __init__(self, shapes: Sequence[TiedShape], side: int) -> None:
        self.lanes, self._shapes = host().lanes, shapes
        self._starts = np.cumsum([0, *(shape.packing.count for shape in shapes)]).tolist()
        # Packed, end to end. The second are those of the convolutions that carry the error back.
        self.weights, self.backward_weights = np.zeros((2, self._starts[-1]), np.float32)
        self._tensors: list[_Tensor] = []
        self._totals = self._tensor(core_count(), self._starts[-1], 1)
        self._levels, self._input = self._tensor(1, 1, 1), self._tensor(side, side, shapes[0].packing.inputs.count)
        widest = max(shape.packing.inputs.count for shape in shapes)
        self._rows = [self._tensor(core_count(), side, widest + 1).row_per_thread() for _ in range(3)]
        self._forward: list[_Pass] = []
        self._backward: list[_Pass] = []
        self._fold = shapes[-1].packing.outputs.matrix.astype(np.float32)
        self._add_layers(0, self._input)

    def _tensor(self, rows: int, columns: int, channels: int) -> _Tensor:
        self._tensors.append(_Tensor(rows, columns, channels))
        return self._tensors[-1]

    def _weights(self, n: int, backward: bool = False) -> _Operand:
        return _Operand((self.backward_weights if backward else self.weights)[self._starts[n] :].ctypes.data)

    def _correlation(self, n: int, errors: _Operand, sources: list[_Operand]) -> _Step:
        shape, totals = self._shapes[n], self._totals.at(0, self._starts[n])
        stage = Correlation(shape.size, shape.inputs, shape.outputs)
        return stage, [_Operand(totals.address, 0, totals.row_stride), errors, *sources]

    def _add_layers(self, n: int, below: _Tensor) -> _Tensor:
        """The passes of convolution `n` and all above it. Returns where the error of its output will be."""
        conv, margin = self._shapes[n], self._shapes[n].size - 1
        side, channels, work = len(below.array) - margin, conv.packing.outputs.count, conv.packing.multiplications
        plain = self._tensor(side, side, channels)
        # Zeros surround the error, so that a `valid` convolution carries it back to the whole input.
        error = self._tensor(side + 2 * margin, side + 2 * margin, channels)
        convolve: _Step = _linear(conv), [self._weights(n), plain.at(), *below.window(conv.size)]
        correlate = self._correlation(n, error.at(margin, margin), below.window(conv.size))
        if n + 1 == len(self._shapes):
            self._output, self._error = plain.array, error.array[margin : margin + side, margin : margin + side]
            self._forward.append(_Pass([convolve], side, work))
            self._backward.append(_Pass([correlate], side, work))
            return error
        mix, following, gated = self._shapes[n + 1], self._shapes[n + 2], self._tensor(side, side, channels)
        given = [self._weights(n + 1), _Operand(self._levels.at().address), plain.at()]
        self._forward.append(
            _Pass([convolve, (Gate(mix.inputs, mix.outputs, False), [*given, gated.at()])], side, work)
        )
        above, (gated_error, magnitudes, shares) = self._add_layers(n + 2, gated), self._rows
        steps: list[_Step] = [
            (_linear(following.backward), [self._weights(n + 2, True), gated_error, *above.window(following.size)]),
            (Gate(mix.inputs, mix.outputs, True), [*given, error.at(margin, margin), gated_error, magnitudes, shares]),
            self._correlation(n + 1, shares, [magnitudes]),
            correlate,
        ]
        self._backward.append(_Pass(steps, side, work + following.packing.multiplications))
        return error

    def forward(self, inputs: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """From [row, column, plane, lane] and each lane's noise level to [row, column, sub-pixel and plane, lane]."""
        self._input.array[:], self._levels.array[:] = inputs, levels
        for run in self._forward:
            run()
        return self._output

    def backward(self, errors: np.ndarray) -> None:
        """Adds to the gradient, given that of the last output."""
        np.matmul(self._fold, errors, out=self._error)
        for run in self._backward:
            run()

    def take_gradient(self) -> np.ndarray:
        """That of the packed weights, summed since it was last taken."""
        gradient = (self._totals.array[:, :, 0] @ np.ones(self.lanes, np.float32)).sum(axis=0)
        self._totals.array.fill(0)
        return gradient
