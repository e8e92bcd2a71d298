"""Fits a picture to an output format, says what that would lose, and writes it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.images import colour_tags, convert
from keras_symsr.images.formats import AVIF, GIF, HEIC, JPEG, PNG, PNM, TIFF, Format
from keras_symsr.images.metadata import not_carried
from keras_symsr.images.picture import COLOUR_CHANNELS, Page, Picture
from keras_symsr.imaging.raster import MAX_PIXELS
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


def _with_colours_for(page: Page, format: Format, strip_profile: bool, losses: set[str]) -> Page:
    states_codes = format is PNG or format is HEIC or (format is AVIF and page.open().dtype == np.uint16)
    keeps_chunks = format is PNG or (states_codes and b"cICP" in page.metadata.colour_chunks)
    if strip_profile or not keeps_chunks:
        plain = colour_tags.without_chunks(page)
        if plain is None and not states_codes:
            losses.add("the HDR or wide-gamut colours")
        page = plain or page
    if page.colour not in format.colours or (page.metadata.icc and (strip_profile or not format.profile)):
        page = convert.in_srgb(page)
    return page


def _adapted_page(page: Page, format: Format, strip_profile: bool, losses: set[str]) -> Page:
    raster = page.open()
    if format is not TIFF and raster.channels > COLOUR_CHANNELS[page.colour] + page.alpha:
        losses.add("the extra channels")
        page = convert.without_extras(page)
    page = _with_colours_for(page, format, strip_profile, losses)
    if page.alpha and not format.alpha:
        if _alpha_levels(page) != "opaque":
            losses.add("the transparency")
        page = convert.flattened(page)
    if page.alpha and format is GIF and _alpha_levels(page) == "graded":
        losses.add("the partial transparency")
    dtypes = ("uint8",) if format is AVIF and page.duration_ms is not None else format.dtypes
    if dtypes and raster.dtype.name not in dtypes:
        kind = {"f": "floating-point", "i": "signed"}.get(raster.dtype.kind, f"{8 * raster.dtype.itemsize}-bit")
        losses.add(f"the {kind} depth")
        page = convert.with_dtype(page, np.dtype(dtypes[-1]))
    return page


def adapted(picture: Picture, format: Format, keeps_views: bool, strip_profile: bool, allow_loss: bool) -> Picture:
    """The picture as `format` can hold it. Unless `allow_loss`, one that would lose something is refused.

    Args:
        keeps_views: Whether a JPEG may be an MPO of several.
        strip_profile: Convert the colours to sRGB, so that they look the same with no profile.
    """
    losses: set[str] = set()
    pages = picture.pages
    holds_all = format.animation if picture.animated else format in (TIFF, PNM) or (format is JPEG and keeps_views)
    if picture.animated and format is TIFF:
        losses.add("the animation's timing")
    elif len(pages) > 1 and not holds_all:
        losses.add(f"all but the first of {len(pages)} {'frames' if picture.animated else 'pages'}")
        pages = pages[:1]
    pages = [_adapted_page(page, format, strip_profile, losses) for page in pages]
    if losses and not allow_loss:
        better = "PNG" if picture.animated or b"cICP" in picture.pages[0].metadata.colour_chunks else "TIFF"
        raise InputError(
            f"{format.name} would lose {' and '.join(sorted(losses))}: "
            f"write {better}, or pass --allow-loss (allow_loss=True)"
        )
    return replace(picture, pages=pages)


def write_picture(picture: Picture, format: Format, path: Path) -> list[str]:
    """Writes a picture that is `adapted`. Returns a line about what it came with that the file lacks, if anything."""
    sizes = [(raster.width, raster.height) for raster in (page.open() for page in picture.pages)]
    if max(map(max, sizes)) > format.max_side:
        raise InputError(f"{format.name} holds at most {format.max_side} pixels a side, not {max(map(max, sizes))}")
    streams = format.streams and not (format is JPEG and len(sizes) > 1)
    if not streams and sum(width * height for width, height in sizes) > MAX_PIXELS:
        raise InputError(f"the result is past the limit of {MAX_PIXELS // 10**6} million pixels for {format.name}")
    metadata, left_out = picture.pages[0].metadata, [*picture.left_out, *(format.module.write(picture, path) or ())]
    if format is not TIFF:
        left_out += metadata.measurements.names
    if not format.describes and (metadata.exif.tags or metadata.xmp):
        left_out.append("the EXIF and XMP")
    return not_carried(left_out)
