"""An output folder's record of which files we wrote, and from what."""

import hashlib
import json
import threading
from pathlib import Path

from keras_symsr.atomic import atomic_path

LEDGER_NAME = ".keras-symsr.jsonl"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """Lines of [name, hash of the output, hash of its input and settings].

    A line is added before its file is moved into place, and the line for the file that it replaces
    stays until the run ends. So whenever a run is killed, every output of ours has its line.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / LEDGER_NAME
        self._lock = threading.Lock()
        self._entries: dict[str, dict[str, str]] = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            try:
                name, output, origin = json.loads(line)
                self._entries.setdefault(name, {})[output] = origin
            except (ValueError, TypeError):
                continue  # Cut short by a kill, before its file was moved.
        # At once, since the ledger is also what marks this folder as output.
        self.compact()

    def origin_of(self, name: str, output_hash: str) -> str | None:
        return self._entries.get(name, {}).get(output_hash)

    def add(self, name: str, output_hash: str, origin: str) -> None:
        with self._lock, self.path.open("a") as file:
            self._entries.setdefault(name, {})[output_hash] = origin
            file.write(json.dumps([name, output_hash, origin]) + "\n")

    def settle(self, name: str, output_hash: str) -> None:
        """Forgets the file's earlier versions."""
        with self._lock:
            self._entries[name] = {output_hash: self._entries[name][output_hash]}

    def compact(self) -> None:
        lines = sorted([name, *pair] for name, versions in self._entries.items() for pair in versions.items())
        with atomic_path(self.path) as draft:
            draft.write_text("".join(json.dumps(line) + "\n" for line in lines))
