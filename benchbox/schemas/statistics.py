"""The part of the run record that holds intervals and tests."""

from pydantic import Field

from benchbox.schemas.record import Record
from benchbox.schemas.system_key import SystemKey


class SystemMargins(Record):
    """A system's 95% intervals. All dictionaries are by metric label."""

    system: SystemKey
    #: Half the width of the interval. Runs of release 0.2.0 have only these, around the mean.
    margins: dict[str, float | None]
    intervals: dict[str, tuple[float, float]] = Field(default_factory=dict)
    #: Why a metric has no interval.
    omitted: dict[str, str] = Field(default_factory=dict)
    #: The seeds of the fits that were made only for tests.
    extra_seeds: list[int] = Field(default_factory=list)


class PairedTest(Record):
    """The tests of one pair of systems. All dictionaries are by metric label."""

    system: SystemKey
    reference: SystemKey
    #: Uncorrected p-values.
    p: dict[str, float | None]
    #: Why a metric was not tested.
    omitted: dict[str, str] = Field(default_factory=dict)
    #: False in runs of release 0.2.0, whose tests of a single seed ignore it.
    includes_seed_variance: bool = False


class Statistics(Record):
    #: Each system with the system that it is tested against.
    baselines: list[tuple[SystemKey, SystemKey]]
    margins: list[SystemMargins]
    tests: list[PairedTest]
