"""Writes that either finish or leave nothing behind."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_symsr.errors import InputError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists: choose another name, or pass --overwrite (overwrite=True)")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a hidden path with the same ending, and moves what was written there to `path` on success.

    The hidden name depends on `path` alone, so a rerun clears what a killed run left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}{path.suffix}")
    _remove(draft)
    try:
        yield draft
        if draft.is_dir():
            _remove(path)
        draft.replace(path)
    except OSError as error:
        # A full disk names no file, and the hidden name would mean nothing to the user.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        _remove(draft)
