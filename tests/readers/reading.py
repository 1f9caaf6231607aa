"""Reads files through the `events` plugin and the core's validation, as a run does."""

from collections import Counter
from pathlib import Path

from benchbox import SetAside
from benchbox.readers.frames import validate_event_stream
from benchbox_builtin.datasets.events import read_events


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def collect_events(dataset, invalid_columns=None):
    """Return the rows, and the number of dropped rows by reason."""
    rows, dropped = [], Counter()
    for batch in validate_event_stream(dataset, "log", invalid_columns):
        if isinstance(batch, SetAside):
            dropped[batch.reason] += batch.rows
        else:
            rows += batch.rows()
    return rows, dict(+dropped)


def read_log(content, name="plays.csv", **options):
    """Write `content` to `name`, unless it is None, and collect the events there."""
    if content is not None:
        write_file(name, content)
    return collect_events(read_events(Path(name), **options))
