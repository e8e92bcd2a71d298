"""The functions that a row of pixels passes through, each described by a record from which its code is written.

A row of a strip is cut into as many segments as a vector has lanes, and is stored as [column, channel, lane]. So a
pixel's neighbours are whole, aligned vectors, and a convolution shuffles nothing. Beyond its ends, a row holds a few
more columns, which are its own first and last ones moved over by a lane.

Each function takes the `Job`, and the addresses of its weights, of the row to write, and of the rows to read.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from typing import Any, Protocol

import numpy as np

from keras_symsr.imaging.resize import BICUBIC_RADIUS
from keras_symsr.runtime import arithmetic
from keras_symsr.runtime.backend import Code, Integer, Pointer, Processor, Vector
from keras_symsr.runtime.basis import Channels, Field, Packing, packing
from keras_symsr.runtime.registers import blocks, columns_at_once, products

# From this width on, a network's rings outgrow a core's own cache, and the processor does not foresee their use.
_PREFETCHED_CHANNELS = 40


class Job(IntEnum):
    """The places in the int64 array that describes one strip."""

    COLUMNS = 0
    # A float32.
    LEVEL = auto()
    Y = auto()
    ROWS = auto()
    SOURCE = auto()
    # Tables of the offset in the source of each row and each pixel. Mirroring and strides are all in them.
    SOURCE_ROWS = auto()
    SOURCE_PIXELS = auto()
    SOURCE_CHANNEL_STRIDE = auto()
    TARGET = auto()
    TARGET_ROW_STRIDE = auto()
    HALO = auto()
    KEPT_PIXELS = auto()
    STEPS = auto()
    STEP_COUNT = auto()
    SCRATCH = auto()
    # The bytes that one channel of one row takes, and how many columns of that lie before the first.
    PITCH = auto()
    MARGIN = auto()


class Stage(Protocol):
    def write(self, code: Code) -> None: ...


def column_step(channels: int) -> int:
    """The vectors from one column to the next. A large power of two would put a channel's columns in one cache set."""
    return channels if channels % 32 else channels + 1


def _is_wide(channels: int, code: Code) -> bool:
    """Whether a column outgrows the registers, so that the compiler must be told what to keep where."""
    return channels > code.processor.registers


class Row:
    """A row of `channels`, seen from one column, or from `count` columns at once."""

    def __init__(self, start: Pointer, channels: int, column: Integer | int = 0, count: int = 1) -> None:
        self._vector, self._channels = start.code.processor.vector_bytes, channels
        self._step, self._count = column_step(channels) * self._vector, count
        self.address = start + column * self._step

    def load(self, channel: Integer | int, across: int = 0) -> Vector:
        return (self.address + channel * self._vector + across * self._step).load(self._count, self._step)

    def prefetch(self, channel: Integer | int, across: int) -> None:
        (self.address + channel * self._vector + across * self._step).prefetch()

    def field(self, field: Field) -> list[Vector]:
        return [self.load(channel) for channel in field.plain]

    def channels(self) -> list[Vector]:
        return [self.load(channel) for channel in range(self._channels)]

    def store(self, values: Iterable[Vector], channels: Sequence[int] | None = None) -> None:
        for n, value in enumerate(values):
            (self.address + (channels[n] if channels else n) * self._vector).store(value, self._count, self._step)

    def store_fields(self, fields: Iterable[tuple[Field, list[Vector]]], folded: bool = True) -> None:
        for field, values in fields:
            if folded:
                self.store(field.basis.fold(values), field.folded)
            else:
                self.store(values, field.plain)
            if _is_wide(self._channels, self.address.code):
                self.address.code.fence()


