"""Colours that are stated by PNG's chunks or by H.273's code points (cICP), for formats that take only a profile."""

from dataclasses import replace

import numpy as np

from keras_symsr.images.picture import COLOUR_CHANNELS, Page
from keras_symsr.imaging.resize import from_unit, to_unit

SRGB = bytes([1, 13, 0, 1])
_UNSPECIFIED = 2
# White, red, green and blue as (x, y).
_PRIMARIES = {
    1: (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
# None is sRGB's curve, by which viewers show the curves of video too. PQ and HLG have no profile.
_GAMMAS = {1: None, 6: None, 13: None, 14: None, 15: None, 4: 2.2, 5: 2.8, 8: 1.0}


def cicp(primaries: int, transfer: int) -> dict[bytes, bytes]:
    """The chunk that says the same, unless that is only sRGB."""
    primaries, transfer = 1 if primaries == _UNSPECIFIED else primaries, 13 if transfer == _UNSPECIFIED else transfer
    return {} if primaries == 1 and _GAMMAS.get(transfer, 0) is None else {b"cICP": bytes([primaries, transfer, 0, 1])}


def _profile(chromaticities: tuple[float, ...], gamma: float | None) -> bytes:
    import imagecodecs

    levels = np.linspace(0, 1, 1024)
    srgb = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    curve = from_unit(levels**gamma if gamma else srgb, np.uint16)
    white, *primaries = ((x, y, 1.0) for x, y in np.reshape(chromaticities, (4, 2)).tolist())
    profile = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=sum(primaries, ()), transferfunction=curve)
    # Without the time that it was made at, so that two runs give the same bytes.
    return profile[:24] + bytes([7, 208, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0]) + profile[36:]


def without_chunks(page: Page) -> Page | None:
    """The same look by a profile, or with the gamma applied to the samples. None if only the chunks can say it."""
    chunks, count = page.metadata.colour_chunks, COLOUR_CHANNELS[page.colour]
    page = replace(page, metadata=replace(page.metadata, colour_chunks={}))
    # They overrule each other in this order.
    if (codes := chunks.get(b"cICP")) and not page.metadata.icc:
        if codes[0] not in _PRIMARIES or codes[1] not in _GAMMAS or not codes[3]:
            return None
        chromaticities, gamma = _PRIMARIES[codes[0]], _GAMMAS[codes[1]]
    elif page.metadata.icc or b"sRGB" in chunks:
        return page
    else:
        stated = np.frombuffer(chunks.get(b"cHRM", b""), ">u4") / 1e5
        chromaticities = tuple(stated.tolist()) if len(stated) == 8 and stated[1::2].all() else _PRIMARIES[1]
        gamma = 1e5 / (int.from_bytes(chunks.get(b"gAMA", b"")) or 45455)
    if count == 3 and not np.allclose(chromaticities, _PRIMARIES[1], atol=0.002):
        return replace(page, metadata=replace(page.metadata, icc=_profile(chromaticities, gamma)))
    # Viewers of other formats assume 2.2.
    if abs((exponent := (gamma or 2.2) / 2.2) - 1) < 0.02:
        return page
    return page.mapped(
        lambda rows: np.dstack([from_unit(to_unit(rows[..., :count]) ** exponent, rows.dtype), rows[..., count:]])
    )
