"""Changes of colour model, alpha and depth, for formats and uses that cannot take a page as it is."""

from dataclasses import replace

import numpy as np
import pyvips

from keras_symsr.images import vips
from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.imaging.resize import from_unit, luma, to_unit


def _srgb_colours(colours: np.ndarray, colour: str, icc: bytes | None) -> np.ndarray:
    unit = to_unit(colours)
    if colour == "lab":
        steps = np.iinfo(colours.dtype).max
        span = 256 * steps / (steps + 1)
        image = pyvips.Image.new_from_array(
            unit * np.array([100, span, span], np.float32) - np.array([0, 128, 128], np.float32)
        )
        image = image.copy(interpretation="lab").icc_export(output_profile="srgb", depth=16, intent="relative")
    else:
        deep = from_unit(unit, np.uint16)
        image = pyvips.Image.new_from_array(deep, interpretation=vips.interpretation(colour, deep.dtype))
        if icc:
            image = image.copy()
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
        image = image.icc_transform("srgb", embedded=True, depth=16, intent="relative")
    rgb = to_unit(image.numpy().reshape(*colours.shape[:2], 3))
    return from_unit(luma(rgb) if colour == "grey" else rgb, colours.dtype)


def in_srgb(page: Page) -> Page:
    """The same look with no profile. Grey stays grey; everything else becomes RGB."""
    colour, icc = page.colour, page.metadata.icc
    count, new_colour = COLOUR_CHANNELS[colour], "grey" if colour == "grey" else "rgb"
    if colour == new_colour and not icc:
        return page

    def convert(rows: np.ndarray) -> np.ndarray:
        return np.dstack([_srgb_colours(rows[..., :count], colour, icc), rows[..., count:]])

    converted = page.mapped(convert, page.open().channels - count + COLOUR_CHANNELS[new_colour])
    return replace(converted, colour=new_colour, metadata=replace(page.metadata, icc=None, colour_chunks={}))


def grey_or_rgb(page: Page) -> Page:
    return page if page.colour in ("grey", "rgb") else in_srgb(page)


def without_gamma(page: Page) -> Page:
    """Applies a PNG's stated gamma to the samples, where viewers of other formats would assume 2.2."""
    chunks, count = page.metadata.colour_chunks, COLOUR_CHANNELS[page.colour]
    exponent = 1e5 / 2.2 / (int.from_bytes(chunks.get(b"gAMA", b"")) or 45455)
    if page.metadata.icc or b"sRGB" in chunks or abs(exponent - 1) < 0.02:
        return page
    return page.mapped(
        lambda rows: np.dstack([from_unit(to_unit(rows[..., :count]) ** exponent, rows.dtype), rows[..., count:]])
    )


def flattened(page: Page) -> Page:
    """The page laid on white paper."""
    if not page.alpha:
        return page
    count = COLOUR_CHANNELS[page.colour]
    white = np.array({"cmyk": 0, "lab": (1, 0.5, 0.5)}.get(page.colour, 1), np.float32)

    def lay(rows: np.ndarray) -> np.ndarray:
        colours, alpha = to_unit(rows[..., :count]), to_unit(rows[..., count : count + 1])
        return np.dstack([from_unit(colours * alpha + white * (1 - alpha), rows.dtype), rows[..., count + 1 :]])

    return replace(page.mapped(lay, page.open().channels - 1), alpha=False)


def without_extras(page: Page) -> Page:
    count = COLOUR_CHANNELS[page.colour] + page.alpha
    return page.mapped(lambda rows: rows[..., :count], count)


def with_dtype(page: Page, dtype: np.dtype) -> Page:
    return page.mapped(lambda rows: from_unit(to_unit(rows), dtype), dtype=dtype)


def visible(page: Page) -> Page:
    """The page as it looks on white paper: grey or RGB, at its own depth."""
    return without_extras(flattened(grey_or_rgb(page)))
