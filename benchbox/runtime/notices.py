"""Notices that plugins add to a run's report."""

from collections.abc import Iterator
from contextlib import contextmanager

_collectors: list[dict[str, None]] = []


def warn(message: str) -> None:
    """Add a notice to the run's report. It is cached together with the plugin's result.

    Parameters
    ----------
    message : str
        A sentence that names the plugin or file that it concerns. Duplicates are shown once.
    """
    for collector in _collectors:
        collector[message] = None


@contextmanager
def collect_notices() -> Iterator[dict[str, None]]:
    """Yield an ordered set that receives the messages of `warn`, as do enclosing collectors."""
    _collectors.append({})
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


@contextmanager
def withhold_notices() -> Iterator[dict[str, None]]:
    """Like `collect_notices`, but enclosing collectors receive nothing."""
    enclosing = _collectors.copy()
    _collectors.clear()
    try:
        with collect_notices() as notices:
            yield notices
    finally:
        _collectors.extend(enclosing)
