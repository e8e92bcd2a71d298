"""Which models to run, and what size comes out."""

import itertools
import math
import numbers
from dataclasses import dataclass
from functools import cached_property

from keras_symsr.errors import InputError
from keras_symsr.inference.choice import Model, engine_for
from keras_symsr.presets.records import DEFAULT_FAMILY, presets
from keras_symsr.runtime.engine import Engine

MAX_FACTOR = 64
# An A3 page at 1200 dpi, enlarged four times, has 4.5 thousand million.
MAX_OUTPUT_PIXELS = 6_400_000_000


def _chain(scales: list[int], factor: float) -> list[int]:
    """The scales whose product passes `factor` by least, in the fewest passes, cheapest first."""
    if factor <= 1:
        return []
    passes = range(1, math.ceil(math.log2(factor)) + 1)
    chains = (chain for count in passes for chain in itertools.combinations_with_replacement(sorted(scales), count))
    return list(min((chain for chain in chains if math.prod(chain) >= factor), key=math.prod))


@dataclass(frozen=True)
class Request:
    """A model or family of presets, and at most one of: a scale, or a width and/or a height."""

    model: Model | None = None
    scale: float | None = None
    width: int | None = None
    height: int | None = None
    gpu: bool = False

    def __post_init__(self) -> None:
        scale = self.scale
        if scale is not None and (self.width is not None or self.height is not None):
            raise InputError("give either a scale, or a width and/or a height")
        if scale is not None and not (isinstance(scale, int | float | numbers.Real) and 0 < scale <= MAX_FACTOR):
            raise InputError(f"scale must be a number above 0 and up to {MAX_FACTOR}; received {scale!r}")
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None and not (isinstance(side, int | numbers.Integral) and side > 0):
                raise InputError(f"{name} must be a whole number of pixels; received {side!r}")
        if not self._family():
            _ = self._single  # A bad model is refused before any work.

    def _family(self) -> dict[int, str]:
        family = DEFAULT_FAMILY if self.model is None else self.model
        return {preset.scale: name for name, preset in presets().items() if preset.family == family}

    @cached_property
    def _single(self) -> Engine:
        assert self.model is not None
        return engine_for(self.model, self.gpu)

    def factors(self, width: int, height: int) -> tuple[float, float]:
        """The enlargement across and down. With both a width and a height, the picture fits within them."""
        stated = [side / old for side, old in ((self.width, width), (self.height, height)) if side]
        factor = min(stated, default=self.scale or (2 if self._family() else self._single.contract.scale))
        across, down = (max(1, math.floor(side * factor + 0.5)) / side for side in (width, height))
        return across, down

    def plan(self, width: int, height: int) -> tuple[list[Engine], tuple[int, int]]:
        """The engines to run in turn, and the final (width, height)."""
        across, down = self.factors(width, height)
        size = round(width * across), round(height * down)
        factor = min(across, down)
        if factor > MAX_FACTOR or size[0] * size[1] > MAX_OUTPUT_PIXELS:
            limits = f"{MAX_FACTOR} times and {MAX_OUTPUT_PIXELS // 10**6} million pixels"
            raise InputError(f"{size[0]}x{size[1]} from {width}x{height} is past the limits of {limits}")
        if family := self._family():
            return [engine_for(family[scale], self.gpu) for scale in _chain(list(family), factor)], size
        engine = self._single
        return [engine] * (len(_chain([engine.contract.scale], factor)) if engine.contract.scale > 1 else 1), size

    def identity(self) -> str:
        """Changes whenever the result could."""
        models = [presets()[name].sha256 for name in self._family().values()] or [self._single.identity]
        return repr((models, self.scale and float(self.scale), self.width, self.height))
