"""The basis of sums and differences, in which a tied kernel is five small matrices.

Replace two channels that a flip exchanges by their sum and their difference, and do so for the other flip and for the
transposition. Each channel is then even or odd under all three, or is one of a pair that the transposition exchanges:
five kinds, the irreducible representations of D4. The same goes for a channel's taps. A tied kernel joins only signals
of one kind, and both members of a pair by the same weights, which leaves about a fifth of the multiplications.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from keras_symsr.imaging import d4

# Fields such as "8+4a", or for an untied layer just how many.
type Channels = str | int

_GENERATORS = [d4.ELEMENTS.index(d4.Element(*row)) for row in np.eye(3, dtype=bool).tolist()]


class Kind(NamedTuple):
    """The sign that a signal takes under each flip and the transposition. Zero marks the first of a pair."""

    flip_rows: int
    flip_columns: int
    transpose: int

    @property
    def members(self) -> int:
        return 1 if self.transpose else 2

    @property
    def action(self) -> np.ndarray:
        if self.transpose:
            return np.reshape(self, (3, 1, 1))
        return np.array([[[-1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]])


KINDS = Kind(1, 1, 1), Kind(1, 1, -1), Kind(-1, -1, 1), Kind(-1, -1, -1), Kind(-1, 1, 0)


class Basis:
    """The sums and differences for some signals, sorted by kind. A unit is one signal, or a pair side by side.

    Args:
        action: The signed permutation by which each flip and the transposition acts on the signals: [3, n, n].
    """

    def __init__(self, action: np.ndarray) -> None:
        self.count = action.shape[1]
        self._butterflies: list[tuple[int, int]] = []
        for generator in range(3):
            change = np.eye(self.count)
            for i, j in np.argwhere(np.triu(action[generator], 1)).tolist():
                # The transposition also exchanges the members of a pair, which a flip tells apart.
                if action[0, i, i] == action[0, j, j]:
                    self._butterflies.append((i, j))
                    change[i, j], change[j, i], change[j, j] = 1, 1, -1
            action = change @ action @ _inverse(change)
        kinds = [Kind(*signs) for signs in action.diagonal(axis1=1, axis2=2).T.astype(int).tolist()]
        self._order: list[tuple[int, bool]] = []
        # For each kind that occurs, where each of its units starts.
        self.units: dict[Kind, range] = {}
        for kind in sorted(set(kinds) & set(KINDS), key=KINDS.index):
            start = len(self._order)
            for i in (i for i, found in enumerate(kinds) if found == kind):
                self._order.append((i, False))
                if kind.members == 2:
                    partner = int(np.abs(action[2, i]).argmax())
                    self._order.append((partner, action[2, i, partner] < 0))
            self.units[kind] = range(start, len(self._order), kind.members)
        self.matrix = np.array(self.fold(list(np.eye(self.count))))
        self.inverse = _inverse(self.matrix)

    def fold[Value: Any](self, values: Sequence[Value]) -> list[Value]:
        """`matrix @ values`, by additions alone."""
        values = list(values)
        for i, j in self._butterflies:
            values[i], values[j] = values[i] + values[j], values[i] - values[j]
        return [-values[i] if negated else values[i] for i, negated in self._order]

    def unfold[Value: Any](self, folded: Sequence[Value]) -> list[Value]:
        """`matrix.T @ folded`. That is the inverse but for factors, which the weights before it take on."""
        values = list(folded)
        for value, (i, negated) in zip(folded, self._order, strict=True):
            values[i] = -value if negated else value
        for i, j in reversed(self._butterflies):
            values[i], values[j] = values[i] + values[j], values[i] - values[j]
        return values


def _inverse(orthogonal_rows: np.ndarray) -> np.ndarray:
    return orthogonal_rows.T / np.square(orthogonal_rows).sum(axis=1)


def _action(channels: Channels) -> np.ndarray:
    """Nothing acts on the channels or taps of an untied layer, so they are all of the first kind."""
    if isinstance(channels, int):
        return np.array([np.eye(channels)] * 3)
    permutations = d4.channel_permutations(channels)[_GENERATORS]
    return np.eye(permutations.shape[1])[permutations]


@cache
def channel_basis(channels: Channels) -> Basis:
    return Basis(_action(channels))


class Field(NamedTuple):
    """Channels that fold among themselves: their own basis, and their numbers in a layer before and after folding."""

    basis: Basis
    plain: range
    folded: list[int]

    def unfold[Value: Any](self, folded: Callable[[int], Value]) -> list[Value]:
        """Its plain channels, from the layer's folded ones."""
        return self.basis.unfold([*map(folded, self.folded)])

    def put[Value](self, layer: list[Value], folded: Sequence[Value]) -> None:
        """Sets its folded channels among the layer's."""
        for n, value in zip(self.folded, folded, strict=True):
            layer[n] = value


