from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from benchbox import InputError, testing
from benchbox.tasks.next_item import get_training_sequences
from benchbox.tasks.queries import get_queries
from benchbox.tasks.scoring import create_evaluator
from benchbox.testing.sequences import create_sample_sequences
from benchbox_builtin.metrics.accuracy import compute_ndcg
from benchbox_builtin.recommenders.recbole import fit_recbole
from tests.builtin.recbole_pipeline import patch_for_recbole
from tests.builtin.recbole_sequences import PROTOCOL, build_sequential_pipeline
from tests.workbench import TINY, Workbench

pytest.importorskip("recbole")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

CPU = torch.device("cpu")
ORDERED = TINY | {"artists": 30, "tracks_per_artist": 5, "events": 1500, "continuity": 0.8}
SIZES = {
    "SASRec": {"hidden_size": 16, "inner_size": 16},
    "GRU4Rec": {"embedding_size": 16, "hidden_size": 16},
}


def copy_network(name, trainer, dataset, max_length):
    """Return our network with the weights of RecBole's, whose ids are in another order."""
    from benchbox_builtin.recommenders.recbole.sequential import build_network

    tokens = dataset.field2token_id["item_id"]
    ids = torch.tensor([0, *(tokens[str(item)] for item in range(len(tokens) - 1))])
    state = trainer.model.state_dict()
    network = build_network(name, len(ids) - 1, max_length, CPU, SIZES[name])
    network.load_state_dict(state | {"item_embedding.weight": state["item_embedding.weight"][ids]})
    return network.eval(), ids


@pytest.mark.parametrize("name", SIZES)
def test_with_the_same_weights_ndcg_equals_recboles_evaluator(name):
    from benchbox_builtin.recommenders.recbole.sequential import create_scorer

    workbench = Workbench(ORDERED, protocol=PROTOCOL)
    with patch_for_recbole():
        settings = {"epochs": 2, "learning_rate": 0.02, "train_batch_size": 256} | SIZES[name]
        trainer, dataset, (train, _, test) = build_sequential_pipeline(
            name, workbench, 6, **settings
        )
        trainer.fit(train, saved=False, verbose=False)
        expected = trainer.evaluate(test, load_best_model=False)["ndcg@10"]
    model = create_scorer(copy_network(name, trainer, dataset, 6)[0], CPU)
    items = get_queries(workbench.source, workbench.split, "test").rank_items(model, 10).items
    ranking = create_evaluator(workbench.source, workbench.split, "test").create_ranking(items)
    assert expected > 0
    assert compute_ndcg(ranking).mean() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", SIZES)
def test_one_pass_per_history_has_the_loss_and_gradients_of_recboles_prefixes(name):
    from benchbox_builtin.recommenders.recbole.sequential import compute_loss, sample_windows

    workbench = Workbench(ORDERED | {"events": 900}, protocol=PROTOCOL)
    sequences = get_training_sequences(workbench.source, workbench.split)
    max_length = int(np.diff(sequences.starts).max())
    with patch_for_recbole():
        trainer, dataset, (train, *_) = build_sequential_pipeline(
            name, workbench, max_length, **SIZES[name]
        )
    expected = trainer.model.eval().calculate_loss(train._dataset.inter_feat)
    network, ids = copy_network(name, trainer, dataset, max_length)
    (batch,) = sample_windows(sequences, max_length, 10**6, np.random.default_rng(0), CPU)
    actual = compute_loss(network, batch)
    torch.testing.assert_close(actual, expected)
    (actual + expected).backward()
    for (key, parameter), reference in zip(
        network.named_parameters(), trainer.model.parameters(), strict=True
    ):
        gradient = reference.grad[ids] if key == "item_embedding.weight" else reference.grad
        torch.testing.assert_close(parameter.grad, gradient)


@pytest.mark.parametrize("max_length", [1, 7, 50])
def test_an_epoch_has_each_transition_once(max_length):
    from benchbox_builtin.recommenders.recbole.sequential import sample_windows

    sequences, transitions = create_sample_sequences(40, 30), Counter()
    for batch in sample_windows(sequences, max_length, 100, np.random.default_rng(0), CPU):
        inputs, targets = (ids[ids > 0] - 1 for ids in batch.values())
        assert 0 < len(targets) < 100 + max_length
        assert batch["item"].shape[1] <= max_length
        transitions.update(zip(inputs.tolist(), targets.tolist(), strict=True))
    rows = np.split(sequences.items, sequences.starts[1:-1])
    assert transitions == Counter(pair for row in rows for pair in pairwise(row.tolist()))


@pytest.mark.parametrize("name", SIZES)
def test_it_learns_the_order_of_tracks(name):
    options = {"model": name, "epochs": 6, "learning_rate": 0.03, "batch_size": 256} | SIZES[name]
    options |= {"hidden_dropout_prob": 0.1} if name == "SASRec" else {}
    workbench = Workbench(
        ORDERED | {"events": 5000},
        protocol=PROTOCOL | {"refit": True},
        recommender=[{"name": "recbole", "max_length": 10} | options, "personal-top"],
        metrics="ndcg@10",
    )
    assert workbench.compute_scores(0)["ndcg@10"] > workbench.compute_scores(1)["ndcg@10"]


@pytest.mark.parametrize(
    ("options", "protocol", "message"),
    [
        ({}, {"validation": 0.1}, 'needs protocol.task = "next-item"'),
        ({}, {"task": "next-item"}, "needs a validation set"),
        ({"n_heads": 3}, PROTOCOL, "hidden_size = 64 must be a multiple of n_heads = 3"),
    ],
)
def test_invalid_combinations_are_refused(options, protocol, message):
    with pytest.raises(InputError, match=message):
        Workbench(recommender={"name": "recbole", "model": "SASRec"} | options, protocol=protocol)


@pytest.mark.parametrize("name", SIZES)
def test_the_contract_holds(name):
    testing.check("recommender", fit_recbole, model=name, epochs=1, **SIZES[name])
    assert not torch.is_anomaly_enabled()
