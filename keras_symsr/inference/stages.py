"""The stages from a page to its enlargement. Each reads only the rows that it is asked for."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.resize import BICUBIC_RADIUS, from_unit, mix_rows, resampling_taps, to_unit
from keras_symsr.imaging.strength import measure
from keras_symsr.inference import hidden
from keras_symsr.inference.request import Request
from keras_symsr.runtime.engine import Engine, bicubic_engine
from keras_symsr.runtime.network import Contract


class Layout(NamedTuple):
    """The first channels are the colours. Alpha may follow them, and any others that."""

    colours: int
    rgb: bool
    alpha: bool
    # Whether the file says that its samples are measurements, and which value marks those that are missing.
    measured: bool = False
    no_data: float | None = None


def _hidden_colour_replaced(source: Raster, alpha: int, radius: int) -> Raster:
    def read(top: int, bottom: int) -> np.ndarray:
        window, first = source.with_context(top, bottom, radius)
        opacity = window[..., alpha : alpha + 1]
        if opacity.min() != opacity.max() or not opacity.any():
            window = np.dstack(
                [hidden.spread_visible_colour(window[..., :alpha], opacity, radius), window[..., alpha:]]
            )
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


def _repeated(source: Raster, across: int, down: int) -> Raster:
    """With so many more pixels on each side, taken from the opposite one. It is held whole."""
    whole, columns = source.held(), np.arange(-across, source.width + across)

    def read(top: int, bottom: int) -> np.ndarray:
        return whole.array().take(np.arange(top, bottom) - down, axis=0, mode="wrap").take(columns, axis=1, mode="wrap")

    return replace(source, height=source.height + 2 * down, width=len(columns), read=read)


def _in_float32(engine: Engine, planes: np.ndarray, rows: range, strength: float) -> np.ndarray:
    """Wide samples may differ only in digits that float32 lacks, so they are first stretched to 0..1."""
    values = planes.astype(np.float64)
    least, span = values.min(), np.ptp(values) or 1
    white = 1 if planes.dtype.kind == "f" else np.iinfo(planes.dtype).max
    enlarged = engine.enlarge(((values - least) / span).astype(np.float32), rows, strength * white / span)
    return from_unit((enlarged.astype(np.float64) * span + least) / white, planes.dtype)


class Enlargement:
    """One page on its way through a request. What must be known of the whole page is found when first needed.

    Args:
        source: Starts a pass over the page's pixels.
        stated_step: The JPEG step that its file admits to.
    """

    def __init__(self, source: Callable[[], Raster], layout: Layout, request: Request, stated_step: float = 0) -> None:
        self._source, self._request, self._stated_step = source, request, stated_step
        self.layout = layout._replace(alpha=layout.alpha and request.alpha == "opacity")
        first = source()
        self.plan = request.plan(first.width, first.height)
        # How far the result sees into the source, through every pass.
        self._reach, zoom = BICUBIC_RADIUS * max(1, first.width / self.plan.size[0]), 1
        for engine in self.plan.engines:
            self._reach, zoom = self._reach + (engine.contract.halo or first.width) / zoom, zoom * engine.contract.scale
        self._has_holes = layout.no_data is not None
        self._strength: float | None = None
        self._is_grey: bool | None = None

    def _holes_filled(self, source: Raster, radius: int) -> Raster:
        def read(top: int, bottom: int) -> np.ndarray:
            window, first = source.with_context(top, bottom, radius)
            if (missing := hidden.holes(window, self.layout.no_data)).any():
                self._has_holes, window = True, hidden.with_holes_filled(window, missing, radius)
            return window[top - first : bottom - first]

        return replace(source, read=read)

    def _holes_restored(self, enlarged: Raster) -> Raster:
        source = self._source()
        down, across = (
            (2 * np.arange(new) + 1) * old // (2 * new)
            for old, new in ((source.height, enlarged.height), (source.width, enlarged.width))
        )

        def read(top: int, bottom: int) -> np.ndarray:
            # Making these rows has read the source's, and so has found any hole among them.
            rows = enlarged.read(top, bottom)
            if not self._has_holes:
                return rows
            nearest = source.read(down[top], down[bottom - 1] + 1)[down[top:bottom] - down[top]][:, across]
            return hidden.with_holes_restored(rows, nearest, self.layout.no_data)

        return replace(enlarged, read=read)

    def _prepared(self, margins: tuple[int, int] | None = None) -> Raster:
        """The source with nothing hidden in it, and repeated over `margins`."""
        source, radius = self._source(), min(64, max(8, math.ceil(self._reach)))
        source = _repeated(source, *margins) if margins else source
        if source.dtype.kind == "f" or self.layout.no_data is not None:
            source = self._holes_filled(source, radius)
        return _hidden_colour_replaced(source, self.layout.colours, radius) if self.layout.alpha else source

    def _measured_strength(self) -> float:
        source, (colours, rgb, alpha, measured, _) = self._source(), self.layout
        # Other samples than these are measurements, which are the user's to smooth.
        if measured or source.dtype.name not in ("uint8", "uint16") or source.channels > colours + alpha:
            return 0
        source, planes = self._prepared((source.width, source.height) if self._request.wrap else None), 3 if rgb else 1
        return measure(source.mapped(lambda rows: rows[..., :planes], planes), self._stated_step).strength

    @property
    def strength(self) -> float:
        if self._strength is None:
            contract = self.plan.engines[0].contract if self.plan.engines else Contract(1)
            chosen = contract.denoise if self._request.denoise is None else self._request.denoise
            self._strength = self._measured_strength() if contract.denoises and chosen is None else chosen or 0
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        self._strength = strength

    def _stays_grey(self, engine: Engine) -> bool:
        """A colour network could tint a grey picture that is stored as RGB, so it is given the grey."""
        if self._is_grey is None:
            self._is_grey = engine.contract.planes == 3 and _is_grey(self._prepared())
        return self._is_grey

    def _group(self, engine: Engine, planes: np.ndarray, rows: range, is_colour: bool, strength: float) -> np.ndarray:
        scale = engine.contract.scale
        if planes.shape[2] == 3 and self._stays_grey(engine):
            return self._group(engine, planes[..., :1], rows, is_colour, strength).repeat(3, axis=2)
        if not is_colour:
            if planes.min() == planes.max():
                return np.broadcast_to(planes[0, 0], (len(rows) * scale, planes.shape[1] * scale, 1))
            engine = engine if engine.contract.range_free else bicubic_engine(scale)
        if planes.itemsize >= 4 and planes.dtype != np.float32 and engine.contract.range_free:
            return _in_float32(engine, planes, rows, strength)
        return engine.enlarge(planes, rows, strength)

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
            parts = []
            for group in groups:
                is_alpha = self.layout.alpha and group.start == colours
                parts.append(
                    self._group(engine, window[..., group], rows, group.start < colours, 0 if is_alpha else strength)
                )
            enlarged = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2, dtype=source.dtype)
            if self.layout.alpha:
                hidden.remove_ringing(enlarged[..., colours], window[..., colours], rows.start)
            return enlarged[top - start * scale : bottom - start * scale]

        result = replace(source, height=source.height * scale, width=source.width * scale, read=read)
        return result if halo else result.held()

    def _resized(self, source: Raster, width: int, height: int) -> Raster:
        """Through each engine in turn, then resampled to that size if it is not that already."""
        for n, engine in enumerate(self.plan.engines):
            source = self._through(source, engine, n == 0)
        return source if (source.width, source.height) == (width, height) else _resampled(source, height, width)

    def _wrapped(self) -> Raster:
        source, (width, height) = self._source(), self.plan.size
        margins = []
        for old, new in ((source.width, width), (source.height, height)):
            # One that is a whole number of pixels in the result too. Hidden colour is spread as far again.
            step = old // math.gcd(old, new)
            margins.append(math.ceil(max(16, 2 * self._reach) / step) * step)
        left, top = margins[0] * width // source.width, margins[1] * height // source.height
        wider = self._resized(self._prepared((margins[0], margins[1])), width + 2 * left, height + 2 * top)
        return replace(wider, width=width, height=height, read=lambda a, b: wider.read(a + top, b + top)[:, left:-left])

    def open(self) -> Raster:
        raster = self._wrapped() if self._request.wrap else self._resized(self._prepared(), *self.plan.size)
        if raster.dtype.kind == "f" and self.layout.alpha:
            raster = _alpha_clipped(raster, self.layout.colours)
        return self._holes_restored(raster) if raster.dtype.kind == "f" or self._has_holes else raster
