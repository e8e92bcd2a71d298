"""What the kernels compute, for one pixel.

A value is anything with arithmetic operators: a `Vector` of pixels when compiling, or a NumPy array in tests.
Loops, blocks and memory are the business of stages.py.
"""

from collections.abc import Callable, Iterator, Sequence
from operator import mul
from typing import Any

import numpy as np

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import LUMA_WEIGHTS, subpixel_taps
from keras_symsr.runtime.basis import KINDS, Field, Kind, Packing

type Value = Any
# From a tap's number and a channel to the input there.
type Read = Callable[[int, Any], Value]
# From a place in the packed weights to the weight.
type Weights = Callable[[Any], Value]
# repeat(count, step, sums) is `sums = step(n, sums)` for each n in range(count).
type Repeat = Callable[[int, Callable[[Any, list[Value]], list[Value]], list[Value]], list[Value]]
# From a field to its plain channels.
type ReadField = Callable[[Field], list[Value]]
# Gives back the same values, which may then wait in memory until they are used.
type Keep = Callable[[list[Value]], list[Value]]

# Keeps 0 / 0 away on flat paper. Its reciprocal is still a float32.
GUARD = 1e-36


def unrolled(count: int, step: Callable[[Any, list[Value]], list[Value]], sums: list[Value]) -> list[Value]:
    for n in range(count):
        sums = step(n, sums)
    return sums


def features(packing: Packing, source: Kind, unit: Any, read: Read) -> Iterator[tuple[Kind, int, list[Value]]]:
    """The sums and differences of one input unit's taps: each one's kind, its number in that kind, and its members."""
    channel = unit * source.members + packing.inputs.units[source].start
    numbers = dict.fromkeys(KINDS, 0)
    for taps, basis in packing.taps[source]:
        folded = basis.fold([read(tap, channel + member) for tap in taps for member in range(source.members)])
        for kind, starts in basis.units.items():
            for start in starts:
                yield kind, numbers[kind], folded[start : start + kind.members]
                numbers[kind] += 1


class Products:
    """Multiplies a feature into the sums of some output units of its kind, whose weights lie side by side."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    def added(self, sums: list[Value], members: list[Value], place: Any) -> list[Value]:
        return [
            total + members[n % len(members)] * self._weights(place + n // len(members)) for n, total in enumerate(sums)
        ]

    def finished(self, sums: list[Value], members: int) -> list[Value]:
        return sums


def convolve(packing: Packing, block: range, read: Read, products: Products, repeat: Repeat = unrolled) -> list[Value]:
    """The folded outputs whose numbers are in `block`, from folded inputs."""
    # For each kind in the block: its first unit there, and its places among the sums.
    spans: dict[Kind, tuple[int, slice]] = {}
    for kind, targets in packing.outputs.units.items():
        if starts := [start for start in targets if start in block]:
            span = slice(starts[0] - block.start, starts[-1] + kind.members - block.start)
            spans[kind] = targets.index(starts[0]), span
    sums: list[Value] = [0] * len(block)
    for source, units in packing.inputs.units.items():

        def add_unit(unit: Any, sums: list[Value], source: Kind = source) -> list[Value]:
            sums = list(sums)
            for kind, feature, members in features(packing, source, unit, read):
                if kind in spans:
                    first, span = spans[kind]
                    sums[span] = products.added(sums[span], members, packing.place(source, unit, kind, feature, first))
            return sums

        sums = repeat(len(units), add_unit, sums)
    for kind, (_, span) in spans.items():
        sums[span] = products.finished(sums[span], kind.members)
    return sums


class Gating:
    """x * mix(|x|, level) / (mean|x| + level), a field or a block at a time, so that few values are in use at once."""

    def __init__(
        self, read: ReadField, mix: Packing, weights: Weights, level: Value, blocks: Sequence[range], keep: Keep
    ) -> None:
        self._mix, self._weights, self._keep = mix, weights, keep
        self._values: list[Value] = []
        # What is mixed, folded. If the gate takes the level, that is the last field and folds to itself.
        self.magnitudes = [level] * mix.inputs.count
        for field, as_input in zip(mix.output_fields, mix.input_fields, strict=False):
            plain = read(field)
            self._values += keep(plain)
            as_input.put(self.magnitudes, keep(field.basis.fold([*map(abs, plain)])))
        # Each signal that is even throughout is the sum of some channels, and together they hold every channel once.
        total = sum(self.magnitudes[n] for n in mix.inputs.units[KINDS[0]])
        if mix.inputs.count > mix.outputs.count:
            total = total + level * (mix.outputs.count - 1)
        self._inverse = mix.outputs.count / (total + GUARD)
        self._mixed: list[Value] = []
        for block in blocks:
            self._mixed += keep(convolve(mix, block, lambda _, channel: self.magnitudes[channel], Products(weights)))

    def _gains(self, field: Field) -> list[Value]:
        return [gain * self._inverse for gain in field.unfold(self._mixed.__getitem__)]

    def outputs(self) -> Iterator[tuple[Field, list[Value]]]:
        for field in self._mix.output_fields:
            yield field, [self._values[n] * gain for n, gain in zip(field.plain, self._gains(field), strict=True)]

    def _pulls(self, shares: Sequence[Value]) -> list[Value]:
        """The mix backward: from the folded error of its outputs to that of its inputs."""
        mix, pulls = self._mix, [0] * self._mix.inputs.count
        for kind, targets in mix.outputs.units.items():
            for unit, source in enumerate(mix.inputs.units[kind]):
                weights = [self._weights(mix.place(kind, unit, kind, 0, output)) for output in range(len(targets))]
                pulls[source : source + kind.members] = self._keep(
                    [
                        sum(shares[target + n] * weight for target, weight in zip(targets, weights, strict=True))
                        for n in range(kind.members)
                    ]
                )
        return pulls

    def gradient(self, read_errors: ReadField) -> tuple[list[Value], Iterator[tuple[Field, list[Value]]]]:
        """From the error of the outputs to the folded error of the mix's outputs, and that of the inputs."""
        mix, keep, values = self._mix, self._keep, self._values
        direct: list[Value] = []
        shares: list[Value] = [0] * mix.outputs.count
        through_mean: Value = 0
        for field in mix.output_fields:
            errors, gains = read_errors(field), self._gains(field)
            own = [error * values[n] * self._inverse for n, error in zip(field.plain, errors, strict=True)]
            through_mean = sum(map(mul, own, gains, strict=True), through_mean)
            direct += keep([*map(mul, errors, gains, strict=True)])
            field.put(shares, keep(field.basis.fold(own)))
        pulls, through_mean = self._pulls(shares), through_mean * (1 / mix.outputs.count)

        def by_field() -> Iterator[tuple[Field, list[Value]]]:
            for field, as_input in zip(mix.output_fields, mix.input_fields, strict=False):
                pulled = zip(field.plain, as_input.unfold(pulls.__getitem__), strict=True)
                yield field, [direct[n] + (pull - through_mean) * values[n].sign() for n, pull in pulled]

        return shares, by_field()


