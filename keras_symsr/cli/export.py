"""Export a model as SavedModel, TFLite or ONNX, checked in that runtime."""

import argparse
from pathlib import Path

from keras_symsr.exporters.options import DENOISE_INPUT, FORMATS, PRECISIONS

NAME = "export"


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    return height, width


def strength(text: str) -> float | str:
    return text if text == DENOISE_INPUT else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a preset or a .keras file")
    add("-o", "--output", dest="path", type=Path, required=True)
    add("--format", choices=FORMATS, help="default: by the output's ending; none means savedmodel")
    add("--grey", dest="channels", action="store_const", const=1, help="one channel in and out")
    add("--uint8", dest="dtype", action="store_const", const="uint8", default="float32", help="bytes in and out")
    add("--size", dest="shape", type=size, metavar="WIDTHxHEIGHT", help="fix the input's shape")
    add("--nchw", dest="layout", action="store_const", const="nchw", default="nhwc", help="channels first (ONNX)")
    add("--precision", choices=PRECISIONS, default="float32", help="of the learnt layers (TFLite and ONNX)")
    add("--calibration", type=Path, metavar="FOLDER", help="typical images, to check int8's loss on")
    add("--denoise", type=strength, metavar="N", help="a fixed strength (default: 0), or `input` for a second input")
    add("--overwrite", action="store_true", help="replace an existing export")


def run(arguments: argparse.Namespace) -> None:
    from keras_symsr.exporters.exporting import export

    names = "model", "path", "format", "channels", "dtype", "shape", "layout", "precision", "calibration", "denoise"
    print(export(**{name: getattr(arguments, name) for name in names}, overwrite=arguments.overwrite))
