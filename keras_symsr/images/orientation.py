"""EXIF orientations, as elements of D4."""

from dataclasses import replace

from keras_symsr.images.picture import Page
from keras_symsr.imaging.d4 import ELEMENTS, Element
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


def to_upright(orientation: object) -> Element:
    """Anything but a valid orientation counts as upright already."""
    return _TO_UPRIGHT.get(orientation, ELEMENTS[0]) if isinstance(orientation, int) else ELEMENTS[0]


def upright(page: Page, orientation: object) -> Page:
    """Turns a page the way a viewer would show it. A page that needs turning is held in memory while it is read."""
    element = to_upright(orientation)
    if not any(element):
        return page

    def open_turned() -> Raster:
        stored = page.open()
        height, width = (stored.width, stored.height) if element.transpose else (stored.height, stored.width)
        return replace(
            stored, height=height, width=width, read=lambda top, bottom: element.apply(stored.array())[top:bottom]
        ).held()

    metadata = page.metadata
    if element.transpose:
        dpi, aspect = metadata.dpi, metadata.aspect
        metadata = replace(metadata, dpi=dpi and (dpi[1], dpi[0]), aspect=aspect and (aspect[1], aspect[0]))
    return replace(page, open=open_turned, metadata=metadata)