def window(rows: list[Row], prefetched: Sequence[Row] = ()) -> arithmetic.Read:
    """Reads the taps of a square kernel, whose side is the number of rows. Some rows also ask for their next column."""
    reach = len(rows) // 2

    def read(tap: int, channel: Integer | int) -> Vector:
        row, across = rows[tap // len(rows)], tap % len(rows) - reach
        if across == reach and row in prefetched:
            row.prefetch(channel, reach + 1)
        return row.load(channel, across)

    return read


def operands(code: Code, count: int) -> list[Pointer]:
    return [code.arguments[1].pointer(n) for n in range(count)]


def _white(dtype: str) -> float:
    return 1 if dtype == "float32" else np.iinfo(dtype).max


def _pixels(code: Code, first: Integer | int, stop: Integer, channels: int, row: Pointer) -> Iterator[Any]:
    """Loops over some pixels of a row in order, giving each one's number and the address of its first channel."""
    columns, vector = code.arguments[0].integer(Job.COLUMNS), code.processor.vector_bytes
    for lane in code.loop(0, code.processor.lanes):
        start = lane * columns
        for column in code.loop((start * -1 + first).clip(0, columns), (stop - start).clip(0, columns)):
            yield start + column, row + lane * 4 + column * (column_step(channels) * vector)


@dataclass(frozen=True)
class Read:
    """From the source to the network's planes, and to the colours that bicubic enlarges. All are in 0..1."""

    dtype: str
    channels: int
    planes: int
    residual: bool

    def write(self, code: Code) -> None:
        job, (_, planes_row, colours_row) = code.arguments[0], operands(code, 3)
        source = job.pointer(Job.SOURCE) + job.pointer(Job.SOURCE_ROWS).integer(job.integer(Job.Y))
        offsets, stride = job.pointer(Job.SOURCE_PIXELS), job.integer(Job.SOURCE_CHANNEL_STRIDE)
        columns, size = job.integer(Job.COLUMNS), np.dtype(self.dtype).itemsize
        for pixel, slot in _pixels(code, 0, columns * code.processor.lanes, self.channels, colours_row):
            samples = source + offsets.integer(pixel)
            for channel in range(self.channels):
                (slot + channel * code.processor.vector_bytes).copy_from(samples + stride * channel, size, 4)
        for column in code.loop(0, columns):
            row = Row(colours_row, self.channels, column)
            colours = row.channels()
            if self.dtype != "float32":
                colours = [colour.from_words() * (1 / _white(self.dtype)) for colour in colours]
            planes = colours if self.planes == 3 else [arithmetic.luma(colours)]
            Row(planes_row, self.planes, column).store(planes)
            row.store(colours if self.residual else [x - planes[n % self.planes] for n, x in enumerate(colours)])


def convolved(
    code: Code, conv: Packing, weights: Pointer, rows: list[Row], count: int, outputs: int | None = None
) -> Iterator[Vector]:
    """The folded outputs at `count` columns: all, or so many. A block is computed when it is asked for."""
    repeat = partial(code.repeat, parts=count)
    wanted = [range(outputs)] if outputs else blocks(conv, code.processor)
    prefetched = rows if conv.tied and conv.inputs.count >= _PREFETCHED_CHANNELS else []
    for n, block in enumerate(wanted):
        # The blocks share out the rows, so that the requests are spread over the column's whole time.
        read = window(rows, prefetched[n :: len(wanted)])
        yield from map(code.vector, arithmetic.convolve(conv, block, read, products(conv, weights), repeat))


def gating(read: arithmetic.ReadField, mix: Packing, weights: Pointer, level: Vector) -> arithmetic.Gating:
    code = weights.code
    if _is_wide(mix.outputs.count, code):
        return arithmetic.Gating(read, mix, weights.number, level, blocks(mix, code.processor), code.parked)
    return arithmetic.Gating(read, mix, weights.number, level, [range(mix.outputs.count)], list)


@dataclass(frozen=True)
class Layer:
    """A convolution and its activation. The weights are the packed kernel, the biases, then the slope or the mix."""

    size: int
    inputs: Channels
    outputs: Channels
    bias: bool
    # One of `arithmetic.ACTIVATIONS`, "leaky", "gate", or "levelled gate".
    activation: str
    # The next layer takes folded channels, and the other stages plain ones.
    folded: bool

    @property
    def conv(self) -> Packing:
        return packing(self.size, self.inputs, self.outputs)

    @property
    def mix(self) -> Packing:
        if self.activation == "gate":
            return packing(1, self.outputs, self.outputs)
        return packing(1, f"{self.outputs}+1" if isinstance(self.outputs, str) else self.outputs + 1, self.outputs)

    def _biased(self, values: list[Vector], weights: Pointer, first: Integer | int) -> list[Vector]:
        """The outputs from the `first` on."""
        if not self.bias:
            return values
        return [value + weights.number(first + self.conv.count + n) for n, value in enumerate(values)]

    def _slope_or_mix(self, weights: Pointer) -> Pointer:
        return weights + 4 * (self.conv.count + self.bias * self.conv.outputs.count)

    def _activated(self, values: list[Vector], weights: Pointer) -> list[Vector]:
        if self.activation == "leaky":
            return [arithmetic.leaky(value, self._slope_or_mix(weights).number(0)) for value in values]
        return [arithmetic.ACTIVATIONS[self.activation](value) for value in values]

    def _store(self, target: Row, sums: Callable[[int], Vector], weights: Pointer, level: Vector) -> None:
        """Activates a whole column, given each channel's folded sum."""

        def read(field: Field) -> list[Vector]:
            return self._biased(field.unfold(sums), weights, field.plain.start)

        if self.activation.endswith("gate"):
            fields = gating(read, self.mix, self._slope_or_mix(weights), level).outputs()
        else:
            fields = ((field, self._activated(read(field), weights)) for field in self.conv.output_fields)
        target.store_fields(fields, self.folded)

    def _looped_outputs(self, processor: Processor) -> int | None:
        """The size of equal blocks that one piece of code can serve. Written out, a large kernel outgrows the cache."""
        conv, most = self.conv, max(map(len, blocks(self.conv, processor)))
        if conv.tied or self.activation.endswith("gate") or most == conv.outputs.count:
            return None
        return next((size for size in range(most, most // 2, -1) if conv.outputs.count % size == 0), None)

    def write(self, code: Code) -> None:
        job, (weights, target, *sources) = code.arguments[0], operands(code, 2 + self.size)
        conv, size = self.conv, self._looped_outputs(code.processor)
        count, level = columns_at_once(conv, code.processor, size), (job + 8 * Job.LEVEL).number(0)
        # A wide gate has a loop of its own, since its code and the convolution's do not fit the cache together.
        gates_later = self.activation.endswith("gate") and _is_wide(conv.outputs.count, code)
        for column in code.loop(0, job.integer(Job.COLUMNS), count):
            rows = [Row(source, conv.inputs.count, column, count) for source in sources]
            row = Row(target, conv.outputs.count, column, count)
            if gates_later:
                row.store(convolved(code, conv, weights, rows, count))
            elif not size:
                self._store(row, [*convolved(code, conv, weights, rows, count)].__getitem__, weights, level)
            else:
                for first in code.loop(0, conv.outputs.count, size):
                    part = Row(target + first * code.processor.vector_bytes, conv.outputs.count, column, count)
                    sums = [*convolved(code, conv, weights + first * 4, rows, count, size)]
                    part.store(self._activated(self._biased(sums, weights, first), weights))
        if gates_later:
            for column in code.loop(0, job.integer(Job.COLUMNS)):
                row = Row(target, conv.outputs.count, column)
                self._store(row, row.load, weights, level)


@dataclass(frozen=True)
class Pool:
    """From the branches' outputs to the sub-pixels: by the matrix `merge`, or else by their median."""

    branches: int
    channels: int
    merge: tuple[tuple[float, ...], ...] | None

    def write(self, code: Code) -> None:
        _, target, *sources = operands(code, 2 + self.branches)
        for column in code.loop(0, code.arguments[0].integer(Job.COLUMNS)):
            rows = [Row(source, self.channels, column) for source in sources]
            values = [value for row in rows for value in row.channels()]
            if self.merge:
                pooled = [arithmetic.weighted(values, weights) for weights in zip(*self.merge, strict=True)]
            else:
                pooled = [arithmetic.median(values[channel :: self.channels]) for channel in range(self.channels)]
            Row(target, len(pooled), column).store(pooled)


@dataclass(frozen=True)
class Subrows:
    """Bicubic down the columns: from five rows of colours to one, with a set of colours for each sub-row."""

    scale: int
    channels: int

    def write(self, code: Code) -> None:
        _, target, *sources = operands(code, 3 + 2 * BICUBIC_RADIUS)
        for column in code.loop(0, code.arguments[0].integer(Job.COLUMNS)):
            rows = [Row(source, self.channels, column) for source in sources]
            colours = [[row.load(channel) for row in rows] for channel in range(self.channels)]
            values = [arithmetic.bicubic(colour, self.scale, i) for i in range(self.scale) for colour in colours]
            Row(target, len(values), column).store(values)


@dataclass(frozen=True)
class Write:
    """Bicubic along the sub-rows, plus the network's `planes`, rounded and stored in the target."""

    dtype: str
    scale: int
    channels: int
    planes: int

    @property
    def words(self) -> int:
        """The 32-bit words that hold one sub-row of one pixel."""
        return -(-self.scale * self.channels * np.dtype(self.dtype).itemsize // 4)

    def _subrow(self, code: Code, i: int, subrows: Row, details: Row) -> list[Vector]:
        reach = range(-BICUBIC_RADIUS, BICUBIC_RADIUS + 1)
        colours = [[subrows.load(i * self.channels + n, across) for across in reach] for n in range(self.channels)]
        samples = []
        for j, n in np.ndindex(self.scale, self.channels):
            detail = details.load((i * self.scale + j) * self.planes + n % self.planes) if self.planes else 0
            samples.append(arithmetic.bicubic(colours[n], self.scale, j, detail))
        if self.dtype == "float32":
            return samples
        return code.packed([x.clip(0, 1) * _white(self.dtype) for x in samples], np.dtype(self.dtype).itemsize)

    def write(self, code: Code) -> None:
        job, (_, words, subrows, details) = code.arguments[0], operands(code, 4)
        scale, halo, stride = self.scale, job.integer(Job.HALO), job.integer(Job.TARGET_ROW_STRIDE)
        size = scale * self.channels * np.dtype(self.dtype).itemsize
        for i in range(scale):
            for column in code.loop(0, job.integer(Job.COLUMNS)):
                sources = Row(subrows, scale * self.channels, column), Row(details, scale**2 * self.planes, column)
                Row(words, self.words, column).store(self._subrow(code, i, *sources))
            target = job.pointer(Job.TARGET) + ((job.integer(Job.Y) - halo * 2) * scale + i) * stride + halo * -size
            for pixel, slot in _pixels(code, halo, halo + job.integer(Job.KEPT_PIXELS), self.words, words):
                for n in range(self.words):
                    (target + pixel * size + 4 * n).copy_from(
                        slot + n * code.processor.vector_bytes, min(4, size - 4 * n)
                    )


class Step(IntEnum):
    """The places in a row of the table that `Strip` follows. The rows that a step writes and reads come after them."""

    FUNCTION = 0
    WEIGHTS = auto()
    FIRST_Y = auto()
    # How many columns beyond each end its row needs.
    REACH = auto()
    ROW_COUNT = auto()


class Ring(IntEnum):
    """The places in a row's entry: it is in a ring of `DEPTH` rows that starts `START` channels into the scratch."""

    START = 0
    DEPTH = auto()
    CHANNELS = auto()
    LAG = auto()


@dataclass(frozen=True)
class Strip:
    """The entry point. For each row of the source, it calls each step that has enough rows above it to work on."""

    def write(self, code: Code) -> None:
        job, addresses = code.arguments
        columns, vector = job.integer(Job.COLUMNS), code.processor.vector_bytes
        for y in code.loop(0, job.integer(Job.ROWS)):
            job.set(Job.Y, y)
            for number in code.loop(0, job.integer(Job.STEP_COUNT)):
                step = job.pointer(Job.STEPS).pointer(number)
                with code.when(y >= step.integer(Step.FIRST_Y)):
                    addresses.set(0, step.pointer(Step.WEIGHTS))
                    for n in code.loop(0, step.integer(Step.ROW_COUNT)):
                        ring = step + (n * len(Ring) + len(Step)) * 8
                        start, depth, channels, lag = map(ring.integer, Ring)
                        row = (start + (y - lag) % depth * channels) * job.integer(Job.PITCH)
                        margin = job.integer(Job.MARGIN) * channels * vector
                        addresses.set(n + 1, job.pointer(Job.SCRATCH) + row + margin)
                    step.call(Step.FUNCTION, job, addresses)
                    column = step.integer(len(Step) + Ring.CHANNELS) * vector
                    first, end = addresses.pointer(1), addresses.pointer(1) + columns * column
                    for offset in code.loop(0, step.integer(Step.REACH) * column, vector):
                        (end + offset).store((first + offset + 4).load())
                        (first + offset * -1 + -vector).store((end + offset * -1 + (-vector - 4)).load())
