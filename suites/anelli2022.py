"""The reader of the five Amazon Digital Music folds. docs/baselines.md describes their file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import benchbox


def read_fold(path: Path, *, fold: int, partition: Literal["train", "test"]) -> benchbox.Dataset:
    """One partition of a table whose column `test_<fold>` is 1 for test rows and 0 for others."""
    log = benchbox.LogFile(path, {"user": ["user"], "item": ["item"], "test": [f"test_{fold}"]})

    def read_events() -> Iterator[object]:
        rows = log.read_table(numbers=["test"])
        for line in rows.filter(~rows["test"].is_in([0.0, 1.0]))["line"].head(1):
            raise benchbox.InputError(f"{log.location} {line:,}: test_{fold} must be 0 or 1.")
        yield rows.filter(test=float(partition == "test")).select("user", "item")

    return benchbox.Dataset(events=read_events, columns=["user", "item"], files=[path])


@benchbox.hookimpl
def benchbox_datasets() -> dict[str, Callable[..., benchbox.Dataset]]:
    return {"amazon-music": read_fold}
