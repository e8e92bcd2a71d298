"""An image file in the abstract: upright pages of continuous-tone samples, and what describes them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from keras_symsr.images.exif import Exif
from keras_symsr.images.measurements import Measurements
from keras_symsr.imaging.raster import Raster

# "ink" is grey whose least value is white, for measurements that must keep their values.
COLOUR_CHANNELS = {"grey": 1, "ink": 1, "rgb": 3, "cmyk": 4, "lab": 3}
PILLOW_MODES = {"grey": "L", "rgb": "RGB", "cmyk": "CMYK"}


@dataclass(frozen=True)
class Metadata:
    dpi: tuple[float, float] | None = None
    # Pixels per arbitrary unit, for files that state their pixels' shape but not their size.
    aspect: tuple[int, int] | None = None
    icc: bytes | None = None
    exif: Exif = field(default_factory=Exif)
    xmp: bytes | None = None
    # PNG's gAMA, cHRM, sRGB, cICP, mDCV and cLLI, undecoded. AVIF and HEIC state a cICP too.
    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    measurements: Measurements = field(default_factory=Measurements)
    # Whether the pixels have been turned upright, which makes places in the stored picture false.
    turned: bool = False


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
    # How coarse its compression is known to be, as `Damage` counts it.
    jpeg_step: float = 0
    # Read from single bits, or to be written as them. The samples are bytes all the same.
    bilevel: bool = False
    # For a reader that knows better than the metadata.
    orientation: int | None = None

    def mapped(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        channels: int | None = None,
        dtype: np.dtype | None = None,
    ) -> Page:
        return replace(self, open=lambda: self.open().mapped(function, channels, dtype))


@dataclass(frozen=True)
class Picture:
    pages: list[Page]
    # How often an animation plays: 0 is for ever.
    plays: int = 0
    # Whether its file was compressed with loss.
    lossy: bool = False
    # What to write it at, from 1 to 100. None is lossless.
    quality: int | None = None
    # The content of its file that is not in it, such as "the gain map".
    left_out: tuple[str, ...] = ()

    @property
    def animated(self) -> bool:
        return len(self.pages) > 1 and self.pages[0].duration_ms is not None
