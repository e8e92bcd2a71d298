"""`upscale_folder`: a tree of images, mirrored, resumably."""

import errno
import hashlib
import os
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from keras_symsr import __version__
from keras_symsr.cores import core_count
from keras_symsr.errors import InputError, describe
from keras_symsr.images.formats import Format, format_for_ending, image_files
from keras_symsr.inference.choice import Model
from keras_symsr.inference.files import FileJob
from keras_symsr.inference.ledger import LEDGER_NAME, Ledger, file_hash
from keras_symsr.inference.request import Request


@dataclass
class FolderReport:
    written: list[Path] = field(default_factory=list)
    up_to_date: list[Path] = field(default_factory=list)
    # The inputs that failed, and why.
    failures: dict[Path, str] = field(default_factory=dict)


def _inputs(source: Path, target: Path) -> list[Path]:
    """The images under `source`, relative to it, less those in any folder of earlier results."""
    files = [path.relative_to(source) for path in image_files(source)]
    results = {ledger.parent.relative_to(source) for ledger in source.rglob(LEDGER_NAME)} - {Path()}
    if target.resolve().is_relative_to(source.resolve()):
        results.add(target.resolve().relative_to(source.resolve()))
    return [path for path in files if results.isdisjoint(path.parents)]


def _output_names(inputs: list[Path], ending: str | None) -> dict[Path, Path]:
    """The same stems. Where a new ending would make two names meet, the old one stays too: a.jpg.png."""
    if ending is None:
        return {path: path for path in inputs}
    names, taken = {}, set()
    for path in sorted(inputs, key=lambda path: path.suffix != ending):
        name = path.with_suffix(ending)
        # Compared as a file system that ignores case and composition would.
        while (key := unicodedata.normalize("NFC", str(name)).casefold()) in taken:
            name = name.with_name(name.stem + path.suffix + ending)
        taken.add(key)
        names[path] = name
    return dict(sorted(names.items()))


@dataclass
class _Run:
    job: FileJob
    format: Format | None
    ledger: Ledger
    overwrite: bool
    inputs: set[Path]

    def __post_init__(self) -> None:
        format = self.format and self.format.name
        self._settings = repr((__version__, self.job.request.identity(), self.job.metadata, format))

    def process(self, source: Path, target: Path, name: str) -> bool:
        """Returns whether anything had to be written."""
        origin = hashlib.sha256((self._settings + file_hash(source)).encode()).hexdigest()
        if os.path.lexists(target):
            if target.resolve() in self.inputs or not target.is_file():
                raise InputError(f"{source}: its output {target} is an input, or not a file")
            existing = file_hash(target)
            made_from = self.ledger.origin_of(name, existing)
            if made_from == origin:
                self.ledger.settle(name, existing)
                return False
            if made_from is None and not self.overwrite:
                raise InputError(
                    f"{source}: {target} exists and is not an earlier result; pass --overwrite to replace it"
                )
        hashes = []

        def record(draft: Path) -> None:
            hashes.append(file_hash(draft))
            self.ledger.add(name, hashes[0], origin)

        self.job.run(source, target, self.format, record)
        self.ledger.settle(name, hashes[0])
        return True


def _process_all(run: _Run, source: Path, target: Path, names: dict[Path, Path], progress: bool) -> FolderReport:
    report = FolderReport()
    # Several files at once, so that one's decoding and encoding overlap another's tiles.
    pool = ThreadPoolExecutor(min(core_count() + 1, 8))
    try:
        futures = {
            path: pool.submit(run.process, source / path, target / name, name.as_posix())
            for path, name in names.items()
        }
        for path, future in tqdm(futures.items(), unit="file", disable=None if progress else True):
            try:
                (report.written if future.result() else report.up_to_date).append(target / names[path])
            except (InputError, OSError, MemoryError) as error:
                if getattr(error, "errno", None) == errno.ENOSPC:
                    raise
                reason = describe(error)
                report.failures[source / path] = (
                    reason if reason.startswith(str(source / path)) else f"{source / path}: {reason}"
                )
    finally:
        pool.shutdown(cancel_futures=True)
    return report


def upscale_folder(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    model: Model | None = None,
    scale: float | None = None,
    *,
    width: int | None = None,
    height: int | None = None,
    gpu: bool = False,
    denoise: float | None = None,
    format: str | None = None,
    metadata: str = "safe",
    allow_loss: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> FolderReport:
    """Does `upscale_file` to every image under `source`, into the same tree under `target`.

    A bad file does not stop the run: look at the report's `failures`. A rerun redoes only the files
    whose input, model or settings have changed.

    Args:
        format: An ending such as "png" for all outputs. By default each keeps its name and format.
        overwrite: Also replace files that no earlier run wrote. Inputs are never replaced.
    """
    source, target = Path(source), Path(target)
    job = FileJob(Request(model, scale, width, height, gpu, denoise), metadata, allow_loss)
    ending = f".{format.lower().lstrip('.')}" if format else None
    new_format = format_for_ending(target / f"*{ending}") if ending else None
    if target.resolve() == source.resolve() or target.is_file():
        raise InputError(f"{target}: the output must be a folder other than the input")
    names = _output_names(_inputs(source, target), ending)
    if not names:
        raise InputError(f"{source} holds no images")
    run = _Run(job, new_format, Ledger(target), overwrite, {(source / path).resolve() for path in names})
    # The readers silence warnings, which threads cannot do safely. This puts the caller's filters back.
    with warnings.catch_warnings():
        report = _process_all(run, source, target, names, progress)
    run.ledger.compact()
    return report
