"""An output folder's record of which files we wrote, and from what."""

import contextlib
import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import filelock

from keras_symsr.atomic import atomic_path

log = logging.getLogger(__name__)

LEDGER_NAME = ".keras-symsr.jsonl"
_LOCK_NAME = ".keras-symsr.lock"

# For each hash that a result has had, the hash of the input and settings that it was made from.
type Versions = dict[str, str]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recorded(folder: Path) -> dict[str, Versions]:
    """What the folder's ledger says, by the results' names."""
    entries: dict[str, Versions] = {}
    path = folder / LEDGER_NAME
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        try:
            name, output, origin = json.loads(line)
            entries.setdefault(name, {})[output] = origin
        except ValueError, TypeError:
            continue  # Cut short by a kill, before its file was moved.
    return entries


class Ledger:
    """Lines of [name, hash of the output, hash of its input and settings].

    A line is added before its file is moved into place, and the line for the file that it replaces
    stays until the run ends. So whenever a run is killed, every output of ours has its line.
    """

    def __init__(self, folder: Path) -> None:
        self._path, self._entries = folder / LEDGER_NAME, recorded(folder)

    @classmethod
    @contextlib.contextmanager
    def held(cls, folder: Path) -> Iterator[Ledger]:
        """For one run at a time. Another waits, and then finds the work done."""
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK_NAME)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log.warning("waiting for another run that is writing to %s", folder)
            lock.acquire()
        try:
            ledger = cls(folder)
            # A line that a kill cut short would spoil the next.
            ledger._compact()
            yield ledger
            ledger._compact()
        finally:
            # While it is held: filelock does not take a lock on a file that has been removed. Windows removes it after.
            with contextlib.suppress(OSError):
                (folder / _LOCK_NAME).unlink()
            lock.release()

    def versions(self, name: str) -> Versions:
        return dict(self._entries.get(name, {}))

    def add(self, name: str, output_hash: str, origin: str) -> None:
        self._entries.setdefault(name, {})[output_hash] = origin
        with self._path.open("a") as file:
            file.write(json.dumps([name, output_hash, origin]) + "\n")

    def settle(self, name: str, output_hash: str) -> None:
        """Forgets the file's earlier versions."""
        self._entries[name] = {output_hash: self._entries[name][output_hash]}

    def _compact(self) -> None:
        with atomic_path(self._path) as draft, draft.open("w") as file:
            for name in sorted(self._entries):
                file.writelines(json.dumps([name, *pair]) + "\n" for pair in self._entries[name].items())
