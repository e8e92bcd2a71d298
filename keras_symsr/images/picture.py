"""An image file in the abstract: upright pages of continuous-tone samples, and what describes them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from keras_symsr.images.formats import Format
from keras_symsr.imaging.raster import Raster

COLOUR_CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4, "lab": 3}
PILLOW_MODES = {"grey": "L", "rgb": "RGB", "cmyk": "CMYK"}


@dataclass(frozen=True)
class Metadata:
    dpi: tuple[float, float] | None = None
    # Pixels per arbitrary unit, for files that state their pixels' shape but not their size.
    aspect: tuple[int, int] | None = None
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    # PNG's gAMA, cHRM, sRGB and cICP, undecoded.
    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """Channels are the colours, then straight alpha if any, then any others.

    Lab's a and b are offset by half the range, so that all samples are unsigned.
    """

    # Each call starts a new pass over the pixels. Nothing is decoded until rows are read.
    open: Callable[[], Raster]
    colour: str
    alpha: bool
    metadata: Metadata = field(default_factory=Metadata)
    duration_ms: float | None = None

    def mapped(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        channels: int | None = None,
        dtype: np.dtype | None = None,
    ) -> "Page":
        return replace(self, open=lambda: self.open().mapped(function, channels, dtype))


@dataclass(frozen=True)
class Picture:
    pages: list[Page]
    format: Format
    # How often an animation plays: 0 is for ever.
    plays: int = 0
    lossy: bool = False

    @property
    def animated(self) -> bool:
        return len(self.pages) > 1 and self.pages[0].duration_ms is not None
