import random
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from benchbox import Factors, InputError, Training, testing
from benchbox.contracts.samples import create_sample_features, create_sample_pairs
from benchbox.errors import ExperimentError
from benchbox.tasks.features import align_features
from benchbox_builtin.features import FEATURES
from benchbox_builtin.recommenders import recbole as plugins
from benchbox_builtin.recommenders.recbole.devices import describe_device
from tests.builtin.recbole_pipeline import build_pipeline, patch_for_recbole
from tests.workbench import TINY, Workbench, needs_data

pytest.importorskip("recbole")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM_SPLIT = {"split": "random", "validation": 0.2, "core": 8}
FAST_OPTIONS = {"epochs": 30, "patience": 30, "learning_rate": 0.02, "batch_size": 512}


def compute_dense_scores(model, users):
    return model.users @ model.items.T if isinstance(model, Factors) else model(np.arange(users))


@pytest.mark.parametrize("name", ["FM", "DeepFM", "KD_DAGFM", "MultiVAE", "BPR", "NeuMF"])
def test_with_the_same_weights_ndcg_equals_recboles_evaluator(name):
    from benchbox_builtin.recommenders.recbole.adapters import ConfigAdapter, DatasetAdapter
    from benchbox_builtin.recommenders.recbole.models import CONTEXT_AWARE_MODELS, build_network
    from benchbox_builtin.recommenders.recbole.scoring import create_scorer

    keys = {"protocol": RANDOM_SPLIT, "features": "emma-frequency", "metrics": "ndcg@10"}
    workbench = Workbench(recommender="fm", **keys)
    assert len(workbench.split.read_ids("items")) == workbench.split.shape[1]
    features = align_features(
        workbench.source, workbench.split, workbench.suite.experiments[0].plugins["features"]
    )
    features = features if name in CONTEXT_AWARE_MODELS else None
    with patch_for_recbole():
        trainer, recbole_dataset, (train, _, test) = build_pipeline(
            name, workbench, features, epochs=2, learning_rate=0.01
        )
        trainer.fit(train, saved=False, verbose=False)
        if name == "KD_DAGFM":  # keep its sigmoid from saturating into ties
            trainer.model.teacher_network.linear.weight.data *= 0.01
        expected = trainer.evaluate(test, load_best_model=False)["ndcg@10"]

    def map_to_recbole_ids(field):
        ids = recbole_dataset.field2token_id[field]
        return torch.tensor([0, *(ids[str(number)] for number in range(len(ids) - 1))])

    users, items = map_to_recbole_ids("user_id"), map_to_recbole_ids("item_id")
    weights = trainer.model.state_dict()
    for key, values in weights.items():
        if "token_seq" in key:
            weights[key] = values[map_to_recbole_ids("emotions")]
        elif "token_embedding" in key:
            weights[key] = values[torch.cat([users, len(users) + items])]
        elif "embedding" in key:
            weights[key] = values[users if "user" in key else items]
        elif key == "encoder.0.weight":
            weights[key] = values[:, items]
        elif key.startswith("decoder.2"):
            weights[key] = values[items]

    def load_same_weights(training):
        dataset, cpu = DatasetAdapter(training.weights, features, False), torch.device("cpu")
        model = build_network(name, dataset, ConfigAdapter.load(name, cpu, {}))
        model.load_state_dict(weights)
        return create_scorer(name, model, dataset, cpu)

    assert Workbench(recommender=load_same_weights, **keys).compute_scores()[
        "ndcg@10"
    ] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize(
    ("name", "phase"),
    [("FM", ""), ("DeepFM", ""), ("KD_DAGFM", "teacher_training"), ("KD_DAGFM", "finetuning")],
)
def test_factorized_scores_equal_the_networks_forward_pass(name, phase, graded):
    from benchbox_builtin.recommenders.recbole.adapters import ConfigAdapter, DatasetAdapter
    from benchbox_builtin.recommenders.recbole.models import build_network
    from benchbox_builtin.recommenders.recbole.scoring import create_scorer

    features = create_sample_features(7) * (np.arange(1, 8)[:, None] if graded else 1)
    dataset, cpu = DatasetAdapter(create_sample_pairs(5, 7), features, False), torch.device("cpu")
    torch.manual_seed(0)
    model = build_network(name, dataset, ConfigAdapter.load(name, cpu, {}))
    model.phase = phase
    for weights in model.parameters():  # large enough for every term to count
        torch.nn.init.normal_(weights, std=0.5 if phase == "finetuning" else 0.2)
    actual = compute_dense_scores(create_scorer(name, model, dataset, cpu), 5)
    users, items = torch.cartesian_prod(torch.arange(1, 6), torch.arange(1, 8)).T
    expected = (
        torch.logit(model.predict(dataset.create_batch(users, items)))
        .detach()
        .reshape(5, 7)
        .numpy()
    )
    assert actual - actual[:, :1] == pytest.approx(expected - expected[:, :1], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("FM", kind) for kind in ("binary", "graded", "cold", "plain")]
    + [("DeepFM", "binary"), ("KD_DAGFM", "graded"), ("MultiVAE", "plain"), ("NeuMF", "plain")],
)
def test_fast_operations_give_torchs_loss_and_gradients(name, kind, monkeypatch):
    from benchbox_builtin.recommenders.recbole import operations
    from benchbox_builtin.recommenders.recbole.adapters import ConfigAdapter, DatasetAdapter
    from benchbox_builtin.recommenders.recbole.fields import compute_fm_loss
    from benchbox_builtin.recommenders.recbole.models import build_network

    monkeypatch.setattr(operations, "MIN_CONVOLUTION_WORK", 0)
    features = create_sample_features(7) * (np.arange(1, 8)[:, None] if kind == "graded" else 1)
    dataset = DatasetAdapter(
        create_sample_pairs(5, 7), None if kind == "plain" else features, kind == "cold"
    )
    torch.manual_seed(0)
    model = build_network(name, dataset, ConfigAdapter.load(name, torch.device("cpu"), {})).eval()
    users, items = torch.cartesian_prod(torch.arange(1, 6), torch.arange(1, 8)).T
    batch = dataset.create_batch(users, items) | {"label": (items % 2).float()}

    def compute_gradients(mode, compute_loss):
        model.update = 0  # MultiVAE's annealing
        with mode:
            loss = compute_loss(batch)
        return loss, torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)

    actual = partial(compute_fm_loss, model, dataset) if name == "FM" else model.calculate_loss
    torch.testing.assert_close(
        compute_gradients(operations.FastCpuOperations(), actual),
        compute_gradients(nullcontext(), model.calculate_loss),
    )


