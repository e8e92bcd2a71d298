"""The stages from a page to its enlargement. Each reads only the rows that it is asked for."""

from dataclasses import replace

import numpy as np

from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.resize import from_unit, mix_rows, resampling_taps, to_unit
from keras_symsr.inference.alpha import remove_ringing, spread_visible_colour
from keras_symsr.runtime.engine import Engine, bicubic_engine


def _hidden_colour_replaced(source: Raster, alpha: int, radius: int) -> Raster:
    def read(top: int, bottom: int) -> np.ndarray:
        window, first = source.with_context(top, bottom, radius)
        opacity = window[..., alpha : alpha + 1]
        if opacity.min() != opacity.max() or not opacity.any():
            window = np.dstack([spread_visible_colour(window[..., :alpha], opacity, radius), window[..., alpha:]])
        return window[top - first : bottom - first]

    return replace(source, read=read)


def _enlarged(source: Raster, engine: Engine, rgb: bool, colours: int, alpha: bool) -> Raster:
    scale, halo = engine.contract.scale, engine.contract.halo
    # RGB goes through the network together. Every other channel is enlarged as a grey image of its own.
    groups = [slice(n, n + 1) for n in range(source.channels)]
    if rgb:
        groups[:3] = [slice(0, 3)]

    def enlarge(planes: np.ndarray, rows: range, is_colour: bool) -> np.ndarray:
        if is_colour:
            return engine.enlarge(planes, rows)
        if planes.min() == planes.max():
            return np.broadcast_to(planes[0, 0], (len(rows) * scale, source.width * scale, 1))
        return (engine if engine.contract.range_free else bicubic_engine(scale)).enlarge(planes, rows)

    def read(top: int, bottom: int) -> np.ndarray:
        start, stop = top // scale, -(-bottom // scale)
        window, first = source.with_context(start, stop, halo or 0)
        parts = [enlarge(window[..., g], range(start - first, stop - first), g.start < colours) for g in groups]
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2, dtype=source.dtype)
        if alpha:
            remove_ringing(rows[..., colours], window[..., colours], start - first)
        return rows[top - start * scale : bottom - start * scale]

    result = replace(source, height=source.height * scale, width=source.width * scale, read=read)
    return result if halo else result.held()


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


def enlarged(
    source: Raster, engines: list[Engine], size: tuple[int, int], colours: int, rgb: bool, alpha: bool
) -> Raster:
    """`source` through each engine in turn, then resampled to `size` (width, height) if it is not that already."""
    raster = source.finite()
    if alpha:
        raster = _hidden_colour_replaced(raster, colours, max([8] + [engine.contract.halo or 0 for engine in engines]))
    for engine in engines:
        raster = _enlarged(raster, engine, rgb, colours, alpha)
    if (raster.width, raster.height) != size:
        raster = _resampled(raster, size[1], size[0])
    return _alpha_clipped(raster, colours) if alpha and source.dtype.kind == "f" else raster
