import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import chisquare

from benchbox import Training
from benchbox_builtin.recommenders.bpr import fit_bpr, solver


def make_clusters():
    """Return 60 users × 40 items in two clusters, of which each user has half the items."""
    is_in_cluster = np.kron(np.eye(2), np.ones((30, 20))) > 0
    is_seen = is_in_cluster & (np.random.default_rng(0).random((60, 40)) < 0.5)
    return csr_array(is_seen, dtype=np.float32), is_in_cluster & ~is_seen, ~is_in_cluster


@pytest.fixture(params=[1, 4])
def group_count(request, monkeypatch):
    for name, value in {
        "MAX_GROUPS": request.param,
        "MIN_BLOCK_PAIRS": 1,
        "MIN_GROUP_ITEMS": 1,
    }.items():
        monkeypatch.setattr(solver, name, value)
    return request.param


def test_bpr_equals_plain_gradient_steps_on_the_same_triples(group_count):
    weights, rng = make_clusters()[0], np.random.default_rng(5)
    users, items = (solver.initialize_factors(n, 10, rng)[:, :10].astype(float) for n in (60, 40))
    sampler = solver.TripleSampler(weights, rng)
    for _ in range(8):
        blocks = sampler.sample_epoch(threads=1)
        for shift, group in np.ndindex(group_count, group_count):
            for user, positive, negative in blocks[group][(group + shift) % group_count]:
                x, difference = users[user].copy(), items[positive] - items[negative]
                error = 1 / (1 + np.exp(x @ difference))
                users[user] += 0.2 * (error * difference - 0.03 * x)
                items[positive] += 0.2 * (error * x - 0.03 * items[positive])
                items[negative] += 0.2 * (-error * x - 0.03 * items[negative])
    training = Training(weights=weights, seed=5, threads=2)
    model = fit_bpr(training, factors=10, learning_rate=0.2, regularization=0.03, epochs=8)
    assert model.users == pytest.approx(users, abs=1e-4)
    assert model.items == pytest.approx(items, abs=1e-4)


def test_triples_are_uniform_over_positives_and_unseen_negatives(group_count):
    weights = make_clusters()[0]
    sampler = solver.TripleSampler(weights, np.random.default_rng(0))
    assert sampler.group_count == group_count
    triples = np.vstack([b for _ in range(200) for row in sampler.sample_epoch(1) for b in row])
    is_seen = weights.toarray() > 0
    assert is_seen[triples[:, 0], triples[:, 1]].all()
    assert not is_seen[triples[:, 0], triples[:, 2]].any()
    own = triples[triples[:, 0] == 7]
    assert chisquare(np.bincount(own[:, 1], minlength=40)[is_seen[7]]).pvalue > 0.01
    assert chisquare(np.bincount(own[:, 2], minlength=40)[~is_seen[7]]).pvalue > 0.01
    assert 0.4 < (np.diff(triples[:, 0].astype(int)) > 0).mean() < 0.6


def test_concurrent_blocks_share_no_user_and_no_item(group_count):
    blocks = solver.TripleSampler(make_clusters()[0], np.random.default_rng(0)).sample_epoch(1)
    users = [np.unique(np.vstack(row)[:, 0]) for row in blocks]
    items = [np.unique(np.vstack(column)[:, 1:]) for column in zip(*blocks, strict=True)]
    for groups in users, items:
        assert sum(map(len, groups)) == len(np.unique(np.concatenate(groups)))


def test_bpr_ranks_unseen_items_of_a_users_cluster_first(group_count):
    weights, is_relevant, is_irrelevant = make_clusters()
    model = fit_bpr(Training(weights=weights), factors=2)
    scores = model.users @ model.items.T
    assert (scores[is_relevant] > 0).mean() > 0.95
    assert (scores[is_irrelevant] < 0).mean() > 0.95


def test_divergence_names_the_learning_rate():
    with pytest.raises(FloatingPointError, match="Lower learning_rate = 1000"):
        fit_bpr(Training(weights=make_clusters()[0]), learning_rate=1000)
