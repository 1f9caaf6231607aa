"""The axes of a suite. Suites, stored results and reports all derive theirs from `SystemKey`."""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from benchbox.errors import format_suggestion

NO_RERANKER = "none"


class SystemKey(NamedTuple):
    """A row of the table, as one label per axis.

    Each field is an axis, named after its plugin kind, and its default is the suite's default.
    Loading a suite guarantees that a key stands for exactly one configuration.
    """

    dataset: str
    signal: str = "binary"
    features: str = ""
    recommender: str = ""
    reranker: str = NO_RERANKER

    def __str__(self) -> str:
        return " / ".join(label for label in self if label not in {"", NO_RERANKER})


AXES = SystemKey._fields
#: The axes whose options can be tuned on validation data.
TUNABLE_AXES = tuple(axis for axis in AXES if axis not in {"dataset", "features"})


def _validate_axis(name: str) -> str:
    if name not in AXES:
        raise ValueError(f"{name!r} is not an axis. {format_suggestion(name, AXES)}")
    return name


type Axis = Annotated[str, AfterValidator(_validate_axis)]
#: A label or plugin name for each of some axes.
type Selector = dict[Axis, str]