def test_functional_adam_equals_torchs_adam():
    from benchbox_builtin.recommenders.recbole.optimizer import Adam

    actual, expected = ([torch.ones(3, 2, requires_grad=True) for _ in range(2)] for _ in range(2))
    functional, reference = (
        Adam(actual, 0.1, 0.5),
        torch.optim.Adam(expected, 0.1, weight_decay=0.5),
    )
    for step in range(6):
        index, slopes = step % 3 // 2, torch.arange(6.0).view(2, 3) - step
        functional.step((actual[index].T ** 2 * slopes).sum())
        reference.zero_grad()
        (expected[index].T ** 2 * slopes).sum().backward()
        reference.step()
    torch.testing.assert_close(actual, expected)


def test_fast_dropout_has_the_requested_rate_and_preserves_the_mean():
    from benchbox_builtin.recommenders.recbole.operations import FastCpuOperations

    layer, ones = torch.nn.Dropout(0.2), torch.ones(999, 201)
    with FastCpuOperations():
        first, second, unchanged = layer(ones), layer(ones), layer.eval()(ones)
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.004)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.04, abs=0.002)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert torch.equal(unchanged, ones)


def test_ease_equals_its_formula():
    pairs = create_sample_pairs(30, 12)
    played, training = (pairs.toarray() > 0).astype(float), Training(weights=pairs)
    gram = played.T @ played
    inverse = np.linalg.inv(gram + 5 * np.eye(12))
    ease = plugins.fit_recbole(training, model="EASE", reg_weight=5.0)
    assert compute_dense_scores(ease, 30) == pytest.approx(
        played @ (np.eye(12) - inverse / inverse.diagonal()), abs=1e-4
    )