@cache
def fields(channels: Channels) -> list[Field]:
    found, start = [], 0
    for basis in map(channel_basis, channels.split("+") if isinstance(channels, str) else [1] * channels):
        plain = range(start, start + basis.count)
        found.append(Field(basis, plain, np.flatnonzero(channel_basis(channels).matrix[:, plain].any(axis=1)).tolist()))
        start = plain.stop
    return found


@cache
def tap_bases(size: int, kind: Kind, tied: bool) -> list[tuple[list[int], Basis]]:
    """For each set of taps that D4 mixes: their numbers, and the basis of a unit's members at those taps."""
    if not tied:
        return [([tap], channel_basis(1)) for tap in range(size * size)]
    action, orbits = _action(f"grid{size}"), d4.channel_permutations(f"grid{size}").min(axis=0)
    bases = []
    for first in sorted(set(orbits.tolist())):
        taps = np.flatnonzero(orbits == first)
        joint = np.einsum("gab,gcd->gacbd", action[:, taps][:, :, taps], kind.action)
        bases.append((taps.tolist(), Basis(joint.reshape(3, len(taps) * kind.members, -1))))
    return bases


class Packing:
    """A convolution's weights in the basis: for each kind of output, a matrix of [features, outputs].

    A feature is a sum or difference of one input unit's taps. The matrices lie end to end in one array.
    """

    def __init__(self, size: int, inputs: Channels, outputs: Channels) -> None:
        self.size, self.inputs, self.outputs = size, channel_basis(inputs), channel_basis(outputs)
        self._channels, self.tied = (inputs, outputs), isinstance(inputs, str)
        self.taps = {kind: tap_bases(size, kind, self.tied) for kind in self.inputs.units}
        self.shapes: dict[Kind, tuple[int, int]] = {}
        # For a kind of input and of output: where the first unit's weights start, and how many each unit has.
        self._places: dict[tuple[Kind, Kind], tuple[int, int]] = {}
        self.count = 0
        for kind, targets in self.outputs.units.items():
            start = self.count
            for source, units in self.inputs.units.items():
                each = len(targets) * self.features(source, kind)
                self._places[source, kind] = self.count, each
                self.count += each * len(units)
            self.shapes[kind] = (self.count - start) // len(targets), len(targets)

    @property
    def input_fields(self) -> list[Field]:
        return fields(self._channels[0])

    @property
    def output_fields(self) -> list[Field]:
        return fields(self._channels[1])

    @property
    def multiplications(self) -> int:
        return sum(kind.members * rows * columns for kind, (rows, columns) in self.shapes.items())

    def features(self, source: Kind, kind: Kind) -> int:
        """How many features of a kind one input unit has."""
        return sum(len(basis.units.get(kind, ())) for _, basis in self.taps[source])

    def place(self, source: Kind, unit: Any, kind: Kind, feature: int, output: int) -> Any:
        """Where the weight lies that joins a feature of an input unit to an output unit."""
        start, each = self._places[source, kind]
        return unit * each + (start + feature * self.shapes[kind][1] + output)

    def pack(self, kernel: np.ndarray) -> np.ndarray:
        """The weights for a tied [size, size, in, out] kernel, such that it equals unfold(weights @ features)."""
        folded = self.inputs.inverse.T @ kernel.reshape(self.size**2, *kernel.shape[2:]) @ self.outputs.inverse
        matrices: dict[Kind, list[np.ndarray]] = {kind: [] for kind in self.shapes}
        for source, units in self.inputs.units.items():
            by_unit = folded[:, units.start : units.stop].reshape(len(folded), len(units), source.members, -1)
            features = [
                (basis, basis.inverse.T @ by_unit[taps].swapaxes(0, 1).reshape(len(units), basis.count, -1))
                for taps, basis in self.taps[source]
            ]
            for kind, targets in self.outputs.units.items():
                parts = [weights[:, list(basis.units.get(kind, ()))][..., targets] for basis, weights in features]
                matrices[kind].append(np.concatenate(parts, axis=1).ravel())
        return np.concatenate([part for parts in matrices.values() for part in parts], dtype=np.float32)


packing = cache(Packing)
