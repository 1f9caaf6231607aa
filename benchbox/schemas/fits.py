"""What the cache stores about features, fits and trials, beside their arrays."""

from benchbox.schemas.record import Record


class FeaturesMetadata(Record):
    #: Whether they were computed from a side table with rows per user.
    depends_on_split: bool


class TrainingHistory(Record):
    #: The value of each call of `Training.validate`, in order.
    scores: list[float]


class TrialScores(Record):
    #: One value per tuning metric, on the validation set.
    values: list[float]
