"""Write scans from a simulated scanner, to try calibration without a real one."""

import argparse
from pathlib import Path

NAME = "simulate-scans"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("page", nargs="?", type=Path, help="the picture to scan (default: a drawn A4 page)")
    add("-o", "--output", type=Path, required=True, help="the folder to write")
    add("--dpi", type=int, nargs="+", default=[25, 50, 100, 200], help="default: 25 50 100 200")
    add("--page-dpi", type=int, help="the picture's own resolution (default: twice the highest scanned)")
    add("--blur", type=float, nargs=2, metavar=("ACROSS", "ALONG"), help="in pixels (default: 0.5 0.8)")
    add("--noise", type=float, help="in grey levels (default: 2)")
    add("--seed", type=int, default=0)
    add("--overwrite", action="store_true")


def run(arguments: argparse.Namespace) -> None:
    from keras_symsr.errors import InputError
    from keras_symsr.images.read import read_pixels
    from keras_symsr.scanner.simulator import SimulatedScanner, drawn_page

    page_dpi = arguments.page_dpi or 2 * max(arguments.dpi)
    if not 10 <= page_dpi <= 2400 or arguments.seed < 0:
        raise InputError(
            f"the page's dpi is from 10 to 2400, the seed from 0; received {page_dpi} and {arguments.seed}"
        )
    page = read_pixels(arguments.page) if arguments.page else drawn_page(page_dpi, arguments.seed)
    scanner = SimulatedScanner(
        **{name: value for name in ("blur", "noise") if (value := getattr(arguments, name)) is not None}
    )
    for path in scanner.write_scans(
        page, page_dpi, arguments.output, arguments.dpi, arguments.seed, arguments.overwrite
    ):
        print(f"wrote {path}")
