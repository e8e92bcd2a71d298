"""Draws docs/before_after.png from scikit-image's astronaut (NASA, public domain)."""

import tempfile
from pathlib import Path

from PIL import Image
from skimage import data

import keras_symsr
from tools.doc_tables import ROOT

with tempfile.TemporaryDirectory() as scratch:
    photo = Path(scratch, "astronaut.png")
    Image.fromarray(data.astronaut()).save(photo)
    sheet = keras_symsr.compare(photo, ["symsr_base_x3"], crop=(135, 270, 129, 129), reduce=True)
sheet.save(ROOT / "docs" / "before_after.png", optimize=True)
