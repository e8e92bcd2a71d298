"""Images that are produced a strip at a time, so that none has to fit in memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from keras_symsr.errors import InputError

# An A3 page at 1200 dpi has 278 million.
MAX_PIXELS = 400_000_000
STRIP_PIXELS = 1 << 23


def check_size(width: int, height: int, frames: int = 1) -> None:
    if width * height * frames > MAX_PIXELS:
        size = f"{width}x{height}" + (f" in {frames} frames" if frames > 1 else "")
        raise InputError(f"{size} is past the limit of {MAX_PIXELS // 10**6} million pixels")


@dataclass(frozen=True)
class Raster:
    """An [H, W, C] image behind `read(top, bottom)`. Successive reads never start higher up."""

    height: int
    width: int
    channels: int
    dtype: np.dtype
    read: Callable[[int, int], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> Raster:
        height, width, channels = array.shape
        return cls(height, width, channels, array.dtype, lambda top, bottom: array[top:bottom])

    @classmethod
    def of_bands(
        cls,
        height: int,
        width: int,
        channels: int,
        dtype: np.dtype,
        rows: int,
        decode: Callable[[int, int], np.ndarray],
    ) -> Raster:
        """From a decoder of bands of so many `rows`, which is asked for each once, in order."""
        bands: dict[int, np.ndarray] = {}

        def read(top: int, bottom: int) -> np.ndarray:
            for start in [start for start in bands if start + rows <= top]:
                del bands[start]
            starts = range(top - top % rows, bottom, rows)
            bands.update((start, decode(start, min(start + rows, height))) for start in starts if start not in bands)
            parts = [bands[start][max(0, top - start) : bottom - start] for start in starts]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        return cls(height, width, channels, dtype, read)

    @property
    def nbytes(self) -> int:
        return self.height * self.width * self.channels * self.dtype.itemsize

    @property
    def strip_rows(self) -> int:
        return max(1, STRIP_PIXELS // self.width)

    def strips(self, multiple: int = 1) -> Iterator[np.ndarray]:
        """Top to bottom, each a `multiple` of rows. The next is made while the caller encodes this one."""
        rows = max(1, self.strip_rows // multiple) * multiple
        strip = self.read(0, min(rows, self.height))
        if rows < self.height:
            pool = ThreadPoolExecutor(1)
            try:
                for top in range(rows, self.height, rows):
                    following = pool.submit(self.read, top, min(top + rows, self.height))
                    yield strip
                    strip = following.result()
            finally:
                pool.shutdown(wait=False)
        yield strip

    def array(self) -> np.ndarray:
        return self.read(0, self.height)

    def with_context(self, top: int, bottom: int, context: int) -> tuple[np.ndarray, int]:
        """The rows asked for and up to `context` more on each side, and the number of the first."""
        first = max(0, top - context)
        return self.read(first, min(self.height, bottom + context)), first

    def held(self) -> Raster:
        """The same image, made whole at the first read and then kept."""
        whole = cache(self.array)
        return replace(self, read=lambda top, bottom: whole()[top:bottom])

    def finite(self) -> Raster:
        """The same image, refusing to hand over rows that are not all numbers."""

        def checked(rows: np.ndarray) -> np.ndarray:
            if not np.isfinite(rows).all():
                raise InputError("the image has NaN or infinite pixels")
            return rows

        return self.mapped(checked) if self.dtype.kind == "f" else self

    def mapped(
        self, function: Callable[[np.ndarray], np.ndarray], channels: int | None = None, dtype: np.dtype | None = None
    ) -> Raster:
        """Applies a per-pixel function, which may change the channels and the type."""
        return replace(
            self,
            channels=channels or self.channels,
            dtype=dtype or self.dtype,
            read=lambda top, bottom: function(self.read(top, bottom)),
        )
