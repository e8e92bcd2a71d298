"""What a user asks for, and what that means for one picture: which models run, and what size comes out."""

import itertools
import math
import numbers
import os
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from keras_symsr.errors import InputError
from keras_symsr.inference.choice import Model, engine_for
from keras_symsr.presets.records import DEFAULT_FAMILY, family_members, presets
from keras_symsr.runtime.engine import Engine
from keras_symsr.runtime.network import Contract

MAX_FACTOR = 64
# An A3 page at 1200 dpi, enlarged four times, has 4.5 thousand million.
MAX_OUTPUT_PIXELS = 6_400_000_000


class Plan(NamedTuple):
    engines: list[Engine]
    # (width, height), which a bicubic resample reaches if the engines do not.
    size: tuple[int, int]


@lru_cache
def _chain(scales: tuple[int, ...], factor: float) -> tuple[int, ...]:
    """The scales whose product passes `factor` by least, in the fewest passes, cheapest first."""
    if factor <= 1 or scales == (1,):
        return (1,) if 1 in scales and factor >= 1 else ()
    passes, enlarging = range(1, math.ceil(math.log2(factor)) + 1), sorted(set(scales) - {1})
    chains = (chain for count in passes for chain in itertools.combinations_with_replacement(enlarging, count))
    return min((chain for chain in chains if math.prod(chain) >= factor), key=math.prod)


@dataclass(frozen=True)
class Request:
    """A model or family of presets, and at most one of: a scale, or a width and/or a height."""

    model: Model | None = None
    scale: float | None = None
    width: int | None = None
    height: int | None = None
    gpu: bool = False
    denoise: float | None = None
    wrap: bool = False
    alpha: str = "opacity"
    if TYPE_CHECKING:
        _single: ClassVar[Engine]

    def __post_init__(self) -> None:
        scale = self.scale
        if scale is not None and (self.width is not None or self.height is not None):
            raise InputError("give either a scale, or a width and/or a height")
        if scale is not None and not (isinstance(scale, int | float | numbers.Real) and 0 < scale <= MAX_FACTOR):
            raise InputError(f"scale must be a number above 0 and up to {MAX_FACTOR}; received {scale!r}")
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None and not (isinstance(side, int | numbers.Integral) and side > 0):
                raise InputError(f"{name} must be a whole number of pixels; received {side!r}")
        if self.alpha not in ("opacity", "data"):
            raise InputError(f"alpha must be 'opacity' or 'data'; received {self.alpha!r}")
        if not self._family:
            # Once, and so a bad model is refused before any work.
            object.__setattr__(self, "_single", engine_for(self.model, self.gpu))
        scales = self._scales
        if scale == 1 and 1 not in scales:
            raise InputError(f"this model only enlarges, so at scale 1 it would do nothing: {DEFAULT_FAMILY} cleans")
        if self.denoise is not None:
            contract = self._engine(scales[0]).contract if self.denoise else Contract(1)
            contract.check_denoise(self.denoise)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """For another process, which loads the model itself and may be in any folder."""
        model, *others = (getattr(self, field.name) for field in fields(self))
        is_file = isinstance(model, str | os.PathLike) and Path(model).suffix == ".keras"
        return Request, (Path(model).absolute() if is_file else model, *others)

    @property
    def _family(self) -> dict[int, str]:
        name = DEFAULT_FAMILY if self.model is None else self.model
        return family_members(name) if isinstance(name, str) else {}

    @property
    def mark(self) -> str:
        """What a result's name gets, if none is given."""
        sides = "".join(f"_{side}{letter}" for side, letter in ((self.width, "w"), (self.height, "h")) if side)
        return sides or f"_x{self._own_factor:g}"

    @property
    def _own_factor(self) -> float:
        return self.scale or (2 if self._family else self._scales[0])

    @property
    def _scales(self) -> tuple[int, ...]:
        return tuple(self._family) or (self._single.contract.scale,)

    def _engine(self, scale: int) -> Engine:
        return engine_for(self._family[scale], self.gpu) if self._family else self._single

    def size(self, width: int, height: int) -> tuple[int, int]:
        """With both a width and a height, the picture fits within them."""
        stated = [side / old for side, old in ((self.width, width), (self.height, height)) if side]
        factor = min(stated, default=self._own_factor)
        size = max(1, math.floor(width * factor + 0.5)), max(1, math.floor(height * factor + 0.5))
        if min(size[0] / width, size[1] / height) > MAX_FACTOR or size[0] * size[1] > MAX_OUTPUT_PIXELS:
            limits = f"{MAX_FACTOR} times and {MAX_OUTPUT_PIXELS // 10**6} million pixels"
            raise InputError(f"{size[0]}x{size[1]} from {width}x{height} is past the limits of {limits}")
        return size

    def plan(self, width: int, height: int) -> Plan:
        size = self.size(width, height)
        return Plan([*map(self._engine, _chain(self._scales, min(size[0] / width, size[1] / height)))], size)

    def identity(self) -> str:
        """Changes whenever the result could."""
        models = [presets()[name].sha256 for name in self._family.values()] or [self._single.identity]
        settings = [getattr(self, field.name) for field in fields(self) if field.name not in ("model", "gpu")]
        return repr((models, [float(x) if isinstance(x, numbers.Real) else x for x in settings]))