@pytest.mark.parametrize("model", ["BPR", "LightGCN", "NeuMF"])
def test_the_supported_models_learn_and_satisfy_the_contract(model):
    testing.check("recommender", plugins.fit_recbole, model=model, epochs=1)
    workbench = Workbench(
        recommender=[{"name": "recbole", "model": model} | FAST_OPTIONS, "random"],
        protocol=RANDOM_SPLIT,
    )
    assert workbench.compute_scores(0)["ndcg@10"] > 1.3 * workbench.compute_scores(1)["ndcg@10"]


def test_a_fit_is_seeded_and_has_no_side_effects():
    def get_random_states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    def compute_scores(seed):
        training = Training(
            weights=create_sample_pairs(9, 7), seed=seed, validate=lambda model, sample: 0
        )
        return compute_dense_scores(
            plugins.fit_kd_dagfm(training, create_sample_features(7), epochs=2), 9
        ).tolist()

    before = get_random_states()
    assert compute_scores(1) == compute_scores(1) != compute_scores(2)
    assert get_random_states() == before
    assert not list(Path().iterdir())


def test_early_stopping_keeps_the_best_epoch():
    values, validated = iter([1, 3, 2, 2, 9]), []

    def validate(model, sample):
        assert sample is None  # factors are always validated on all users
        validated.append(model.users)
        return next(values)

    training = Training(weights=create_sample_pairs(9, 7), validate=validate)
    model = plugins.fit_fm(training, patience=2, validation_users=3)
    assert len(validated) == 4
    assert np.array_equal(model.users, validated[1])


@pytest.mark.parametrize(
    ("sample_scores", "full_scores", "best_epoch", "epoch_count"),
    [
        (
            [1, 5, 2, 2, 3, 3, 3, 3, 3, 3],
            [1, 2, 3, 4, 5, 5, 6, 5, 4, 9],
            7,
            9,
        ),  # a spurious maximum
        ([1, 5, 2, 2, 9], [1, 5, 2, 2, 9], 2, 4),
        ([1, 2, 3], [None] * 3, 3, 3),  # the only candidate is the last epoch
    ],
)
def test_candidate_epochs_from_a_sample_are_compared_on_all_users(
    sample_scores, full_scores, best_epoch, epoch_count
):
    validated = []

    def validate(model, sample):
        if sample:
            validated.append(compute_dense_scores(model, 9))
            return sample_scores[len(validated) - 1]
        return full_scores[
            [np.array_equal(compute_dense_scores(model, 9), each) for each in validated].index(True)
        ]

    def fit_and_score(validate, **options):
        training = Training(weights=create_sample_pairs(9, 7), validate=validate)
        return compute_dense_scores(plugins.fit_multvae(training, **options), 9)

    selected = fit_and_score(validate, patience=2, validation_users=3, epochs=len(sample_scores))
    assert len(validated) == epoch_count
    increasing_scores = count()
    assert np.array_equal(
        selected, fit_and_score(lambda model, sample: next(increasing_scores), epochs=best_epoch)
    )


@pytest.mark.parametrize("name", ["fm", "deepfm", "kd-dagfm"])
def test_emotions_beat_shuffled_emotions_on_cold_items(name):
    def shuffle_emotions(tables):
        frame = FEATURES["emma-frequency"](tables)
        return frame.sample(frac=1, random_state=0).set_axis(frame.index)

    workbench = Workbench(
        TINY
        | {"users": 400, "artists": 200, "events": 20_000, "artists_per_user": 25, "groups": 5},
        recommender={"name": name} | FAST_OPTIONS | {"epochs": 15, "learning_rate": 0.01},
        features=["emma-frequency", shuffle_emotions],
        protocol={"split": "cold-items", "validation": 0.15},
    )
    assert workbench.compute_scores(0)["ndcg@10"] > 1.25 * workbench.compute_scores(1)["ndcg@10"]


