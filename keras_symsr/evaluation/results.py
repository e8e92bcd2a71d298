"""Scores, as a table, CSV or JSON."""

import csv
import io
import json
import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

MEAN = "(mean)"


class Row(NamedTuple):
    model: str
    scale: int
    image: str
    psnr: float
    ssim: float


def _inert(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    paired: bool = False
    degrade: dict[str, object] = field(default_factory=dict)
    rgb: bool = False

    @property
    def protocol(self) -> str:
        source = "MATLAB-style bicubic reductions at the file's depth"
        if self.degrade:
            source = "simulated, with " + " ".join(f"{key}={value}" for key, value in self.degrade.items())
        if self.paired:
            source = "the given low-resolution images"
        planes = "RGB" if self.rgb else "BT.601 studio-range Y"
        return (
            f"Input: {source}. PSNR and SSIM (11x11 Gaussian, sigma 1.5) on {planes}, "
            "with `scale` pixels shaved from each side; the mean is over images."
        )

    @property
    def means(self) -> list[Row]:
        groups: dict[tuple[str, int], list[Row]] = {}
        for row in self.rows:
            groups.setdefault(row[:2], []).append(row)
        return [
            Row(*key, MEAN, fmean(r.psnr for r in rows), fmean(r.ssim for r in rows)) for key, rows in groups.items()
        ]

    def table(self, per_image: bool = True) -> str:
        rows = [*self.rows * per_image, *self.means]
        first, second = (max(5, *(len(row[n]) for row in rows)) for n in (2, 0))  # type: ignore[arg-type]
        lines = [f"{'image':<{first}}  {'model':<{second}}  scale   PSNR    SSIM"]
        lines += [f"{r.image:<{first}}  {r.model:<{second}}  {r.scale:>5}  {r.psnr:5.2f}  {r.ssim:.4f}" for r in rows]
        return "\n".join([*lines, "", self.protocol])

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(Row._fields)
        for row in [*self.rows, *self.means]:
            writer.writerow([_inert(row.model), row.scale, _inert(row.image), f"{row.psnr:.4f}", f"{row.ssim:.5f}"])
        return text.getvalue()

    def json(self) -> str:
        """A perfect result's PSNR is infinite, which JSON cannot say: it is null."""

        def records(rows: list[Row]) -> list[dict[str, object]]:
            return [row._asdict() | {"psnr": row.psnr if math.isfinite(row.psnr) else None} for row in rows]

        return json.dumps(
            {"protocol": self.protocol, "means": records(self.means), "images": records(self.rows)}, indent=1
        )

    def __str__(self) -> str:
        return self.table()