def correlate(
    packing: Packing, source: Kind, unit: Any, kind: Kind, outputs: range, read: Read, error: Weights, sums: list[Value]
) -> list[Value]:
    """Adds to the gradients of the weights from one input unit to some outputs: by feature, then by output."""
    sums = list(sums)
    for found, feature, members in features(packing, source, unit, read):
        for n, output in enumerate(outputs if found == kind else (), feature * len(outputs)):
            for channel, member in enumerate(members, packing.outputs.units[kind][output]):
                sums[n] = sums[n] + member * error(channel)
    return sums


def _lambert_fraction(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """x / (1 + x² / (3 + x² / (5 + ...))) over x, as two polynomials in x²."""
    above, below = np.zeros(1), np.ones(1)
    for odd in range(2 * depth - 1, 0, -2):
        above, below = below, np.polyadd(odd * below, np.append(above, 0))
    return np.trim_zeros(above, "f") / below[-1], np.trim_zeros(below, "f") / below[-1]


def _polynomial(coefficients: np.ndarray, x: Value) -> Value:
    total, *rest = coefficients.tolist()
    for coefficient in rest:
        total = x * total + coefficient
    return total


def tanh(x: Value) -> Value:
    """Within 1e-6. From 9 on, tanh is 1 in float32."""
    above, below = _lambert_fraction(14)
    x = x.clip(-9, 9)
    square = x * x
    return x * _polynomial(above, square) / _polynomial(below, square)


def leaky(x: Value, slope: Value) -> Value:
    return x.clip(0, None) + x.clip(None, 0) * slope


ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "linear": lambda x: x,
    "relu": lambda x: x.clip(0, None),
    "tanh": tanh,
    "sigmoid": lambda x: tanh(x * 0.5) * 0.5 + 0.5,
}


def median(values: Sequence[Value]) -> Value:
    return d4.median_of_eight(values, lambda a, b: (a.clip(None, b), a.clip(b, None)))


def weighted(values: Sequence[Value], weights: Sequence[float] | np.ndarray, total: Value = 0) -> Value:
    for value, weight in zip(values, weights, strict=True):
        if weight:
            total = total + (value if weight == 1 else value * float(weight))
    return total


def luma(colours: Sequence[Value]) -> Value:
    return colours[0] if len(colours) == 1 else weighted(colours, LUMA_WEIGHTS)


def bicubic(neighbours: Sequence[Value], scale: int, subpixel: int, total: Value = 0) -> Value:
    """One sub-pixel of the middle one of five neighbours along an axis, added to `total`."""
    return weighted(neighbours, subpixel_taps(scale)[:, subpixel], total)
