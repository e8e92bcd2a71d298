"""Learn a scanner's blur from scans of one page at resolutions a factor of two apart."""

import argparse
from pathlib import Path

from keras_symsr.cli.train import use_fast_training_kernels
from keras_symsr.errors import InputError

NAME = "calibrate"


def resolution(text: str) -> tuple[str, float]:
    name, _, dpi = text.rpartition("=")
    return name, float(dpi)


def order(text: str) -> str | list[float]:
    return [float(dpi) for dpi in text.split(",")] if text[:1].isdigit() else text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scans", nargs="+", type=Path, help="a folder, or files")
    add("-o", "--output", type=Path, required=True, help="the .keras file to write; a report goes beside it")
    add(
        "--dpi",
        nargs="+",
        type=resolution,
        metavar="[FILE=]DPI",
        help="in place of the tags; a list goes with the files in order, or with a folder's by size",
    )
    add("--method", choices=("auto", "symsr", "linear", "mlp"), default="auto", help="mlp is the paper's")
    add(
        "--order",
        type=order,
        default="paper",
        help="the MLP's stages: paper, ascending, descending, or such as 25,100,50",
    )
    add("--steps", type=int, help="SymSR's training steps, or the MLP's epochs in each stage")
    add("--seed", type=int, default=0)
    add("--log-dir", type=Path, help="where the MLP's optimiser logs for TensorBoard")
    add("--overwrite", action="store_true")


def run(arguments: argparse.Namespace) -> None:
    use_fast_training_kernels()
    from keras_symsr.scanner.calibration import calibrate

    named = [bool(name) for name, _ in arguments.dpi or []]
    if any(named) and not all(named):
        raise InputError("--dpi takes either FILE=DPI for each entry, or plain numbers")
    dpi = dict(arguments.dpi) if any(named) else [value for _, value in arguments.dpi or []] or None
    options = {name: getattr(arguments, name) for name in ("method", "order", "steps", "seed", "log_dir", "overwrite")}
    result = calibrate(arguments.scans, arguments.output, dpi=dpi, **options)
    gain = f"{abs(1 - result.ratio):.0%} {'less' if result.ratio < 1 else 'more'} error than bicubic"
    print(f"wrote {arguments.output} ({result.method}: {gain}) and {result.report}")
