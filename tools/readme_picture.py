"""Draws docs/before_after.png: scikit-image's astronaut (NASA, public domain) as a JPEG, and a simulated scan.

python -m tools.readme_picture FONT
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import keras_symsr
from keras_symsr.imaging.crops import contact_sheet
from keras_symsr.runtime.engine import bicubic_engine
from tools.doc_tables import ROOT
from tools.ocr_study import Scan, printed, scanned

LINES = [
    "Turn a page upside down,",
    "enlarge it, and turn it back:",
    "the result is just the same.",
    "Paper stays flat, and grey",
    "stays grey. 0123456789",
    "Sphinx of black quartz,",
    "judge my vow (twice).",
]
WIDTH, HEIGHT = 480, 352


def _before_and_after(path: Path, label: str, preset: str, left: int, top: int) -> dict[str, np.ndarray]:
    before = bicubic_engine(int(preset[-1])).enlarge(np.atleast_3d(np.asarray(Image.open(path))))
    after = np.asarray(
        Image.open(keras_symsr.upscale_file(path, path.with_name("after.png"), preset, overwrite=True) or "")
    )
    panels = {f"{label}, by bicubic": before, preset: after}
    return {name: pixels[top : top + HEIGHT, left : left + WIDTH] for name, pixels in panels.items()}


def main(font: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        photo = Path(scratch, "astronaut.jpg")
        Image.fromarray(data.astronaut()).save(photo, quality=40)
        page = scanned(printed(LINES, font, 9), Scan(75, 60), Path(scratch), np.random.default_rng(0))
        panels = _before_and_after(photo, "JPEG at quality 40", "symsr_photo_x3", 435, 190)
        panels |= _before_and_after(page, "Simulated scan at 75 dpi", "symsr_text_x4", 45, 55)
    contact_sheet(panels, zoom=1, columns=2).save(ROOT / "docs" / "before_after.png", optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("font", type=Path)
    main(**vars(parser.parse_args()))
