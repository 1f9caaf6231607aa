"""`benchbox init`."""

from pathlib import Path
from typing import Literal

from benchbox.cli.console import print_notice, show_progress
from benchbox.errors import InputError


def init_suite(
    path: Path,
    /,
    *,
    out: Path | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    time_format: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    bad_rows: Literal["stop", "skip"] | None = None,
) -> None:
    """Inspect a log, and write a commented suite that runs on it.

    Args:
        path: A table, a streaming service's export, or a directory or glob of them.
        out: The new suite file. By default it is named after the log.
        encoding: The text encoding, if it is not UTF-8.
        separator: The field separator, if it is not detected.
        time_format: A strftime pattern, "seconds" or "milliseconds", for ambiguous times.
        decimal_mark: The decimal mark, for ambiguous numbers.
        bad_rows: Whether an invalid row is an error, or is dropped and counted.
    """
    import re
    import shlex

    from benchbox.runner.inspection import inspect_log
    from benchbox.runner.template import format_suite

    name = re.sub(r"[^\w-]+", "-", path.resolve().name.partition(".")[0]).strip("-")
    suite_path = out or Path(f"{name or 'suite'}.toml")
    if suite_path.exists():
        raise InputError(f"{suite_path} exists. Name a new file with --out.")
    options = {
        "encoding": encoding,
        "separator": separator,
        "time_format": time_format,
        "decimal_mark": decimal_mark,
        "bad_rows": bad_rows,
    }
    with show_progress():
        profile = inspect_log(path, {key: value for key, value in options.items() if value})
    text = format_suite(profile, path, suite_path.parent)
    with suite_path.open("x", encoding="utf-8") as file:
        file.write(text)
    if profile.is_guessed:
        print_notice(f"Some columns were guessed. Check [dataset] in {suite_path}.")
    print_notice(f"Wrote {suite_path}. Next: benchbox run {shlex.quote(str(suite_path))}")
