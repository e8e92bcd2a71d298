"""The recipe of scanner_mlp_x2: the paper's method, on a simulated scanner and a page of training photographs.

python -m zoo.scanner_mlp TRAIN
"""

import argparse
import tempfile
from pathlib import Path

import keras_symsr
from keras_symsr.images.folders import image_files
from keras_symsr.images.read import read_pixels
from keras_symsr.scanner import SimulatedScanner, drawn_page
from keras_symsr.scanner.paper_method import EPOCHS
from zoo.catalogue import recipe_hash
from zoo.publish import install


def main(train: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page = drawn_page(400, photographs=[read_pixels(path)[..., 1] for path in image_files(train)[::42]])
        scans, output = SimulatedScanner().write_scans(page, 400, scratch), Path(scratch, "model.keras")
        print(f"{keras_symsr.calibrate(scans, output, method='mlp').ratio:.2f} of bicubic's error on held-out tiles")
        name = "scanner_mlp_x2"
        install(
            name, output, validation_psnr=None, lineage=[[name, 3 * EPOCHS]], recipe_sha256=recipe_hash(Path(__file__))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    main(**vars(parser.parse_args()))
