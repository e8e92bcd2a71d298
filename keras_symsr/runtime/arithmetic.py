"""What the kernels compute, for one pixel.

A value is anything with arithmetic operators: a `Vector` of pixels when compiling, or a NumPy array in tests.
Loops, blocks and memory are the business of stages.py.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import LUMA_WEIGHTS, subpixel_taps
from keras_symsr.runtime.basis import KINDS, Kind, Packing

type Value = Any
# From a tap's number and a channel to the input there.
type Read = Callable[[int, Any], Value]
# From a place in the packed weights to the weight.
type Weights = Callable[[Any], Value]
# repeat(count, step, sums) is `sums = step(n, sums)` for each n in range(count).
type Repeat = Callable[[int, Callable[[Any, list[Value]], list[Value]], list[Value]], list[Value]]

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


def convolve(packing: Packing, block: range, read: Read, weights: Weights, repeat: Repeat = unrolled) -> list[Value]:
    """The folded outputs whose numbers are in `block`, from folded inputs."""
    sums: list[Value] = [0] * len(block)
    for source, units in packing.inputs.units.items():

        def add_unit(unit: Any, sums: list[Value], source: Kind = source) -> list[Value]:
            sums = list(sums)
            for kind, feature, members in features(packing, source, unit, read):
                for output, start in enumerate(packing.outputs.units.get(kind, ())):
                    if start in block:
                        weight = weights(packing.place(source, unit, kind, feature, output))
                        for n, member in enumerate(members, start - block.start):
                            sums[n] = sums[n] + member * weight
            return sums

        sums = repeat(len(units), add_unit, sums)
    return sums


def magnitudes(values: Sequence[Value], mix: Packing, level: Value) -> tuple[list[Value], Value]:
    """What a gate mixes, folded, and the reciprocal of what it divides by."""
    levelled = mix.inputs.count > len(values)
    folded = mix.inputs.fold([*map(abs, values), level] if levelled else [*map(abs, values)])
    # Each signal that is even throughout is the sum of some channels, and together they hold every channel once.
    total = sum(folded[n] for n in mix.inputs.units[KINDS[0]])
    if levelled:
        total = total + level * (len(values) - 1)
    return folded, len(values) / (total + GUARD)


def gains(folded: Sequence[Value], mix: Packing, weights: Weights) -> list[Value]:
    return mix.outputs.unfold(convolve(mix, range(mix.outputs.count), lambda _, channel: folded[channel], weights))


def gate(values: Sequence[Value], mix: Packing, weights: Weights, level: Value) -> list[Value]:
    """x * mix(|x|, level) / (mean|x| + level)"""
    folded, inverse = magnitudes(values, mix, level)
    return [value * (gain * inverse) for value, gain in zip(values, gains(folded, mix, weights), strict=True)]


def gate_gradient(
    values: Sequence[Value], errors: Sequence[Value], mix: Packing, weights: Weights, level: Value
) -> tuple[list[Value], list[Value], list[Value]]:
    """From the error of a gate's outputs to that of its inputs; and the folded inputs and errors of its mix."""
    folded, inverse = magnitudes(values, mix, level)
    scaled = [gain * inverse for gain in gains(folded, mix, weights)]
    shares = [error * value * inverse for error, value in zip(errors, values, strict=True)]
    through_mean = sum(share * gain for share, gain in zip(shares, scaled, strict=True)) * (1 / len(values))
    shares = mix.outputs.fold(shares)
    pulls: list[Value] = [0] * mix.inputs.count
    for kind, targets in mix.outputs.units.items():
        for (unit, source), (output, target) in product(enumerate(mix.inputs.units[kind]), enumerate(targets)):
            weight = weights(mix.place(kind, unit, kind, 0, output))
            for n in range(kind.members):
                pulls[source + n] = pulls[source + n] + shares[target + n] * weight
    terms = zip(errors, scaled, mix.inputs.unfold(pulls), values, strict=False)
    return [error * gain + (pull - through_mean) * value.sign() for error, gain, pull, value in terms], folded, shares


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
