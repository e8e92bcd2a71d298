"""List the pretrained models."""

import argparse

from keras_symsr.presets.records import presets

NAME = "list"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--names", action="store_true", help="print the names alone, one to a line")


def run(arguments: argparse.Namespace) -> None:
    if arguments.names:
        print("\n".join(presets()))
        return
    print(f"{'name':<20}{'parameters':>11}{'MACs/pixel':>12}{'validation dB':>15}  symmetric")
    for preset in presets().values():
        psnr = "-" if preset.validation_psnr is None else f"{preset.validation_psnr:.2f}"
        symmetric = "yes" if preset.symmetric else "no"
        print(f"{preset.name:<20}{preset.parameters:>11,}{preset.macs:>12,}{psnr:>15}  {symmetric}")
