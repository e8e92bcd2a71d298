"""Enlarge an image file, or every image in a folder."""

import argparse
import sys
from pathlib import Path

from keras_symsr.presets.records import DEFAULT_FAMILY

NAME = "upscale"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="an image or a folder")
    add("-o", "--output", required=True, help="the file or folder to write")
    add("-m", "--model", help=f"a preset, a family of presets or a .keras file (default: {DEFAULT_FAMILY})")
    add("-s", "--scale", type=float, help="any factor (default: the model's, or 2)")
    add("--width", type=int, help="the width wanted, in place of a scale")
    add("--height", type=int, help="the height wanted; with a width too, the result fits within both")
    add(
        "--denoise",
        type=float,
        metavar="N",
        help="the noise to remove, in grey levels; 0 keeps the grain (default: measured)",
    )
    add("--format", help="for a folder: an ending for all outputs, such as png (default: each file's own)")
    add(
        "--metadata",
        choices=("safe", "all", "none"),
        default="safe",
        help="safe (the default) drops location and thumbnails",
    )
    add("--allow-loss", action="store_true", help="write even a format that cannot hold the alpha, depth or pages")
    add("--overwrite", action="store_true", help="replace existing files, other than inputs")
    add("--gpu", action="store_true", help="run the model on the GPU, if there is one (imports TensorFlow)")


def run(arguments: argparse.Namespace) -> int:
    import keras_symsr

    names = "model", "scale", "width", "height", "gpu", "denoise", "metadata", "allow_loss", "overwrite"
    options = {name: getattr(arguments, name) for name in names}
    if not arguments.input.is_dir():
        if arguments.format:
            raise keras_symsr.InputError("--format is for folders: a file's format is that of the output's ending")
        # A trailing slash names a folder, even one that does not exist yet.
        output = Path(arguments.output, arguments.input.name if arguments.output.endswith(("/", "\\")) else "")
        keras_symsr.upscale_file(arguments.input, output, **options)
        return 0
    report = keras_symsr.upscale_folder(arguments.input, arguments.output, format=arguments.format, **options)
    for reason in report.failures.values():
        print(f"keras-symsr: {reason}", file=sys.stderr)
    print(f"{len(report.written)} written, {len(report.up_to_date)} up to date, {len(report.failures)} failed")
    return int(bool(report.failures))
