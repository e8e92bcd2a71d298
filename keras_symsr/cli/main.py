"""Parses the command line, and turns bad input into one line and an exit status."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NoReturn

from keras_symsr import __version__
from keras_symsr.atomic import abandon_all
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


def _run(arguments: argparse.Namespace) -> int:
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wanted. Python would try to flush again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError, MemoryError) as error:
        print(f"keras-symsr: {describe(error)}", file=sys.stderr)
        return 1


def _stop(number: int, frame: object) -> NoReturn:
    """At once, whatever the other threads are in the middle of."""
    abandon_all()
    os.write(sys.stderr.fileno(), b"keras-symsr: interrupted; training and folder runs resume with the same command\n")
    os._exit(128 + number)


def main(argv: Sequence[str] | None = None) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        # A shell starts a job in the background with Ctrl-C ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv).parse_args(argv)
    if not arguments.verbose:
        _silence_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name may have letters that the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    # The kernels have threads of their own. BLAS's would only slow the start and spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("keras_symsr")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Python handles a signal only in this thread, and not during a long call into an encoder. So another does the work.
    work = ThreadPoolExecutor(1).submit(_run, arguments)
    while not wait([work], timeout=0.2).done:
        pass
    # Or Python would search all that it has imported for garbage as it ends, which a short run notices.
    gc.freeze()
    return work.result()
