"""What becomes of a page's metadata when it is enlarged."""

from dataclasses import replace

from keras_symsr.errors import InputError
from keras_symsr.images import convert, exif, xmp
from keras_symsr.images.picture import Metadata, Page

POLICIES = "safe", "all", "none"


def check_policy(policy: str) -> None:
    if policy not in POLICIES:
        raise InputError(f"metadata must be one of {', '.join(POLICIES)}; received {policy!r}")


def stripped(page: Page) -> Page:
    """No metadata at all. Colours are converted to sRGB first, so that they look the same without a profile."""
    page = convert.without_gamma(page)
    return replace(convert.in_srgb(page) if page.metadata.icc else page, metadata=Metadata())


def carried(metadata: Metadata, old_size: tuple[int, int], size: tuple[int, int], keep_private: bool) -> Metadata:
    dpi = metadata.dpi and (metadata.dpi[0] * size[0] / old_size[0], metadata.dpi[1] * size[1] / old_size[1])
    return replace(
        metadata,
        dpi=dpi,
        exif=metadata.exif and exif.rewritten(metadata.exif, size, dpi, keep_private),
        xmp=metadata.xmp and xmp.rewritten(metadata.xmp, keep_private),
    )
