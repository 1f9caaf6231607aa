"""The tables of a suite file. The run record stores some of them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator

from benchbox.schemas.system_key import Axis, Selector

type Width = Literal["column", "page"]
type OneOrMore[T] = Annotated[list[T], BeforeValidator(coerce_list)]

#: The plugins that the core refers to by name: `Training.validate`'s metric, and sample data.
VALIDATION_METRIC, SIMULATED_DATASET = "ndcg", "simulated"
DEFAULT_CHOICE_MODEL = "rank-decay"


def coerce_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class SuiteSettings(Settings):
    """The top-level keys that are neither axes nor tables."""

    title: Annotated[str, BeforeValidator(str)] | None = None
    plugins: OneOrMore[Path] = []
    timeout: float | None = Field(default=None, gt=0, lt=1e9)


class BlockSettings(Settings):
    """The keys of a `[[run]]` block that are neither axes nor the protocol."""

    seed: OneOrMore[Annotated[int, Field(strict=True, ge=0, lt=2**32)]] = [1]
    optional: bool = False
    demo: bool = False


class TableSettings(Settings):
    rows: OneOrMore[Axis] = []
    baseline: Selector = {}
    digits: int = Field(default=4, ge=0, le=12)
    caption: str | None = None
    #: The LaTeX label.
    label: str | None = Field(default=None, pattern=r"^[A-Za-z0-9:._-]+$")
    #: By default it follows from the content.
    width: Width | None = None
    #: Column headers by metric label or axis.
    names: dict[str, str] = {}


class TuningSettings(Settings):
    trials: int = Field(default=20, ge=1, le=10_000)
    seed: NonNegativeInt = 1
    #: The objectives. By default the suite's first metric.
    metrics: OneOrMore[str] = []


class SimulationSettings(Settings):
    rounds: int = Field(default=20, ge=1, le=1_000)
    #: A plugin entry.
    choice_model: Any = DEFAULT_CHOICE_MODEL
    refit_every: int = Field(default=1, ge=1)
    #: How many recommendations a user sees. By default 10, or the largest metric's k if less.
    k: int = Field(default=10, ge=1)
    #: Whether a factor model receives the previous round's factors.
    warm_start: bool = True


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


class FigureSettings(Settings):
    kind: Literal["intervals", "tradeoff"] = "intervals"
    #: All of them by default.
    metrics: OneOrMore[str] = []
    #: A trade-off figure's horizontal metric. The first by default.
    against: str | None = None
    width: Width | None = None


class Claim(Settings):
    text: str
    metrics: OneOrMore[str]
    #: The system that is claimed to lead. Without it, the claim is that none leads everywhere.
    system: Selector = {}
    #: Restricts the comparison to matching systems with the same labels on the other axes.
    against: Selector = {}
    #: If set, the claim is that `system` has the smallest range across this axis.
    stable_across: Axis | None = None
    within_top: int = Field(default=1, ge=1)


class PublishedSettings(Settings):
    citation: str
    bibtex: str = ""
    values: Path
    #: The published data's sizes, which identify it.
    accounts: Path
    #: Published counterparts of analyses' tables, by caption.
    tables: dict[str, Path] = {}
    notes: OneOrMore[str] = []
    claim: list[Claim] = []
