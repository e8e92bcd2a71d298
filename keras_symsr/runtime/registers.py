"""How a convolution's sums share out the processor's registers, and how its weights reach them."""

import math
from itertools import batched, pairwise
from typing import Any

from keras_symsr.runtime import arithmetic
from keras_symsr.runtime.backend import Pointer, Processor, Vector
from keras_symsr.runtime.basis import Packing

# The most columns that a stage does at once. It may overrun a row by one less.
MOST_COLUMNS = 8


def _is_crossed(conv: Packing, processor: Processor) -> bool:
    """With AVX, a tied layer takes longer to load its taps and weights than to multiply them."""
    return conv.tied and conv.size > 1 and processor.lanes == 8


def _blocks_by_kind(conv: Packing) -> list[range]:
    """A block folds and swaps the features of each kind that it holds, so kinds are split as seldom as they can be."""
    found = [range(0)]
    for kind, units in conv.outputs.units.items():
        # A pair's feature takes twice the registers.
        room = 10 if kind.members == 1 else 8
        for start in range(units.start, units.stop, room):
            stop = min(start + room, units.stop)
            if stop - found[-1].start <= room:
                found[-1] = range(found[-1].start, stop)
            else:
                found.append(range(start, stop))
    return found


def blocks(conv: Packing, processor: Processor) -> list[range]:
    """The outputs, in blocks whose sums fit the registers. A pair is never split."""
    if _is_crossed(conv, processor):
        return _blocks_by_kind(conv)
    # A tied layer's taps wait in registers to be folded. An untied one's weights each serve at least two columns.
    room = processor.registers * (11 if conv.tied else 6) // 16
    outputs, starts = conv.outputs.count, [start for units in conv.outputs.units.values() for start in units]
    count = math.ceil(outputs / room)
    cuts = {min(starts, key=lambda start: abs(start - n * outputs / count)) for n in range(count)}
    return [range(first, stop) for first, stop in pairwise([*sorted(cuts), outputs])]


def columns_at_once(conv: Packing, processor: Processor, outputs: int | None = None) -> int:
    """As many as fill the registers. With few sums, each would wait for its last product."""
    if conv.tied:
        return 1
    return min(MOST_COLUMNS, processor.registers * 3 // 4 // (outputs or max(map(len, blocks(conv, processor)))))


class CrossedProducts(arithmetic.Products):
    """Loads two units' weights at once, into alternate lanes.

    A feature times that holds half of each unit's products, and the feature with its lanes swapped gives the others.
    The sums stay crossed until they are finished.
    """

    def __init__(self, weights: Pointer) -> None:
        super().__init__(weights.number)
        self._two_weights = weights.two_numbers

    def added(self, sums: list[Vector], members: list[Vector], place: Any) -> list[Vector]:
        both, added = [*members, *(member.swapped() for member in members)], []
        for n, totals in enumerate(batched(sums, len(both), strict=False)):
            if len(totals) == len(both):
                weights = self._two_weights(place + 2 * n)
                added += [total + value * weights for total, value in zip(totals, both, strict=True)]
            else:
                added += super().added(list(totals), members, place + 2 * n)
        return added

    def finished(self, sums: list[Vector], members: int) -> list[Vector]:
        sums = list(sums)
        for n in range(len(sums) - members):
            if n // members % 2 == 0:
                straight, swapped = sums[n], sums[n + members].swapped()
                sums[n], sums[n + members] = straight.with_odd_lanes_of(swapped), swapped.with_odd_lanes_of(straight)
        return sums


def products(conv: Packing, weights: Pointer) -> arithmetic.Products:
    return (
        CrossedProducts(weights) if _is_crossed(conv, weights.code.processor) else arithmetic.Products(weights.number)
    )
