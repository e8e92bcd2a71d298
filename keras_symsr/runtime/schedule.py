"""Runs a network over a picture: rows stream through small rings, in strips that share out the cores."""

import ctypes
import itertools
import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from keras_symsr.cores import cores_for, in_parallel
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import BICUBIC_RADIUS, mirror_indices
from keras_symsr.runtime import cache, stages
from keras_symsr.runtime.backend import Processor, host
from keras_symsr.runtime.basis import Channels
from keras_symsr.runtime.network import Conv, Gated, Leaky, Network
from keras_symsr.runtime.registers import MOST_COLUMNS
from keras_symsr.runtime.stages import Job, Layer, Stage

SAMPLE_TYPES = tuple(map(np.dtype, ("uint8", "uint16", "float32")))

# Wide strips spend least on the halo. Their rings outgrow a core's own cache, which prefetching hides.
_MOST_STRIP_PIXELS = 1024
# In multiplications: what takes long enough for Ctrl-C to wait on.
_MOST_WORK = 2e10

Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


class _Ring(NamedTuple):
    start: int
    depth: int
    channels: int
    # How many columns beyond its ends the stage that reads it sees.
    reach: int

    def rows(self, count: int | None = None) -> list[tuple[int, int, int, int]]:
        """The oldest `count` rows, top first."""
        return [
            (self.start, self.depth, stages.column_step(self.channels), lag) for lag in reversed(range(self.depth))
        ][:count]


def layer_for(conv: Conv, inputs: Channels, folded: bool) -> tuple[Layer, np.ndarray]:
    """The stage that runs a convolution, and its weights. It is tied if `inputs` are fields."""
    outputs = conv.fields if isinstance(inputs, str) and conv.fields else conv.kernel.shape[3]
    layer = partial(Layer, len(conv.kernel), inputs, outputs, conv.bias is not None, folded=folded)
    match conv.activation:
        case Gated(mix) as gate:
            stage = layer("levelled gate" if gate.levelled else "gate")
            last = stage.mix.pack(mix)
        case Leaky(slope):
            stage, last = layer("leaky"), np.array([slope])
        case name:
            stage, last = layer(name), np.zeros(0)
    biases = np.zeros(0) if conv.bias is None else conv.bias
    return stage, np.concatenate([stage.conv.pack(conv.kernel), biases, last], dtype=np.float32)


@lru_cache(maxsize=256)
def _offsets(first: int, count: int, size: int, stride: int) -> tuple[np.ndarray, int]:
    table = mirror_indices(np.arange(first, first + count, dtype=np.int64), size) * stride
    return table, table.ctypes.data


def aligned_zeros(size: int) -> tuple[np.ndarray, int]:
    """Some bytes, and their address, which is that of a cache line."""
    raw = np.zeros(size + 64, np.uint8)
    address = raw.ctypes.data
    return raw[-address % 64 :][:size], address + -address % 64


