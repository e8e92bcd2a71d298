"""Labelled, zoomed crops side by side."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_symsr.imaging.resize import from_unit, to_unit

_GAP, _CAPTION = 6, 24


def busiest_corner(error: np.ndarray, side: int, step: int = 1) -> tuple[int, int]:
    """The top left corner, a multiple of `step`, of the square in which a plane's squares sum highest."""
    stride = step * max(1, side // (4 * step))
    windows = np.lib.stride_tricks.sliding_window_view(np.square(error), np.minimum(side, error.shape).tolist())
    sums = windows[::stride, ::stride].sum(axis=(2, 3))
    row, column = np.unravel_index(sums.argmax(), sums.shape)
    return int(row) * stride, int(column) * stride


def _visible(panels: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """In 0..1. Deep data that fills little of that range, or leaves it, is stretched to it, all panels alike."""
    units = {label: to_unit(np.atleast_3d(panel)) for label, panel in panels.items()}
    least, most = min(unit.min() for unit in units.values()), max(unit.max() for unit in units.values())
    if any(panel.dtype == np.uint8 for panel in panels.values()) or (least > -0.5 and 0.3 < most < 1.5):
        return units
    return {label: (unit - least) / ((most - least) or 1) for label, unit in units.items()}


def contact_sheet(panels: dict[str, np.ndarray], zoom: int = 3, columns: int | None = None) -> Image.Image:
    """Draws each crop under its label, with square pixels, at `zoom` times the size of the largest."""
    height, width = (zoom * max(panel.shape[axis] for panel in panels.values()) for axis in (0, 1))
    font = ImageFont.load_default(15)
    pitch = max(width, *(math.ceil(font.getlength(label)) for label in panels)) + _GAP
    columns = min(columns or len(panels), len(panels))
    rows = math.ceil(len(panels) / columns)
    sheet = Image.new("RGB", (columns * pitch - _GAP, rows * (height + _CAPTION)), "white")
    for n, (label, panel) in enumerate(_visible(panels).items()):
        x, y = n % columns * pitch, n // columns * (height + _CAPTION)
        pixels = np.broadcast_to(from_unit(panel, np.uint8), (*panel.shape[:2], 3))
        sheet.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST), (x, y + _CAPTION))
        ImageDraw.Draw(sheet).text((x, y + 3), label, "black", font)
    return sheet
