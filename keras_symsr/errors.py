"""The one exception that means "the input is at fault"."""


class InputError(ValueError):
    """A file, argument or array that cannot be used. The message is one line and names the cause."""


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
