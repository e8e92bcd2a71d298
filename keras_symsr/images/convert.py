"""Changes of colour model, alpha and depth, for formats and uses that cannot take a page as it is."""

from dataclasses import replace

import numpy as np

from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.imaging.resize import from_unit, luma, to_unit


def _srgb_colours(colours: np.ndarray, colour: str, icc: bytes | None) -> np.ndarray:
    if colour == "ink":
        colour, colours = "grey", 1 - colours if colours.dtype.kind == "f" else ~colours
        if not icc:
            return colours
    from keras_symsr.images import vips

    unit = to_unit(colours)
    if colour == "lab":
        steps = np.iinfo(colours.dtype).max
        span = 256 * steps / (steps + 1)
        samples = unit * np.array([100, span, span], np.float32) - np.array([0, 128, 128], np.float32)
    else:
        samples = from_unit(unit, np.uint16)
    rgb = to_unit(vips.in_srgb(samples, colour, icc))
    return from_unit(luma(rgb) if colour == "grey" else rgb, colours.dtype)


def in_srgb(page: Page) -> Page:
    """The same look with no profile. Grey stays grey; everything else becomes RGB."""
    colour, icc = page.colour, page.metadata.icc
    count, new_colour = COLOUR_CHANNELS[colour], "grey" if COLOUR_CHANNELS[colour] == 1 else "rgb"
    if colour == new_colour and not icc:
        return page

    def convert(rows: np.ndarray) -> np.ndarray:
        return np.dstack([_srgb_colours(rows[..., :count], colour, icc), rows[..., count:]])

    converted = page.mapped(convert, page.open().channels - count + COLOUR_CHANNELS[new_colour])
    return replace(converted, colour=new_colour, metadata=replace(page.metadata, icc=None, colour_chunks={}))


def grey_or_rgb(page: Page) -> Page:
    return page if page.colour in ("grey", "rgb") else in_srgb(page)


def unpremultiplied(rows: np.ndarray, colours: int) -> np.ndarray:
    alpha = to_unit(rows[..., colours : colours + 1])
    straight = np.divide(
        to_unit(rows[..., :colours]), alpha, out=np.zeros_like(alpha.repeat(colours, 2)), where=alpha > 0
    )
    return np.dstack([from_unit(straight, rows.dtype), rows[..., colours:]])


def flattened(page: Page) -> Page:
    """The page laid on white paper."""
    if not page.alpha:
        return page
    count = COLOUR_CHANNELS[page.colour]
    white = np.array({"ink": 0, "cmyk": 0, "lab": (1, 0.5, 0.5)}.get(page.colour, 1), np.float32)

    def lay(rows: np.ndarray) -> np.ndarray:
        colours, alpha = to_unit(rows[..., :count]), to_unit(rows[..., count : count + 1])
        return np.dstack([from_unit(colours * alpha + white * (1 - alpha), rows.dtype), rows[..., count + 1 :]])

    return replace(page.mapped(lay, page.open().channels - 1), alpha=False)


def without_extras(page: Page) -> Page:
    count = COLOUR_CHANNELS[page.colour] + page.alpha
    return page.mapped(lambda rows: rows[..., :count], count)


def with_dtype(page: Page, dtype: np.dtype) -> Page:
    return page.mapped(lambda rows: from_unit(np.nan_to_num(to_unit(rows)), dtype), dtype=dtype)


def visible(page: Page) -> Page:
    """The page as it looks on white paper: grey or RGB, at its own depth."""
    return without_extras(flattened(grey_or_rgb(page)))
