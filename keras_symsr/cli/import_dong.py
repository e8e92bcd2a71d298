"""Convert one of Dong et al.'s SRCNN or FSRCNN .mat files to a .keras model."""

import argparse
from pathlib import Path

from keras_symsr.atomic import refuse_existing
from keras_symsr.errors import InputError

NAME = "import-dong"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", type=Path, help="the .mat file")
    add("-o", "--output", type=Path, required=True, help="the .keras file to write")
    add("--scale", type=int, help="default: from the file's name, as in x3.mat")
    add("--symmetry", choices=("mean", "median", "sef"), help="wrap it in an ensemble, or run FSRCNN with SEF")
    add("--overwrite", action="store_true")


def run(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix != ".keras":
        raise InputError(f"{arguments.output}: the model's name must end in .keras")
    refuse_existing(arguments.output, arguments.overwrite)
    from keras_symsr.layers import DihedralEnsemble
    from keras_symsr.models.dong import import_dong
    from keras_symsr.models.upscaler import as_upscaler
    from keras_symsr.presets.storage import save

    model = import_dong(arguments.weights, arguments.scale, sef=arguments.symmetry == "sef")
    if arguments.symmetry in ("mean", "median"):
        model = as_upscaler(DihedralEnsemble(model, arguments.symmetry))
    save(model, arguments.output)
    print(f"wrote {arguments.output}")
