"""Fits a picture to an output format, and says what that would lose."""

from dataclasses import replace

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images import convert
from keras_symsr.images.formats import GIF, JPEG, PNG, PNM, TIFF, Format
from keras_symsr.images.picture import COLOUR_CHANNELS, Page, Picture
from keras_symsr.imaging.resize import to_unit


def _alpha_levels(page: Page) -> str:
    """Whether the page is "opaque", has "binary" transparency only, or "graded"."""
    levels = "opaque"
    for strip in page.open().strips():
        alpha = to_unit(strip[..., COLOUR_CHANNELS[page.colour]])
        if ((alpha > 0) & (alpha < 0.99999)).any():
            return "graded"
        levels = levels if alpha.all() else "binary"
    return levels


def _adapted_page(page: Page, format: Format, animated: bool, losses: set[str]) -> Page:
    raster = page.open()
    if format is not TIFF and raster.channels > COLOUR_CHANNELS[page.colour] + page.alpha:
        losses.add("the extra channels")
        page = convert.without_extras(page)
    if format is not PNG:
        page = convert.without_gamma(page)
    if page.colour not in format.colours or (page.metadata.icc and not format.profile):
        page = convert.in_srgb(page)
    if page.alpha and not format.alpha:
        losses.update(["the transparency"] * (_alpha_levels(page) != "opaque"))
        page = convert.flattened(page)
    if page.alpha and format is GIF and _alpha_levels(page) == "graded":
        losses.add("the partial transparency")
    dtypes = ("uint8",) if animated else format.dtypes
    if dtypes and raster.dtype.name not in dtypes:
        kind = {"f": "floating-point", "i": "signed"}.get(raster.dtype.kind, f"{8 * raster.dtype.itemsize}-bit")
        losses.add(f"the {kind} depth")
        page = convert.with_dtype(page, np.dtype(dtypes[-1]))
    return page


def adapted(picture: Picture, format: Format, ending: str, allow_loss: bool) -> Picture:
    """The picture as `format` can hold it. Unless `allow_loss`, one that would lose something is refused."""
    losses: set[str] = set()
    pages = picture.pages
    views = format is JPEG and (picture.format is JPEG or ending.lower() == ".mpo")
    holds_all = format.animation if picture.animated else format in (TIFF, PNM) or views
    if picture.animated and format is TIFF:
        losses.add("the animation's timing")
    elif len(pages) > 1 and not holds_all:
        losses.add(f"all but the first of {len(pages)} {'frames' if picture.animated else 'pages'}")
        pages = pages[:1]
    pages = [_adapted_page(page, format, picture.animated and len(pages) > 1, losses) for page in pages]
    if losses and not allow_loss:
        raise InputError(
            f"{format.name} would lose {' and '.join(sorted(losses))}: "
            f"write {picture.format.name}, or pass --allow-loss (allow_loss=True)"
        )
    return replace(picture, pages=pages, format=format)
