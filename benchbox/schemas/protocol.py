"""The `[protocol]` table: how a log becomes training, validation and test sets."""

import math
from datetime import UTC, date, datetime, time
from fractions import Fraction
from typing import Annotated, Any, Literal, Never, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)


def _convert_date(value: Any) -> Any:
    return datetime.combine(value, time()) if type(value) is date else value


def _convert_to_utc(value: datetime) -> datetime:
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


type Timestamp = Annotated[
    datetime, BeforeValidator(_convert_date), AfterValidator(_convert_to_utc)
]
type SplitName = Literal[
    "time-quantile",
    "time-span",
    "leave-last-out",
    "random",
    "user-random",
    "cold-items",
    "predefined",
]
type Seeds = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]

DEFAULT_TEST_SHARE = 0.2
MAX_FOLD_COUNT = 100


def convert_to_seconds(value: datetime) -> int:
    """Return the first Unix second at or after `value`, clipped to the range of uint32."""
    return min(max(math.ceil(value.timestamp()), 0), 2**32 - 1)


def _convert_to_fraction(share: float) -> Fraction:
    """Return the fraction that `share` stands for: 1/10 for 0.1, and 1/3 for 1 / 3."""
    return Fraction(share).limit_denominator(10**9)


class Protocol(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    item: Literal["artist", "track", "item"] = "artist"
    task: Literal["top-k", "next-item"] = "top-k"
    #: Which of a user's held-out plays are queries of the next-item task.
    target: Literal["last", "random", "first", "successive"] = "last"
    #: A longer pause, in seconds, starts a session. A `session` column takes precedence.
    session_gap: NonNegativeInt = 1800
    split: SplitName = "time-quantile"
    #: The share of each fold's test set.
    test: float = Field(default=DEFAULT_TEST_SHARE, gt=0, lt=1)
    validation: float = Field(default=0.0, ge=0, lt=1)
    #: Whether final fits train on the validation set too.
    refit: bool = True
    since: Timestamp | None = None
    until: Timestamp | None = None
    cut: Timestamp | None = None
    min_users_per_item: NonNegativeInt = 0
    min_items_per_user: PositiveInt = 1
    count_on: Literal["train", "whole-log"] = "train"
    #: True by default in the next-item task.
    repeats: bool = False
    #: None follows `repeats`; see `masks_seen`.
    mask_seen: bool | None = None
    day: Literal["rolling", "calendar"] = "rolling"
    min_plays_per_pair: PositiveInt = 1
    core: NonNegativeInt = 0
    seed: NonNegativeInt | Seeds = 1
    folds: PositiveInt = 1
    #: The index among `folds`. Set by `expand_folds`, never by a suite.
    fold: int = Field(default=0, exclude=True)
    #: Whether the data set has a validation file. Set with `model_copy`, never by a suite.
    validation_file: bool = Field(default=False, exclude=True)

    @property
    def by_time(self) -> bool:
        """Whether one time separates the training set from the test set for all users."""
        return self.split.startswith("time")

    @property
    def is_chronological(self) -> bool:
        """Whether each user's test plays follow that user's training plays."""
        return self.by_time or self.split == "leave-last-out"

    @property
    def is_random(self) -> bool:
        return self.split in {"random", "user-random", "cold-items"}

    @property
    def needs_time(self) -> bool:
        return self.is_chronological or bool(self.since or self.until)

    @property
    def time_window(self) -> tuple[int, int]:
        """`since` and `until` in Unix seconds."""
        since = convert_to_seconds(self.since) if self.since else 0
        return since, convert_to_seconds(self.until) if self.until else 2**32 - 1

    @property
    def test_share(self) -> Fraction:
        return _convert_to_fraction(self.test)

    @property
    def validation_share(self) -> Fraction:
        return _convert_to_fraction(self.validation)

    @property
    def has_validation(self) -> bool:
        return self.validation > 0 or self.validation_file

    @property
    def masks_seen(self) -> bool:
        """Whether a user's items of earlier partitions are excluded from the recommendations."""
        return not self.repeats if self.mask_seen is None else self.mask_seen

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.seed if isinstance(self.seed, tuple) else (self.seed,)

    def get_final_protocol(self) -> Protocol:
        """Return the protocol of the fits that are evaluated on the test set."""
        no_validation = {"validation": 0.0, "validation_file": False}
        return self.model_copy(update=no_validation) if self.refit else self

    def get_tuning_protocol(self) -> Protocol:
        """Return the protocol of the fits that are evaluated on the validation set."""
        return self.model_copy(update={"refit": False})

    def expand_folds(self) -> list[Protocol]:
        """Return one single-split protocol per fold, for each seed in turn."""
        return [
            self.model_copy(update={"seed": seed, "fold": fold})
            for seed in self.seeds
            for fold in range(self.folds)
        ]

    @field_validator("fold", "validation_file", mode="before")
    @classmethod
    def _reject_internal_field(cls, value: object) -> Never:
        raise ValueError("is not a key of the protocol")

    @field_validator("item", "task", "target", "split", "count_on", "day", mode="before")
    @classmethod
    def _normalize_choice(cls, value: Any) -> Any:
        return value.strip().lower().replace("_", "-") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if "test" not in self.model_fields_set and self.folds > 1:
            total = 1 if self.is_random else DEFAULT_TEST_SHARE
            self.__dict__["test"] = total / self.folds  # the model is frozen
        if "repeats" not in self.model_fields_set:
            self.__dict__["repeats"] = self.task == "next-item"
        if messages := [message for message, applies in _list_conflicts(self) if applies]:
            raise ValueError("; ".join(messages))
        return self


def _list_conflicts(protocol: Protocol) -> list[tuple[str, object]]:
    """Return each error message with the condition under which it applies."""
    split, folds, seeds = f"split = {protocol.split!r}", protocol.folds, protocol.seeds
    has_share = protocol.by_time or protocol.is_random
    window_count = folds if protocol.by_time else 1
    test_total = window_count * protocol.test_share if has_share and not protocol.cut else 0
    has_window = protocol.since or protocol.until
    return [
        (
            f"{'folds × ' * (window_count > 1)}test and validation leave no training set",
            test_total + protocol.validation_share >= 1,
        ),
        (
            "since must be before until",
            protocol.since and protocol.until and protocol.since >= protocol.until,
        ),
        (
            f"since and until cannot be used with {split}",
            has_window and protocol.split == "predefined",
        ),
        (f"cut has no meaning with {split}", protocol.cut and not protocol.by_time),
        (
            f'task = "next-item" needs split = "time-quantile" or "time-span", not {split}',
            protocol.task == "next-item" and not protocol.by_time,
        ),
        ('target needs task = "next-item"', protocol.target != "last" and protocol.task == "top-k"),
        ("cut cannot be used with folds", protocol.cut and folds > 1),
        (f"folds has no meaning with {split}", folds > 1 and not has_share),
        (
            f"test has no meaning with {split}",
            not has_share and folds == 1 and protocol.test != DEFAULT_TEST_SHARE,
        ),
        (
            f"test must be omitted, because each of {folds} folds holds 1/{folds} of the data",
            protocol.is_random and folds > 1 and protocol.test_share * folds != 1,
        ),
        (
            f"several seeds need a random split, not {split}",
            len(seeds) > 1 and not protocol.is_random,
        ),
        ("seed lists a value twice", len(set(seeds)) < len(seeds)),
        (f"folds × seeds must be at most {MAX_FOLD_COUNT}", folds * len(seeds) > MAX_FOLD_COUNT),
        (
            f"min_plays_per_pair and core count test plays, which would leak with {split}. "
            "Use min_users_per_item and min_items_per_user",
            not protocol.is_random and (protocol.core or protocol.min_plays_per_pair > 1),
        ),
    ]
