"""The recipe of scanner_mlp_x2: the paper's method, on a simulated scanner and a page of training photographs.

python -m zoo.scanner_mlp TRAIN
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

import keras_symsr
from keras_symsr.images.formats import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.scanner import SimulatedScanner, drawn_page
from keras_symsr.scanner.paper_method import EPOCHS
from zoo.catalogue import recipe_hash
from zoo.publish import install


def photo_page(folder: Path, seed: int = 0) -> np.ndarray:
    """An A4 page at 400 dpi: the drawn page, with photographs over its upper half."""
    page, files = drawn_page(400, seed), image_files(folder)
    for (row, column), n in zip(np.ndindex(2, 3), np.random.default_rng(seed).permutation(len(files)), strict=False):
        photo = cv2.resize(read_pixels(files[n])[..., 0], (1010, 1010), interpolation=cv2.INTER_CUBIC)
        page[137 + 1010 * row :, 137 + 1010 * column :][:1010, :1010] = photo
    return page


def main(train: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        scans, output = SimulatedScanner().write_scans(photo_page(train), 400, scratch), Path(scratch, "model.keras")
        print(f"{keras_symsr.calibrate(scans, output, method='mlp').ratio:.2f} of bicubic's error on held-out tiles")
        name = "scanner_mlp_x2"
        install(
            name, output, validation_psnr=None, lineage=[[name, 3 * EPOCHS]], recipe_sha256=recipe_hash(Path(__file__))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    main(**vars(parser.parse_args()))
