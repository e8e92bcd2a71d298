"""The stages from a page to its enlargement. Each reads only the rows that it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.resize import from_unit, mix_rows, resampling_taps, to_unit
from keras_symsr.imaging.strength import Damage, measure
from keras_symsr.inference.alpha import remove_ringing, spread_visible_colour
from keras_symsr.inference.request import Request
from keras_symsr.runtime.engine import Engine, bicubic_engine


class Layout(NamedTuple):
    """The first channels are the colours. Alpha may follow them, and any others that."""

    colours: int
    rgb: bool
    alpha: bool


def _hidden_colour_replaced(source: Raster, alpha: int, radius: int) -> Raster:
    def read(top: int, bottom: int) -> np.ndarray:
        window, first = source.with_context(top, bottom, radius)
        opacity = window[..., alpha : alpha + 1]
        if opacity.min() != opacity.max() or not opacity.any():
            window = np.dstack([spread_visible_colour(window[..., :alpha], opacity, radius), window[..., alpha:]])
        return window[top - first : bottom - first]

    return replace(source, read=read)


def _is_grey(source: Raster) -> bool:
    """It reads little of a picture in colour."""
    for top in range(0, source.height, 64):
        red, green, blue = np.moveaxis(source.read(top, min(top + 64, source.height))[..., :3], 2, 0)
        if not (np.array_equal(red, green) and np.array_equal(green, blue)):
            return False
    return True


def _resampled(source: Raster, height: int, width: int) -> Raster:
    down, across = resampling_taps(source.height, height), resampling_taps(source.width, width)
    # Rows to make at once, so that a large reduction never holds much of its source.
    step = max(1, source.strip_rows * height // source.height // 8)

    def resample(window: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mixed = mix_rows(to_unit(window), sources, weights)
        return from_unit(mix_rows(np.ascontiguousarray(mixed.swapaxes(0, 1)), *across), source.dtype).swapaxes(0, 1)

    def read(top: int, bottom: int) -> np.ndarray:
        parts = []
        for start in range(top, bottom, step):
            sources, weights = (taps[start : min(start + step, bottom)] for taps in down)
            first = int(sources.min())
            parts.append(resample(source.read(first, int(sources.max()) + 1), sources - first, weights))
        return np.ascontiguousarray(np.concatenate(parts))

    return replace(source, height=height, width=width, read=read)


def _alpha_clipped(source: Raster, alpha: int) -> Raster:
    def clip(rows: np.ndarray) -> np.ndarray:
        return np.dstack([rows[..., :alpha], rows[..., alpha].clip(0, 1), rows[..., alpha + 1 :]])

    return source.mapped(clip)


@dataclass
class Enlargement:
    """One page on its way through a request. What must be known of the whole page is found when first needed.

    Args:
        source: Starts a pass over the page's pixels.
        stated: The damage that its file admits to.
    """

    source: Callable[[], Raster]
    layout: Layout
    request: Request
    stated: Damage = Damage()  # noqa: RUF009

    def __post_init__(self) -> None:
        source = self.source()
        self.plan = self.request.plan(source.width, source.height)

    def _prepared(self) -> Raster:
        source = self.source().finite()
        if not self.layout.alpha:
            return source
        radius = max([8] + [engine.contract.halo or 0 for engine in self.plan.engines])
        return _hidden_colour_replaced(source, self.layout.colours, radius)

    @cached_property
    def strength(self) -> float:
        contract, (colours, rgb, alpha) = self.plan.engines[0].contract, self.layout
        for chosen in (self.request.denoise, contract.denoise):
            if chosen is not None:
                return chosen
        source = self._prepared()
        # Other samples than these are measurements, which are the user's to smooth.
        is_picture = source.dtype.name in ("uint8", "uint16") and source.channels == colours + alpha
        if not (contract.denoises and is_picture):
            return 0
        planes = 3 if rgb else 1
        found = measure(source.mapped(lambda rows: rows[..., :planes], planes))
        return Damage(*map(max, found, self.stated)).strength

    @cached_property
    def _stays_grey(self) -> bool:
        """A colour network could tint a grey picture that is stored as RGB, so it is given the grey."""
        return self.layout.rgb and self.plan.engines[0].contract.planes == 3 and _is_grey(self._prepared())

    def _group(self, engine: Engine, planes: np.ndarray, rows: range, is_colour: bool, strength: float) -> np.ndarray:
        scale = engine.contract.scale
        if planes.shape[2] == 3 and self._stays_grey:
            return engine.enlarge(planes[..., :1], rows, strength).repeat(3, axis=2)
        if is_colour:
            return engine.enlarge(planes, rows, strength)
        if planes.min() == planes.max():
            return np.broadcast_to(planes[0, 0], (len(rows) * scale, planes.shape[1] * scale, 1))
        return (engine if engine.contract.range_free else bicubic_engine(scale)).enlarge(planes, rows)

    def _through(self, source: Raster, engine: Engine, is_first: bool) -> Raster:
        scale, halo, colours = engine.contract.scale, engine.contract.halo, self.layout.colours
        # RGB goes through the network together. Every other channel is enlarged as a grey image of its own.
        groups = [slice(n, n + 1) for n in range(source.channels)]
        if self.layout.rgb:
            groups[:3] = [slice(0, 3)]

        def read(top: int, bottom: int) -> np.ndarray:
            # The first pass leaves nothing for the others to clean.
            strength = self.strength if is_first else 0
            start, stop = top // scale, -(-bottom // scale)
            window, first = source.with_context(start, stop, halo or 0)
            rows = range(start - first, stop - first)
            parts = [self._group(engine, window[..., group], rows, group.start < colours, strength) for group in groups]
            enlarged = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2, dtype=source.dtype)
            if self.layout.alpha:
                remove_ringing(enlarged[..., colours], window[..., colours], rows.start)
            return enlarged[top - start * scale : bottom - start * scale]

        result = replace(source, height=source.height * scale, width=source.width * scale, read=read)
        return result if halo else result.held()

    def open(self) -> Raster:
        """The source through each engine in turn, then resampled to the size wanted if it is not that already."""
        raster, (width, height) = self._prepared(), self.plan.size
        for n, engine in enumerate(self.plan.engines):
            raster = self._through(raster, engine, n == 0)
        if (raster.width, raster.height) != (width, height):
            raster = _resampled(raster, height, width)
        return _alpha_clipped(raster, self.layout.colours) if self.layout.alpha and raster.dtype.kind == "f" else raster
