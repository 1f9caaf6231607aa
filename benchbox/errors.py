"""Exceptions that are shown to users without a traceback, and their message formatting."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The input is invalid. Each argument is a message with the location, cause and remedy."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class MissingData(InputError):
    """A data set's files are absent, which an `optional` run block tolerates."""


class MissingColumnError(InputError):
    """A plugin or protocol requires a column that the data set lacks."""


class ExperimentError(Exception):
    """An experiment failed, usually because a plugin violated its contract."""


class DiskFullError(OSError):
    """A write failed for lack of space. It aborts the run, as every later task would fail too."""

    def __init__(self, cause: str) -> None:
        super().__init__(errno.ENOSPC, cause)


def format_suggestion(value: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest match in `known`, or lists all of `known`."""
    by_casefold = {name.casefold(): name for name in known}
    if nearest := get_close_matches(value.casefold(), by_casefold, n=1):
        return f"Did you mean {by_casefold[nearest[0]]!r}?"
    return (
        f"Choose from: {', '.join(sorted(by_casefold.values()))}."
        if by_casefold
        else "There are none."
    )


def describe_error(error: BaseException) -> str:
    """Return the message, prefixed with the type if the exception is unexpected."""
    if isinstance(error, InputError | ExperimentError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def is_disk_full(error: BaseException) -> bool:
    """Return whether a write failed because of a full disk, a quota or a file size limit."""
    return isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
