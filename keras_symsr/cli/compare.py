"""Draw labelled, zoomed crops of several models side by side."""

import argparse
from pathlib import Path

from keras_symsr.atomic import atomic_path, refuse_existing
from keras_symsr.errors import InputError

NAME = "compare"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("image", type=Path)
    add("models", nargs="*", metavar="MODEL", help="presets or .keras files of one scale (default: two SymSR presets)")
    add("-o", "--output", type=Path, help="the PNG to write (default: IMAGE's name with _compared, here)")
    add("--scale", type=int, help="of the default models (default: 3)")
    add(
        "--crop",
        type=int,
        nargs=4,
        metavar=("LEFT", "TOP", "WIDTH", "HEIGHT"),
        help="default: the most detailed square",
    )
    add("--reduce", action="store_true", help="reduce the image first, and show the original as the truth")
    add("--overwrite", action="store_true")


def run(arguments: argparse.Namespace) -> None:
    from keras_symsr.evaluation.comparison import compare

    output = arguments.output or Path(f"{arguments.image.stem}_compared.png")
    if output.suffix.lower() != ".png" or output.resolve() == arguments.image.resolve():
        raise InputError(f"{output}: the output must be a .png other than the image")
    refuse_existing(output, arguments.overwrite)
    sheet = compare(
        arguments.image, arguments.models, scale=arguments.scale, crop=arguments.crop, reduce=arguments.reduce
    )
    with atomic_path(output) as draft:
        sheet.save(draft)
    print(f"wrote {output}")