class Kernel:
    """A network that makes sub-pixels, compiled for one kind of source and target."""

    def __init__(
        self, network: Network, channels: int, source: np.dtype, target: np.dtype, processor: Processor | None = None
    ) -> None:
        contract, self._processor = network.contract, processor or host()
        if network.on_bicubic or channels not in (3, contract.planes) or not {source, target} <= set(SAMPLE_TYPES):
            raise ValueError(f"no kernel takes {channels} channels of {source} to {target} through this network")
        self._channels, self._types, self._scale = channels, (source, target), contract.scale
        self._halo = halo = max(network.reach, BICUBIC_RADIUS)
        self._steps: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._scratch_channels = self._margin = 0
        # The frame costs about this much for each sample that it writes.
        self._work = 30 * channels * contract.scale**2

        sizes = [len(conv.kernel) for branch in network.branches[:1] for conv in branch]
        planes = self._ring(contract.planes, sizes[0] if sizes else 1)
        colours = self._ring(channels, halo + BICUBIC_RADIUS + 1, reach=0)
        read = stages.Read(source.name, channels, contract.planes, contract.residual)
        self._add(read, 0, planes, colours.rows()[-1:])
        details = self._add_network(network, planes) if sizes else planes
        subrows = self._ring(contract.scale * channels, 1, BICUBIC_RADIUS)
        self._add(stages.Subrows(contract.scale, channels), halo, subrows, colours.rows(2 * BICUBIC_RADIUS + 1))
        write = stages.Write(target.name, contract.scale, channels, contract.planes if sizes else 0)
        self._add(write, halo, self._ring(write.words), subrows.rows() + details.rows(1))

        self._table = np.array([step.ctypes.data for step in self._steps], np.int64)
        self._table_address = self._table.ctypes.data
        self._addresses = ctypes.c_int64 * max(map(len, self._steps))
        self._strip = Function(cache.address(stages.Strip(), self._processor))

    def _ring(self, channels: int, depth: int = 1, reach: int | None = None) -> _Ring:
        ring = _Ring(self._scratch_channels, depth, channels, depth // 2 if reach is None else reach)
        self._scratch_channels += depth * stages.column_step(channels)
        self._margin = max(self._margin, ring.reach)
        return ring

    def _add(
        self,
        stage: Stage,
        reach: int,
        target: _Ring,
        rows: Sequence[tuple[int, ...]],
        weights: np.ndarray | None = None,
    ) -> None:
        """Appends a step, whose row depends on the source's rows within `reach` of it."""
        self._weights.append(np.zeros(1, np.float32) if weights is None else weights)
        head = cache.address(stage, self._processor), self._weights[-1].ctypes.data, 2 * reach, target.reach
        self._steps.append(np.array([*head, 1 + len(rows), *target.rows()[-1], *itertools.chain(*rows)], np.int64))

    def _add_network(self, network: Network, planes: _Ring) -> _Ring:
        # A network that sees less far than bicubic is early, so its rows wait.
        waiting, ends = self._halo - network.reach + 1, []
        for branch in network.branches:
            inputs: Channels = d4.plane_fields(planes.channels) if network.tied else planes.channels
            source, reach = planes, 0
            for conv, following in itertools.zip_longest(branch, branch[1:]):
                layer, weights = layer_for(conv, inputs, folded=following is not None)
                channels, reach = conv.kernel.shape[3], reach + layer.size // 2
                target = self._ring(channels, len(following.kernel)) if following else self._ring(channels, waiting, 0)
                self._add(layer, reach, target, source.rows(), weights)
                self._work += layer.conv.multiplications
                source, inputs = target, layer.outputs
            ends.append(source)
        if len(ends) == 1 and network.merge is None:
            return ends[0]
        merge = None if network.merge is None else tuple(map(tuple, network.merge.tolist()))
        pooled = self._ring(planes.channels * self._scale**2)
        self._add(stages.Pool(len(ends), ends[0].channels, merge), self._halo, pooled, [end.rows()[0] for end in ends])
        return pooled

    def _cuts(self, height: int, width: int) -> tuple[int, int]:
        """The height and the width of the pieces."""
        across, work = math.ceil(width / _MOST_STRIP_PIXELS), self._work * height * width
        down = math.ceil(work / across / _MOST_WORK)
        cores = cores_for(work)
        # With few pieces, one left over would keep the other cores waiting.
        while across * down % cores and across * down < 8 * cores and height > 4 * self._halo * down:
            down += 1
        return math.ceil(height / down), math.ceil(width / across)

    def run(self, source: np.ndarray, target: np.ndarray, above: int = 0, level: float = 0) -> None:
        """Fills `target` with the enlargement of the rows of `source` from `above` on. Past its edges, it is mirrored.

        Args:
            level: The noise level, with white as 1.
        """
        scale, halo, (rows, width, channels) = self._scale, self._halo, source.shape
        height, lanes, vector = len(target) // scale, self._processor.lanes, self._processor.vector_bytes
        if (
            (source.dtype, target.dtype) != self._types
            or (channels, target.shape) != (self._channels, (height * scale, width * scale, channels))
            or not (source.size and target.flags.c_contiguous and target.flags.writeable)
        ):
            raise ValueError(f"this kernel does not take {source.dtype}{source.shape} to {target.dtype}{target.shape}")
        piece_height, piece_width = self._cuts(height, width)
        pixel_bytes = channels * target.itemsize
        shared = [0] * len(Job)
        shared[Job.LEVEL] = int(np.float32(level).view(np.int32))
        shared[Job.SOURCE], shared[Job.SOURCE_CHANNEL_STRIDE] = source.ctypes.data, source.strides[2]
        shared[Job.TARGET_ROW_STRIDE] = row_bytes = width * scale * pixel_bytes
        shared[Job.STEPS], shared[Job.STEP_COUNT] = self._table_address, len(self._steps)
        shared[Job.HALO], shared[Job.MARGIN] = halo, self._margin

        def run_piece(corner: tuple[int, int]) -> None:
            (y, x), job = corner, (ctypes.c_int64 * len(Job))(*shared)
            job[Job.ROWS] = min(piece_height, height - y) + 2 * halo
            job[Job.KEPT_PIXELS] = min(piece_width, width - x)
            job[Job.COLUMNS] = columns = math.ceil((job[Job.KEPT_PIXELS] + 2 * halo) / lanes)
            job[Job.PITCH] = (columns + 2 * self._margin + MOST_COLUMNS) * vector
            job[Job.TARGET] = target.ctypes.data + scale * (y * row_bytes + x * pixel_bytes)
            # The arrays are named so that they outlive the call.
            _rows, job[Job.SOURCE_ROWS] = _offsets(above + y - halo, job[Job.ROWS], rows, source.strides[0])
            _pixels, job[Job.SOURCE_PIXELS] = _offsets(x - halo, columns * lanes, width, source.strides[1])
            _scratch, job[Job.SCRATCH] = aligned_zeros(self._scratch_channels * job[Job.PITCH])
            self._strip(job, self._addresses())

        in_parallel(run_piece, list(itertools.product(range(0, height, piece_height), range(0, width, piece_width))))
