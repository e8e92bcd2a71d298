"""Score models by PSNR and SSIM on a folder of images, beside bicubic."""

import argparse
import sys
from pathlib import Path

from keras_symsr.cli.train import add_table

NAME = "evaluate"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="presets, families of them, or .keras files")
    add("--data", type=Path, required=True, metavar="FOLDER", help="the high-resolution images")
    add("--low", type=Path, metavar="FOLDER", help="their low-resolution partners (default: bicubic reductions)")
    add("--scale", type=int, help="score bicubic at this scale too, and a family at this scale alone")
    add_table(parser, "--degrade", "damage for the reduced images, such as jpeg=1 jpeg_quality=50")
    add("--rgb", action="store_true", help="score the colours, and not luma alone")
    add("--format", choices=("table", "csv", "json"), default="table")
    add("--means", action="store_true", help="leave each image's own scores out of the table")


def run(arguments: argparse.Namespace) -> None:
    from keras_symsr.evaluation.scoring import evaluate

    options = {
        "low": arguments.low,
        "scale": arguments.scale,
        "degrade": dict(arguments.degrade or ()),
        "rgb": arguments.rgb,
    }
    scores = evaluate(arguments.models, arguments.data, progress=True, **options)
    if arguments.format == "csv":
        print(scores.protocol, file=sys.stderr)
        print(scores.csv(), end="")
    else:
        print(scores.json() if arguments.format == "json" else scores.table(per_image=not arguments.means))
