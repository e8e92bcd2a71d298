"""Finds the pictures under a folder, and says what it could not look into."""

import logging
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from keras_symsr.errors import InputError, describe
from keras_symsr.images.formats import BY_ENDING, PDF, VIDEO, is_picture_name, sniffed

log = logging.getLogger(__name__)


@dataclass
class Listing:
    """Hidden files and folders are left out. Links are followed."""

    # In a stable order, each with its device and inode, which tell it under any other name.
    files: dict[Path, tuple[int, int]] = field(default_factory=dict)
    # What is or may hold a picture and cannot be read, and why.
    problems: dict[Path, str] = field(default_factory=dict)

    def add(self, path: Path, ancestors: frozenset[tuple[int, int]] = frozenset()) -> None:
        try:
            status = path.stat()
            identity = status.st_dev, status.st_ino
            if identity in ancestors:
                self.problems[path] = f"{path}: a link to a folder that it is inside"
            elif stat.S_ISDIR(status.st_mode):
                for name in sorted(os.listdir(path)):  # noqa: PTH208  # Sorting names is far faster than sorting paths.
                    if not name.startswith("."):
                        self.add(path / name, ancestors | {identity})
            elif not stat.S_ISREG(status.st_mode):
                if is_picture_name(path):
                    self.problems[path] = f"{path}: not a regular file"
            elif not ancestors or is_picture_name(path) or sniffed(path):
                self.files[path] = identity
        except OSError as error:
            self.problems[path] = describe(error)


def image_files(folder: Path) -> list[Path]:
    """The still pictures under `folder`. What cannot be read is named in a warning."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    listing = Listing()
    listing.add(folder)
    for problem in listing.problems.values():
        log.warning("skipped %s", problem)
    return [path for path in listing.files if BY_ENDING.get(path.suffix.lower()) not in (PDF, VIDEO)]
