"""Writes that either finish or leave nothing behind, whoever else is writing.

A file is written as a hidden draft beside its place, and then moved there. A draft's name says which process it is for,
so that what a killed run left can be told from what a live one is writing.
"""

import contextlib
import os
import platform
import re
import shutil
import threading
import time
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from keras_symsr.errors import InputError

_DRAFT = re.compile(r"\.partial-([0-9a-f]{8})-(\d+)-")
# Whether another machine's process lives cannot be asked.
_ABANDONED_AFTER_SECONDS = 24 * 3600

# Held while a file is moved into place, so that stopping the process never lands in between.
_publishing = threading.RLock()
_folders_with_drafts: set[Path] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_publishing.acquire, after_in_parent=_publishing.release, after_in_child=_publishing.release
    )


def refuse_existing(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists: choose another name, or pass --overwrite (overwrite=True)")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def draft_prefix() -> str:
    """What the names of this process's drafts start with."""
    return f".partial-{_machine()}-{os.getpid()}-"


def _is_abandoned(draft: os.DirEntry[str]) -> bool:
    if not (owner := _DRAFT.match(draft.name)):
        return False
    if owner[1] != _machine():
        return time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    # Here, since there is seldom a draft to ask about.
    import psutil

    return not psutil.pid_exists(int(owner[2]))


def sweep(folder: Path, prefix: str | None = None) -> None:
    """Removes the drafts of processes that have ended, and those whose names start with `prefix`."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if (prefix and entry.name.startswith(prefix)) or _is_abandoned(entry):
                    remove(Path(entry))


@lru_cache(maxsize=1024)
def _sweep_once(folder: Path) -> None:
    sweep(folder)


def expect_drafts(folder: Path) -> None:
    """Says that drafts for this process will be written there."""
    with _publishing:
        _folders_with_drafts.add(folder)
    _sweep_once(folder)


def abandon_all() -> None:
    """For a process that is about to end: removes its drafts, and lets no other thread publish."""
    _publishing.acquire()
    for folder in _folders_with_drafts:
        sweep(folder, draft_prefix())


@contextlib.contextmanager
def drafting(path: Path, prefix: str) -> Iterator[Path]:
    """Yields a new hidden path with the same ending, beside `path`. On failure, nothing is left of it."""
    draft = path.with_name(f"{prefix}{os.urandom(6).hex()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
    except BaseException as error:
        with contextlib.suppress(OSError):
            remove(draft)
        if isinstance(error, OSError) and error.filename in (None, str(draft)):
            # A full disk names no file, and the hidden name would mean nothing to the user.
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise


def publish(draft: Path, path: Path) -> None:
    with _publishing:
        if draft.is_dir():
            remove(path)
        draft.replace(path)


@contextlib.contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yields a draft, and moves it to `path` on success. Unless `overwrite`, a file that has appeared there stays."""
    expect_drafts(path.parent)
    with drafting(path, draft_prefix()) as draft:
        yield draft
        refuse_existing(path, overwrite)
        publish(draft, path)
