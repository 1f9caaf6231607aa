"""RecBole's model classes, with their options and defaults, in a custom training loop."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from benchbox import Model, Training, about
from benchbox_builtin.recommenders.recbole.devices import describe_device
from benchbox_builtin.recommenders.recbole.options import (
    SEQUENTIAL_MODELS,
    Dropout,
    Layers,
    TrainingOptions,
    check_hyperparameters,
    expand_training_options,
)
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    import pandas as pd

#: "played-once" is the emotion paper's released setup: pairs with a weight below 2 are negatives.
type Negatives = Literal["sampled", "played-once"]

RECBOLE = "through RecBole (Zhao et al., 2021)"
NEURAL = about(
    requires={"recbole": 'pip install ".[recbole]", in a clone of benchbox'},
    uses_weights=lambda options: options.get("negatives") == "played-once",
    stops_early=True,
    device=describe_device,
    deterministic=False,  # the order of summation depends on the threads and the device
)


def cite_model(citation: str, bibtex_key: str) -> about:
    """Return the traits of a neural model, with citations of its paper and of RecBole."""
    bibtex = get_bibtex(bibtex_key, "zhao2021")
    return replace(NEURAL, citation=f"{citation}; {RECBOLE}", bibtex=bibtex)


def _fit_network(name: str, training: Training, **options: Any) -> Model:
    from benchbox_builtin.recommenders.recbole.training import fit_network

    return fit_network(name, training, **options)


@cite_model("Rendle, Factorization Machines, 2010", "rendle2010")
@expand_training_options
def fit_fm(
    training: Training,
    features: pd.DataFrame | None = None,
    *,
    embedding_size: PositiveInt = 10,
    negatives: Negatives = "sampled",
    training_options: TrainingOptions,
) -> Model:
    """A factorization machine over the user, the item and the item's features."""
    return _fit_network("FM", **locals())


@cite_model("Guo et al., DeepFM, 2017", "guo2017")
@expand_training_options
def fit_deepfm(
    training: Training,
    features: pd.DataFrame | None = None,
    *,
    embedding_size: PositiveInt = 10,
    mlp_hidden_size: Layers = (128, 128, 128),
    dropout_prob: Dropout = 0.2,
    negatives: Negatives = "sampled",
    training_options: TrainingOptions,
) -> Model:
    """A factorization machine plus a network over the same embeddings."""
    return _fit_network("DeepFM", **locals())


@cite_model("Tian et al., Directed Acyclic Graph Factorization Machines, 2023", "tian2023")
@expand_training_options
def fit_kd_dagfm(
    training: Training,
    features: pd.DataFrame | None = None,
    *,
    phases: Literal["all", "teacher"] = "all",
    embedding_size: PositiveInt = 16,
    depth: PositiveInt = 3,
    t_depth: PositiveInt = 3,
    alpha: NonNegativeFloat = 0.1,
    beta: NonNegativeFloat = 921.6,
    negatives: Negatives = "sampled",
    training_options: TrainingOptions,
) -> Model:
    """A CrossNet teacher, distilled into a DAGFM student, which is then fine-tuned."""
    return _fit_network("KD_DAGFM", **locals())


@cite_model("Liang et al., Variational Autoencoders for Collaborative Filtering, 2018", "liang2018")
@expand_training_options
def fit_multvae(
    training: Training,
    *,
    mlp_hidden_size: Layers = (600,),
    latent_dimension: Annotated[int, Field(ge=2, multiple_of=2)] = 128,
    dropout_prob: Dropout = 0.5,
    anneal_cap: NonNegativeFloat = 0.2,
    total_anneal_steps: NonNegativeInt = 200_000,
    training_options: TrainingOptions,
) -> Model:
    """A variational autoencoder with a multinomial likelihood. batch_size counts users."""
    return _fit_network("MultiVAE", **locals())


def _estimate_ease_memory(
    user_count: int, item_count: int, pair_count: int, options: Mapping[str, Any]
) -> int:
    """EASE inverts a dense items × items matrix, in double precision and with a copy."""
    return 20 * item_count**2 if options["model"] == "EASE" else 0


@replace(
    NEURAL,
    citation="Zhao et al., RecBole, 2021, and the model's own paper",
    bibtex=get_bibtex("zhao2021"),
    check=check_hyperparameters,
    stops_early=lambda options: options["model"] != "EASE",
    uses_seed=lambda options: options["model"] != "EASE",
    memory=_estimate_ease_memory,
    requires_protocol=lambda options: (
        {"task": "next-item"} if options["model"] in SEQUENTIAL_MODELS else {}
    ),
)
@expand_training_options
def fit_recbole(
    training: Training,
    *,
    model: Literal["BPR", "EASE", "LightGCN", "NeuMF", "SASRec", "GRU4Rec"],
    training_options: TrainingOptions,
    **hyperparameters: Any,
) -> Model:
    """One of six RecBole models, with that model's hyperparameters under RecBole's names."""
    if model in SEQUENTIAL_MODELS:
        from benchbox_builtin.recommenders.recbole.sequential import fit_sequential_network

        return fit_sequential_network(model, training, training_options, **hyperparameters)
    return _fit_network(model, training, training_options=training_options, **hyperparameters)


RECOMMENDERS: dict[str, Callable[..., Model]] = {
    "fm": fit_fm,
    "deepfm": fit_deepfm,
    "kd-dagfm": fit_kd_dagfm,
    "multvae": fit_multvae,
    "recbole": fit_recbole,
}
