"""Enlarge pictures, scanned PDFs and videos, or whole folders of them."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras_symsr
from keras_symsr.errors import InputError, first_line, needing_extra
from keras_symsr.presets.records import DEFAULT_FAMILY, VIDEO_FAMILY

NAME = "upscale"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a file, a folder, or - for standard input")
    add(
        "-o", "--output", help="a file, a folder, or - for standard output (default: beside the input, as photo_x2.jpg)"
    )
    add(
        "-m",
        "--model",
        help=f"a preset, a family or a .keras file (default: {DEFAULT_FAMILY}; for video, {VIDEO_FAMILY})",
    )
    add("-s", "--scale", type=float, help="any factor, or 1 to clean only (default: the model's, or 2)")
    add("--width", type=int, help="the width wanted, in place of a scale")
    add("--height", type=int, help="the height wanted; with a width too, the result fits within both")
    add(
        "--denoise",
        type=float,
        metavar="N",
        help="noise to remove, in grey levels; 0 keeps the grain (default: measured)",
    )
    add("--wrap", action="store_true", help="the picture repeats, as a texture does: leave no seam")
    add("--alpha", choices=("opacity", "data"), default="opacity", help="data keeps the colour under zero alpha")
    add("--format", help="an ending such as png, where the output has none (default: each input's own)")
    add("--quality", type=int, help="from 1 to 100, for formats that lose some")
    add("--bilevel", action="store_true", help="write 1-bit pages as 1-bit again, in TIFF and PNG")
    add(
        "--metadata",
        choices=("safe", "all", "none"),
        default="safe",
        help="safe keeps credits, captions, dates and camera",
    )
    add("--keep-dates", action="store_true", help="give each result its input's date of modification")
    add("--allow-loss", action="store_true", help="write even a format that cannot hold the alpha, depth or pages")
    add("--overwrite", action="store_true", help="replace existing files, other than inputs")
    add("--gpu", action="store_true", help="run the model on the GPU, if there is one (imports TensorFlow)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers share this disk")


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[dict[str, Any]]:
    """The keywords that send a folder's files there."""
    if not address:
        yield {}
        return
    with needing_extra("cluster", "--cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({first_line(error)})") from error
    with client:
        yield {"executor": client.get_executor(pure=False), "in_flight": max(64, 4 * sum(client.nthreads().values()))}


def _upscale_many(source: str | list[str], output: str | None, cluster: str | None, options: dict[str, Any]) -> bool:
    with _cluster(cluster) as placed:
        report = keras_symsr.upscale_folder(source, output, **options, **placed)
    for reason in report.failures.values():
        print(f"keras-symsr: {reason}", file=sys.stderr)
    print(f"{len(report.written)} written, {len(report.up_to_date)} up to date, {len(report.failures)} failed")
    return not report.failures


def _upscale_one(source: str, output: str | None, cluster: str | None, options: dict[str, Any]) -> bool:
    if source != "-" and Path(source).is_dir():
        return _upscale_many(source, output, cluster, options)
    if cluster:
        raise InputError("--cluster is for a folder, or for several inputs with -o")
    to_pipe = output == "-" or (source == "-" and output is None)
    if to_pipe and sys.stdout.isatty():
        raise InputError("a picture is not written to a terminal: pipe it, or give -o")
    streams = sys.stdin.buffer if source == "-" else source, sys.stdout.buffer if to_pipe else output
    written = keras_symsr.upscale_file(*streams, progress=True, **options)
    if written and output is None:
        print(f"wrote {written}")
    return True


def run(arguments: argparse.Namespace) -> int:
    options = {name: value for name, value in vars(arguments).items() if name not in ("run", "verbose")}
    inputs, output, cluster = (options.pop(name) for name in ("inputs", "output", "cluster"))
    if (output == "-" and Path(inputs[0]).is_dir()) or (len(inputs) > 1 and "-" in (*inputs, output)):
        raise InputError("a pipe carries one file")
    if len(inputs) == 1:
        return int(not _upscale_one(inputs[0], output, cluster, options))
    if output:
        from keras_symsr.images.formats import BY_ENDING

        if Path(output).suffix.lower() in BY_ENDING and not Path(output).is_dir():
            raise InputError(f"{output}: several inputs need a folder for their results")
        return int(not _upscale_many(inputs, output, cluster, options))
    succeeded = []
    for source in inputs:
        try:
            succeeded.append(_upscale_one(source, None, cluster, options))
        except InputError as error:
            print(f"keras-symsr: {error}", file=sys.stderr)
            succeeded.append(False)
    return int(not all(succeeded))
