"""Progress events. The entry point of the process registers the listeners that display them."""

from collections.abc import Callable

type ProgressListener = Callable[[str, float, float | None], None]

listeners: list[ProgressListener] = []
message_listeners: list[Callable[[str], None]] = []


def report_progress(activity: str, completed: float, total: float | None = None) -> None:
    for listener in listeners:
        listener(activity, completed, total)


def log_message(message: str) -> None:
    """Emit one line for outputs that cannot display a progress bar."""
    for listener in message_listeners:
        listener(message)
