"""The stages that training adds to those of stages.py. Here a vector's lanes are the patches of a batch."""

import math
from dataclasses import dataclass
from typing import Any

from keras_symsr.runtime import arithmetic
from keras_symsr.runtime.backend import Code, Integer, Pointer, Vector
from keras_symsr.runtime.basis import Channels, Kind, Packing, packing
from keras_symsr.runtime.stages import Job, Row, gating, operands, window


@dataclass(frozen=True)
class Rows:
    """The entry point: takes each row through some steps, which hand it on while it is in the cache.

    A step is a function's address, its number of operands, their addresses, and how far each moves with a row.
    """

    def write(self, code: Code) -> None:
        job, addresses = code.arguments
        for y in code.loop(0, job.integer(Job.ROWS)):
            for number in code.loop(0, job.integer(Job.STEP_COUNT)):
                step = job.pointer(Job.STEPS).pointer(number)
                count = step.integer(1)
                for n in code.loop(0, count):
                    addresses.set(n, step.pointer(n + 2) + y * step.integer(count + n + 2))
                step.call(0, job, addresses)


@dataclass(frozen=True)
class Gate:
    """From plain channels to the gate's folded outputs. Backward: from their error to that of its input, folded."""

    inputs: str
    outputs: str
    backward: bool

    def write(self, code: Code) -> None:
        mix = packing(1, self.inputs, self.outputs)
        weights, levels, source, target, *others = operands(code, 7 if self.backward else 4)
        count = mix.outputs.count
        for column in code.loop(0, code.arguments[0].integer(Job.COLUMNS)):
            gate = gating(Row(source, count, column).field, mix, weights, levels.load())
            if self.backward:
                errors, kept_magnitudes, kept_shares = others
                shares, results = gate.gradient(Row(errors, count, column).field)
                Row(kept_magnitudes, mix.inputs.count, column).store(gate.magnitudes)
                Row(kept_shares, count, column).store(shares)
            else:
                results = gate.outputs()
            Row(target, count, column).store_fields(results)


@dataclass(frozen=True)
class Correlation:
    """Adds a row's share to the gradient of a convolution's packed weights, which is kept lane by lane."""

    size: int
    inputs: Channels
    outputs: Channels

    def _add(self, code: Code, conv: Packing, source: Kind, unit: Integer, kind: Kind, outputs: range) -> None:
        totals, errors, *sources = operands(code, 2 + self.size)
        numbered = [(feature, output) for feature in range(conv.features(source, kind)) for output in outputs]
        places: list[Pointer] = [
            totals + conv.place(source, unit, kind, *numbers) * code.processor.vector_bytes for numbers in numbered
        ]

        def add_column(column: Any, sums: list[Vector]) -> list[Vector]:
            read = window([Row(row, conv.inputs.count, column) for row in sources])
            return arithmetic.correlate(
                conv, source, unit, kind, outputs, read, Row(errors, conv.outputs.count, column).load, sums
            )

        sums = code.repeat(code.arguments[0].integer(Job.COLUMNS), add_column, [place.load() for place in places])
        for place, total in zip(places, sums, strict=True):
            place.store(total)

    def write(self, code: Code) -> None:
        conv = packing(self.size, self.inputs, self.outputs)
        for kind, targets in conv.outputs.units.items():
            for source, units in conv.inputs.units.items():
                # As many outputs at once as leave their sums, one for each feature, in the registers.
                most = max(1, code.processor.registers * 5 // 8 // max(1, conv.features(source, kind)))
                count = math.ceil(len(targets) / most) if conv.features(source, kind) else 0
                for n in range(count):
                    outputs = range(n * len(targets) // count, (n + 1) * len(targets) // count)
                    for unit in code.loop(0, len(units)):
                        self._add(code, conv, source, unit, kind, outputs)
