"""The one exception that means "the input is at fault"."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, argument or array that cannot be used. The message is one line and names the cause."""


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(f"{path}") else f"{path}: {error}") from error


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of a library that not everyone installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{purpose} needs an extra: in your clone of keras_symsr, pip install ".[{extra}]"') from error


def first_line(error: BaseException) -> str:
    """The gist of another library's exception, fit for a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0].strip() if lines else type(error).__name__


def describe(error: BaseException) -> str:
    """One line for a failure that is no bug: bad input, or a system that would not do as asked."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).splitlines())
