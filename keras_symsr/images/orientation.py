"""EXIF orientations, as elements of D4."""

from dataclasses import replace

from keras_symsr.images.picture import Page
from keras_symsr.imaging.d4 import Element
from keras_symsr.imaging.raster import Raster

_TO_UPRIGHT = {
    2: Element(False, True, False),
    3: Element(True, True, False),
    4: Element(True, False, False),
    5: Element(False, False, True),
    6: Element(True, False, True),
    7: Element(True, True, True),
    8: Element(False, True, True),
}


def _stated(page: Page) -> int | None:
    """By the reader, or else by EXIF, or else by XMP."""
    stated = page.orientation or page.metadata.exif.orientation
    if not stated and b"Orientation" in (page.metadata.xmp or b""):
        from keras_symsr.images import xmp

        return xmp.orientation(page.metadata.xmp or b"")
    return stated


def upright(page: Page) -> Page:
    """Turns a page the way a viewer would show it. A page that needs turning is held in memory while it is read."""
    # Anything but a valid orientation counts as upright already.
    element = _TO_UPRIGHT.get(_stated(page) or 1)
    if not element:
        return page

    def open_turned() -> Raster:
        stored = page.open()
        height, width = (stored.width, stored.height) if element.transpose else (stored.height, stored.width)
        return replace(
            stored, height=height, width=width, read=lambda top, bottom: element.apply(stored.array())[top:bottom]
        ).held()

    metadata = replace(page.metadata, turned=True)
    if element.transpose:
        dpi, aspect = metadata.dpi, metadata.aspect
        metadata = replace(metadata, dpi=dpi and (dpi[1], dpi[0]), aspect=aspect and (aspect[1], aspect[0]))
    return replace(page, open=open_turned, metadata=metadata)
