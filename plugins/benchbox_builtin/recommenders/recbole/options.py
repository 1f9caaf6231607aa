"""The options of RecBole's models, which are validated without importing torch."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)

type Dropout = Annotated[float, Field(ge=0, lt=1)]
type Layers = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
type SequenceLength = Annotated[int, Field(ge=1, le=4096)]

SEQUENTIAL_MODELS = {"SASRec", "GRU4Rec"}
#: The models that `{ name = "recbole" }` supports, and the hyperparameters of each.
HYPERPARAMETER_TYPES: dict[str, dict[str, Any]] = {
    "BPR": {"embedding_size": PositiveInt},
    "EASE": {"reg_weight": PositiveFloat},
    "LightGCN": {
        "embedding_size": PositiveInt,
        "n_layers": PositiveInt,
        "reg_weight": NonNegativeFloat,
    },
    "NeuMF": {
        "mf_embedding_size": PositiveInt,
        "mlp_embedding_size": PositiveInt,
        "mlp_hidden_size": Layers,
        "dropout_prob": Dropout,
    },
    "SASRec": {
        "max_length": SequenceLength,
        "n_layers": PositiveInt,
        "n_heads": PositiveInt,
        "hidden_size": PositiveInt,
        "inner_size": PositiveInt,
        "hidden_dropout_prob": Dropout,
        "attn_dropout_prob": Dropout,
    },
    "GRU4Rec": {
        "max_length": SequenceLength,
        "embedding_size": PositiveInt,
        "hidden_size": PositiveInt,
        "num_layers": PositiveInt,
        "dropout_prob": Dropout,
    },
}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of the training loop: Adam, with early stopping on validation nDCG@10."""

    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.0
    batch_size: Annotated[int, Field(ge=2)] = 4096
    epochs: PositiveInt = 500
    patience: PositiveInt = 10
    #: The number of users scored after each epoch; 0 means all. Stopping is confirmed on all users.
    validation_users: Annotated[int, Field(ge=0)] = 4000
    #: "auto" is the first CUDA device if there is one, and otherwise the CPU.
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:[0-9]+)?)$")] = "auto"


def expand_training_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Replace the `training_options` parameter with one keyword parameter per field."""
    names = [field.name for field in fields(TrainingOptions)]

    @wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        training_options = TrainingOptions(
            **{name: options.pop(name) for name in names if name in options}
        )
        return function(*arguments, training_options=training_options, **options)

    original = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    parameters = [*(original[name] for name in original if name != "training_options")]
    parameters += inspect.signature(TrainingOptions).parameters.values()
    vars(wrapper)["__signature__"] = inspect.Signature(sorted(parameters, key=lambda p: p.kind))
    return wrapper


def check_hyperparameters(options: Mapping[str, Any]) -> str | None:
    types = HYPERPARAMETER_TYPES[options["model"]]
    for name in options.keys() - {"model", *(field.name for field in fields(TrainingOptions))}:
        if name not in types:
            return f"{options['model']} has no option {name!r}. It takes: {', '.join(types)}."
        try:
            value = options[name]
            TypeAdapter(types[name]).validate_python(
                tuple(value) if type(value) is list else value, strict=True
            )
        except ValidationError as error:
            return f"{name}: {error.errors()[0]['msg']}; got {options[name]!r}."
    hidden_size, head_count = options.get("hidden_size", 64), options.get("n_heads", 2)
    if options["model"] == "SASRec" and hidden_size % head_count:
        return f"hidden_size = {hidden_size} must be a multiple of n_heads = {head_count}."
    return None
