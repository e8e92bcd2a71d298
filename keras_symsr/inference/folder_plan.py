"""Which files a folder run reads, and what it calls their results."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from keras_symsr.errors import InputError
from keras_symsr.images.folders import Listing
from keras_symsr.images.formats import BY_ENDING, PDF, VIDEO
from keras_symsr.inference.files import own_ending
from keras_symsr.inference.ledger import recorded


@dataclass(frozen=True)
class FolderPlan:
    # Each input, and the name of its result within the output folder.
    names: dict[Path, str]
    # The inputs' devices and inodes. Nothing that has one of them is replaced.
    inputs: set[tuple[int, int]]
    problems: dict[Path, str]


def _originals(root: Path, files: list[Path]) -> dict[Path, str]:
    """The files with their names under `root`, less the results of runs whose output is below it."""
    results = cache(lambda *parts: recorded(root.joinpath(*parts)))
    originals = {}
    for path in files:
        parts = path.parts[len(root.parts) :]
        if not any("/".join(parts[n:]) in results(*parts[:n]) for n in range(1, len(parts))):
            originals[path] = "/".join(parts)
    return originals


def _with_endings(names: dict[Path, str], ending: str | None) -> dict[Path, str]:
    """The same stems. Where a new ending would make two names meet, the old one stays too: a.jpg.png."""

    def ending_for(path: Path) -> str:
        # A PDF stays a PDF, and only a video can become another.
        kinds = {BY_ENDING.get(each.lower()) for each in (path.suffix, ending or "")}
        return ending if ending and (len(kinds) == 1 or kinds.isdisjoint({PDF, VIDEO})) else own_ending(path)

    renamed, taken = {}, set()
    for path in sorted(names, key=lambda path: ending_for(path) != path.suffix):
        new, name = ending_for(path), names[path]
        if new != path.suffix:
            name = name.removesuffix(path.suffix) + new
        # Compared as a file system that ignores case and composition would.
        while (key := unicodedata.normalize("NFC", name).casefold()) in taken and new != path.suffix:
            name = name.removesuffix(new) + (path.suffix or "_") + new
        taken.add(key)
        renamed[path] = name
    return {path: renamed[path] for path in names}


def plan(sources: Path | Sequence[Path], target: Path, ending: str | None) -> FolderPlan:
    """One folder's content goes straight into `target`. Of several files and folders, each goes there by its name."""
    listing, names = Listing(), dict[Path, str]()
    if isinstance(sources, Path) and not sources.is_dir():
        raise InputError(f"{sources}: no such folder")
    for source in [sources] if isinstance(sources, Path) else sources:
        own, name = Listing(), "" if isinstance(sources, Path) else Path(os.path.abspath(source)).name  # noqa: PTH100
        own.add(source)
        if target.is_file() or (source.is_dir() and (target / name).resolve() == source.resolve()):
            raise InputError(f"{target}: the output must be a folder other than the input")
        names |= {path: "/".join(filter(None, (name, rest))) for path, rest in _originals(source, [*own.files]).items()}
        if twice := listing.files.keys() & own.files.keys():
            raise InputError(f"{min(twice)} is among the inputs twice")
        listing.files |= own.files
        listing.problems |= own.problems
    if not names and not listing.problems:
        raise InputError(f"{sources} holds no images")
    first_with: dict[str, Path] = {}
    for path, name in names.items():
        if first_with.setdefault(name, path) != path:
            raise InputError(
                f"{first_with[name]} and {path} would have one result: enlarge them into different folders"
            )
    return FolderPlan(_with_endings(names, ending), {listing.files[path] for path in names}, listing.problems)
