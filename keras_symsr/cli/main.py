"""Parses the command line, and turns bad input into one line and an exit status."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from keras_symsr import __version__
from keras_symsr.cli import calibrate, compare, evaluate, export, import_dong, listing, simulate, train, upscale
from keras_symsr.errors import InputError, describe

COMMANDS = listing, upscale, train, evaluate, compare, export, calibrate, simulate, import_dong


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="keras-symsr", description="Small, fast and exactly symmetric image upscalers.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        command = commands.add_parser(module.NAME, help=module.__doc__, description=module.__doc__)
        # Only the chosen command's, since some take imports to describe.
        if module.NAME in argv[:1]:
            module.add_arguments(command)
        command.add_argument("--verbose", action="store_true", help="show the logs of TensorFlow and other libraries")
        command.set_defaults(run=module.run)
    return parser


def _silence_libraries() -> None:
    """TensorFlow, LiteRT and libtiff write to descriptor 2 whatever their settings. Python keeps the real one."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("tensorflow").disabled = True


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv).parse_args(argv)
    if not arguments.verbose:
        _silence_libraries()
    # Tiles have threads of their own. BLAS's would only slow the start and spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("keras_symsr")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError, MemoryError) as error:
        print(f"keras-symsr: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("keras-symsr: interrupted; training and folder runs resume with the same command", file=sys.stderr)
        return 130
