"""Tesseract's errors on simulated scans, after Lanczos and after our models. It needs the `tesseract` command.

python -m tools.ocr_study TEXT FONTS [--write]   (a text file in English, and a folder of fonts that no model has seen)
"""

import argparse
import os
import subprocess
import tempfile
import textwrap
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from rapidfuzz.distance import Levenshtein

import keras_symsr
from tools.doc_tables import publish, table

PAGE_DPI, READ_DPI = 600, 300
LINES, LETTERS = 14, 62
METHODS = "Lanczos", "symsr_photo", "symsr_text"


class Scan(NamedTuple):
    dpi: int
    # None for a 1-bit scan.
    quality: int | None

    @property
    def label(self) -> str:
        return f"{self.dpi} dpi, " + (f"JPEG {self.quality}" if self.quality else "1-bit")


SCANS = Scan(75, 40), Scan(75, 75), Scan(100, 40), Scan(100, 75), Scan(100, None), Scan(150, None)


def printed(lines: list[str], font_file: Path, points: float) -> Image.Image:
    font = ImageFont.truetype(font_file, points * PAGE_DPI / 72)
    pitch, margin = round(1.3 * font.size), PAGE_DPI // 5
    size = max(map(font.getlength, lines)) + 2 * margin, len(lines) * pitch + 2 * margin
    # Whole pixels at every resolution.
    page = Image.new("L", (int(size[0]) // 24 * 24, size[1] // 24 * 24), 240)
    for n, line in enumerate(lines):
        ImageDraw.Draw(page).text((margin, margin + n * pitch), line, 25, font)
    return page


def scanned(page: Image.Image, scan: Scan, folder: Path, rng: np.random.Generator) -> Path:
    """Blurred by a third of a pixel, sampled by area, and given noise of 3 grey levels."""
    factor = PAGE_DPI // scan.dpi
    pixels = np.asarray(page.filter(ImageFilter.GaussianBlur(factor / 3)).reduce(factor))
    pixels = np.rint(pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    path = folder / ("scan.jpg" if scan.quality else "scan.png")
    Image.fromarray(pixels if scan.quality else pixels > 160).save(path, quality=scan.quality)
    return path


def _read_after(method: str, path: Path, scale: int) -> str:
    enlarged = path.with_name("enlarged.png")
    if method == "Lanczos":
        with Image.open(path) as image:
            size = image.width * scale, image.height * scale
            image.convert("L").resize(size, Image.Resampling.LANCZOS).save(enlarged)
    else:
        keras_symsr.upscale_file(path, enlarged, method, scale, overwrite=True)
    command = ["tesseract", str(enlarged), "-", "--psm", "6", "--dpi", str(READ_DPI)]
    # Its threads only get in each other's way.
    return subprocess.check_output(command, text=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})


def main(text: Path, fonts: Path, write: bool) -> None:
    lines = textwrap.wrap(" ".join(text.read_text().replace('"', "").replace("'", "").split()), LETTERS)
    errors, letters, rng = {scan: Counter[str]() for scan in SCANS}, 0, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for n, font_file in enumerate(sorted(fonts.iterdir())):
            passage = lines[n * LINES : (n + 1) * LINES]
            page, truth = printed(passage, font_file, 8 + n % 3), " ".join(passage)
            letters += len(truth)
            for scan in SCANS:
                path = scanned(page, scan, Path(scratch), rng)
                for method in METHODS:
                    read = " ".join(_read_after(method, path, READ_DPI // scan.dpi).split())
                    errors[scan][method] += Levenshtein.distance(read, truth)
    counts = {scan.label: errors[scan] for scan in SCANS}
    counts["**All JPEG**"] = sum((errors[scan] for scan in SCANS if scan.quality), Counter())
    counts["**All 1-bit**"] = sum((errors[scan] for scan in SCANS if not scan.quality), Counter())
    rows = [
        [
            label,
            count["Lanczos"],
            *(f"{count[name]} ({count[name] / max(1, count['Lanczos']):.2f})" for name in METHODS[1:]),
        ]
        for label, count in counts.items()
    ]
    headings = (
        f"Errors in {letters:,} characters a scan (share of Lanczos's)",
        "Lanczos",
        *(f"`{m}`" for m in METHODS[1:]),
    )
    publish("docs/quality.md", "ocr", table(headings, rows), write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--write", action="store_true", help="update docs/quality.md")
    main(**vars(parser.parse_args()))
