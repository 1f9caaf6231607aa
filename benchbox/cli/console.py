"""Tables go to standard output; progress and notices to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from benchbox.runtime import progress

if TYPE_CHECKING:
    from benchbox.reports.document import Document

type Format = Literal["terminal", "markdown"]


def print_notice(message: str) -> None:
    from benchbox.reports.document import sanitize_text

    print("\n".join(map(sanitize_text, message.split("\n"))), file=sys.stderr)


def print_document(document: Document, format: Format = "terminal") -> None:
    from rich.console import Console

    from benchbox.reports.renderers import markdown, terminal

    if format == "markdown":
        print(markdown.render_document(document), end="")
    else:
        terminal.print_document(document, Console())


@contextmanager
def show_progress() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    from benchbox.reports.document import sanitize_text

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task_ids: dict[str, TaskID] = {}
    lock = threading.Lock()

    def update_bar(activity: str, completed: float, total: float | None) -> None:
        with lock:
            if activity not in task_ids:
                task_ids[activity] = bars.add_task(sanitize_text(activity))
            bars.update(task_ids[activity], completed=completed, total=total)
            if total is not None and completed >= total:
                bars.remove_task(task_ids.pop(activity))

    def log_message(message: str) -> None:
        if not console.is_interactive:
            print_notice(message)

    progress.listeners.append(update_bar)
    progress.message_listeners.append(log_message)
    try:
        with bars:
            yield
    finally:
        progress.listeners.remove(update_bar)
        progress.message_listeners.remove(log_message)