@needs_data
def test_multvae_and_item_knn_clearly_beat_most_popular_on_hetrec():
    recommenders = [
        "most-popular",
        "item-knn",
        {"name": "multvae", "batch_size": 128, "epochs": 10},
    ]
    workbench = Workbench("hetrec-lastfm", recommender=recommenders, protocol=RANDOM_SPLIT)
    popular, *others = (workbench.compute_scores(index)["ndcg@10"] for index in range(3))
    assert min(others) > 1.5 * popular


def test_the_authors_negatives_need_play_counts():
    keys = {
        "recommender": {"name": "fm", "negatives": "played-once", "epochs": 2},
        "protocol": RANDOM_SPLIT,
    }
    assert Workbench(signal="playcounts", **keys).compute_scores()["coverage@10"] > 0
    with pytest.raises(InputError, match="playcounts"):
        Workbench(signal="binary", **keys).compute_scores()


def test_hyperparameters_are_checked_in_the_suite():
    with pytest.raises(InputError, match="BPR has no option 'layers'"):
        Workbench(
            recommender={"name": "recbole", "model": "BPR", "layers": 2}, protocol=RANDOM_SPLIT
        )
    with pytest.raises(InputError, match="reg_weight: Input should be greater than 0"):
        Workbench(recommender={"name": "recbole", "model": "EASE", "reg_weight": -1})
    with pytest.raises(InputError, match="stops early, which needs a validation set"):
        Workbench(recommender="multvae")


def test_ease_on_a_huge_catalogue_is_refused_with_its_size():
    dataset = {
        "name": "simulated",
        "artists": 10**7,
        "users": 500,
        "artists_per_user": 1000,
        "events": 10**6,
    }
    with pytest.raises(ExperimentError, match=r"needs at least [\d,.]+ GiB"):
        Workbench(dataset, recommender={"name": "recbole", "model": "EASE"}).compute_scores()


@pytest.mark.parametrize(
    ("name", "gpu_count", "expected"),
    [
        ("auto", 0, "cpu"),
        ("auto", 2, "cuda: GPU 0"),
        ("cpu", 2, "cpu"),
        ("cuda:1", 2, "cuda: GPU 1"),
    ],
)
def test_the_device_option_is_resolved(name, gpu_count, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu_count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: f"GPU {device.index}")
    assert describe_device({"device": name}) == expected


@pytest.mark.parametrize(("name", "message"), [("cuda:99", "is not available"), ("gpu", "device")])
def test_an_unknown_device_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        Workbench(
            recommender={"name": "fm", "device": name}, protocol=RANDOM_SPLIT
        ).compute_scores()


@pytest.mark.parametrize("name", ["FM", "DeepFM", "KD_DAGFM", "BPR", "NeuMF"])
def test_every_tensor_of_a_network_is_on_the_requested_device(name):
    from benchbox_builtin.recommenders.recbole.adapters import ConfigAdapter, DatasetAdapter
    from benchbox_builtin.recommenders.recbole.models import build_network

    dataset, device = DatasetAdapter(create_sample_pairs(5, 7), None, False), torch.device("meta")
    network = build_network(name, dataset, ConfigAdapter.load(name, device, {}))
    attributes = [value for module in network.modules() for value in vars(module).values()]
    tensors = [*network.parameters(), *filter(torch.is_tensor, attributes)]
    assert {tensor.device for tensor in tensors} == {device}


def test_the_resolved_device_is_recorded(run):
    results = run(recommender={"name": "fm", "device": "cpu", "epochs": 1}, protocol=RANDOM_SPLIT)
    assert not results.failures
    assert results.facts["cells"][0]["device"] == "cpu"
