"""`upscale_folder`: a tree of files, mirrored, resumably, on this machine's threads or on any executor.

A task only writes a draft, so it can be repeated or killed. This process alone keeps the ledger and publishes.
"""

import contextlib
import errno
import hashlib
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from keras_symsr import atomic
from keras_symsr.cores import core_count
from keras_symsr.errors import InputError, describe, first_line
from keras_symsr.images.formats import format_for_ending
from keras_symsr.inference.choice import Model
from keras_symsr.inference.files import FileJob, Place, as_ending
from keras_symsr.inference.folder_plan import FolderPlan, plan
from keras_symsr.inference.ledger import Ledger, Versions, file_hash

log = logging.getLogger(__name__)


@dataclass
class FolderReport:
    written: list[Path] = field(default_factory=list)
    up_to_date: list[Path] = field(default_factory=list)
    # The inputs that failed, and why.
    failures: dict[Path, str] = field(default_factory=dict)


class _Outcome(NamedTuple):
    output_hash: str
    origin: str
    # None if the result is up to date.
    draft: Path | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Task:
    job: FileJob
    settings: str
    source: Path
    target: Path
    versions: Versions
    overwrite: bool
    draft_prefix: str

    def run(self, stop: threading.Event | None = None) -> _Outcome:
        if self.job.identity(self.source) != self.settings:
            raise InputError(f"{self.source}: the worker has another keras_symsr or another model file")
        origin = hashlib.sha256((self.settings + file_hash(self.source)).encode()).hexdigest()
        if os.path.lexists(self.target):
            existing = file_hash(self.target)
            if self.versions.get(existing) == origin:
                return _Outcome(existing, origin)
            if existing not in self.versions and not self.overwrite:
                raise InputError(
                    f"{self.source}: {self.target} exists and is not an earlier result; pass --overwrite to replace it"
                )
        format = None if self.target.suffix == self.source.suffix else format_for_ending(self.target)
        with atomic.drafting(self.target, self.draft_prefix) as draft:
            notes = self.job.write(self.source, draft, format, stop)
            if stop and stop.is_set():
                raise InputError("the run was stopped")
            return _Outcome(file_hash(draft), origin, draft, notes)


@dataclass
class _Run:
    job: FileJob
    plan: FolderPlan
    target: Path
    ledger: Ledger
    overwrite: bool

    def __post_init__(self) -> None:
        self.report = FolderReport(failures=dict(self.plan.problems))
        self._prefix = f"{atomic.draft_prefix()}{os.urandom(3).hex()}-"
        self._folders: set[Path] = set()
        self._stop = threading.Event()

    def _submit(self, source: Path, executor: Executor, is_own: bool) -> Future[_Outcome]:
        name = self.plan.names[source]
        target = self.target / name
        if os.path.lexists(target) and (
            not target.is_file() or ((status := target.stat()).st_dev, status.st_ino) in self.plan.inputs
        ):
            raise InputError(f"{source}: its output {target} is an input, or not a file")
        self._folders.add(target.parent)
        atomic.expect_drafts(target.parent)
        task = _Task(
            self.job,
            self.job.identity(source),
            source,
            target,
            self.ledger.versions(name),
            self.overwrite,
            self._prefix,
        )
        if is_own:
            return executor.submit(task.run, self._stop)
        # Another's workers may be in any folder.
        return executor.submit(_Task.run, replace(task, source=source.absolute(), target=target.absolute()))

    def _finish(self, source: Path, outcome: _Outcome) -> None:
        name = self.plan.names[source]
        if outcome.draft:
            self.ledger.add(name, outcome.output_hash, outcome.origin)
            atomic.publish(outcome.draft, self.target / name)
        self.ledger.settle(name, outcome.output_hash)
        (self.report.written if outcome.draft else self.report.up_to_date).append(self.target / name)
        for note in outcome.notes:
            log.warning("%s", note)

    @contextlib.contextmanager
    def _failing_alone(self, source: Path) -> Iterator[None]:
        """Whatever one file does to its decoder or its worker, the others go on, unless none could succeed."""
        try:
            yield
        except BrokenExecutor as error:
            raise InputError(f"the executor has stopped ({first_line(error)}): the same call resumes") from error
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            is_expected = isinstance(error, InputError | OSError | MemoryError)
            reason = describe(error) if is_expected else f"{type(error).__name__}: {first_line(error)}"
            is_named = reason.startswith((str(source), str(source.absolute())))
            self.report.failures[source] = reason if is_named else f"{source}: {reason}"

    def _collect(self, running: dict[Future[_Outcome], Path], most_left: int, bar: tqdm) -> None:
        while len(running) > most_left:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                with self._failing_alone(source := running.pop(future)):
                    self._finish(source, future.result())
                bar.update()

    def run(self, given: Executor | None, in_flight: int, progress: bool) -> FolderReport:
        # Several files at once, so that one's decoding and encoding overlap another's network.
        executor = given or ThreadPoolExecutor(min(core_count() + 1, 8))
        running: dict[Future[_Outcome], Path] = {}
        try:
            with tqdm(total=len(self.plan.names), unit="file", disable=None if progress else True) as bar:
                for source in self.plan.names:
                    with self._failing_alone(source):
                        running[self._submit(source, executor, not given)] = source
                    self._collect(running, in_flight - 1, bar)
                self._collect(running, 0, bar)
        finally:
            self._stop.set()
            for future in running:
                future.cancel()
            if not given:
                executor.shutdown(wait=False)
            for folder in self._folders:
                atomic.sweep(folder, self._prefix)
        return FolderReport(
            sorted(self.report.written), sorted(self.report.up_to_date), dict(sorted(self.report.failures.items()))
        )


def upscale_folder(
    source: Place | Sequence[Place],
    target: Place | None = None,
    model: Model | None = None,
    scale: float | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
    executor: Executor | None = None,
    in_flight: int = 64,
    **options: Any,
) -> FolderReport:
    """Does `upscale_file` to every picture, PDF and video under `source`, into the same tree under `target`.

    A bad file does not stop the run: look at the report's `failures`. A rerun redoes only the files
    whose input, model or settings have changed.

    Args:
        source: A folder; or a list of files and folders, each of which goes into `target` under its own name.
        target: By default it is beside the folder: scans_x2.
        format: An ending such as "png" for all pictures. By default each keeps its name and format.
        overwrite: Also replace files that no earlier run wrote. Inputs are never replaced.
        executor: Where the files are enlarged, such as a Dask client's `get_executor()`. Its workers must see the
            same paths. By default, threads of this process.
        in_flight: The most files that are handed to it at once.
        options: The other keywords of `upscale_file`, such as `width`, `denoise`, `quality` and `metadata`.
    """
    job = FileJob.create(model=model, scale=scale, **options)
    sources = Path(source) if isinstance(source, str | os.PathLike) else [*map(Path, source)]
    if target is None:
        if not isinstance(sources, Path):
            raise InputError("several inputs need a folder for their results")
        target = os.path.abspath(sources) + job.request.mark  # noqa: PTH100
    if in_flight < 1:
        raise InputError(f"in_flight must be at least 1; received {in_flight!r}")
    planned = plan(sources, Path(target), format and as_ending(format))
    with Ledger.held(Path(target)) as ledger:
        return _Run(job, planned, Path(target), ledger, overwrite).run(executor, in_flight, progress)
