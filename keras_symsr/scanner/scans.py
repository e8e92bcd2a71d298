"""The user's files as luma planes of known resolution."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError, naming
from keras_symsr.images import convert
from keras_symsr.images.folders import image_files
from keras_symsr.images.picture import Page
from keras_symsr.images.read import read_picture
from keras_symsr.imaging.resize import luma, to_unit
from keras_symsr.scanner.filters import blurred, reduced

log = logging.getLogger(__name__)

type Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
type Resolutions = Sequence[float] | Mapping[str, float] | None

LEAST_SIDE = 64


@dataclass(frozen=True, eq=False)
class Scan:
    name: str
    dpi: float
    page: Page
    shape: tuple[int, int]

    def plane(self) -> np.ndarray:
        """Decoded afresh, a strip at a time, so that only the pair in hand is in memory."""
        with naming(Path(self.name)):
            strips = convert.visible(self.page).open().finite().strips()
            return np.concatenate([luma(to_unit(strip))[..., 0] for strip in strips])


def _stated_dpi(files: list[Path], dpi: Resolutions, by_size: bool) -> dict[Path, float]:
    if dpi is None:
        return {}
    values = list(dpi.values() if isinstance(dpi, Mapping) else dpi)
    if not all(0 < value < float("inf") for value in values):
        raise InputError(f"resolutions must be above 0; received {values}")
    if isinstance(dpi, Mapping):
        named = {path: value for name, value in dpi.items() for path in files if name in (path.name, str(path))}
        if len(named) < len(dpi):
            raise InputError(f"a dpi is given for a file that is not among the scans: {', '.join(dpi)}")
        return named
    if len(values) != len(files):
        raise InputError(f"{len(values)} resolutions are given for {len(files)} files")
    if by_size:
        files, values = sorted(files, key=lambda path: read_picture(path).pages[0].open().width), sorted(values)
    return dict(zip(files, values, strict=True))


def _scans_in(path: Path, stated: float | None) -> list[Scan]:
    pages, scans = read_picture(path).pages, []
    for number, page in enumerate(pages, 1):
        name = str(path) if len(pages) == 1 else f"{path} (page {number})"
        dpi = (stated, stated) if stated else page.metadata.dpi
        if not dpi:
            raise InputError(f"{name}: it has no dpi tag; give the resolutions with --dpi")
        if abs(dpi[0] / dpi[1] - 1) > 0.02:
            raise InputError(f"{name}: its dpi differs between the axes ({dpi[0]:.0f}x{dpi[1]:.0f})")
        raster = page.open()
        scans.append(Scan(name, round(dpi[0], 1), page, (raster.height, raster.width)))
    return scans


def _check_not_blank(scan: Scan) -> None:
    plane = scan.plane()
    small = reduced(plane, max(1, max(plane.shape) // 1000))
    # The middle only: the edge of a blank sheet still casts a shadow.
    small = small[len(small) // 16 : -len(small) // 16, small.shape[1] // 16 : -small.shape[1] // 16]
    marks = np.abs(blurred(small, 1.5) - blurred(small, 6))
    # Noise alone stays within five times its own median.
    if np.percentile(marks, 99.8) < min(0.02, max(0.002, 6 * np.median(marks))):
        raise InputError(f"{scan.name}: the page is blank; calibration needs one full of text or pictures")


def read_scans(sources: Sources, dpi: Resolutions = None) -> list[Scan]:
    """Every page of every file, coarsest first."""
    places = [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(source) for source in sources]
    files = list(
        dict.fromkeys(file for place in places for file in (image_files(place) if place.is_dir() else [place]))
    )
    stated = _stated_dpi(files, dpi, by_size=any(place.is_dir() for place in places))
    scans = []
    for scan in (scan for file in files for scan in _scans_in(file, stated.get(file))):
        if min(scan.shape) < LEAST_SIDE:
            log.warning("skipped %s: it is under %d pixels a side", scan.name, LEAST_SIDE)
        else:
            scans.append(scan)
    if len(scans) < 2:
        raise InputError(f"{', '.join(map(str, places))}: calibration needs at least two scans; found {len(scans)}")
    if len({round(scan.dpi) for scan in scans}) == 1:
        raise InputError(
            f"{scans[0].name} and {scans[1].name} have equal dpi ({scans[0].dpi:g}): "
            "scan at twice the resolution too, or correct the tags with --dpi"
        )
    for scan in scans:
        _check_not_blank(scan)
    return sorted(scans, key=lambda scan: scan.dpi)
