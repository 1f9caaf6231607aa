from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from benchbox import Sequences, SequentialModel, Training, testing
from benchbox.ranking.contexts import bind_sequences
from benchbox_builtin.recommenders.sequential import RECOMMENDERS
from tests.builtin import sequential_reference as reference
from tests.workbench import Workbench, create_plays

ITEM_COUNT = 9000  # spans several words of both levels of a bitset
ITEMS = st.sampled_from([0, 1, 2, 63, 64, 4095, 4096, 8999])
#: Users, their sessions, and (item, seconds since the user's previous play).
STEPS = st.tuples(ITEMS, st.sampled_from([0, 200, 50_000, 400_000]))
LOGS = st.lists(
    st.lists(st.lists(STEPS, min_size=1, max_size=7), min_size=1, max_size=5),
    min_size=1,
    max_size=6,
)


def accumulate_times(log):
    def accumulate_user(sessions, time=0):
        return [[(item, time := time + step) for item, step in session] for session in sessions]

    return [accumulate_user(sessions) for sessions in log]


def create_sequences(users, item_count=ITEM_COUNT):
    rows = [(*play, not n) for user in users for session in user for n, play in enumerate(session)]
    items, times, is_session_start = map(np.array, zip(*rows, strict=True))
    return Sequences(
        starts=np.cumsum([0, *(sum(map(len, user)) for user in users)]),
        items=items.astype(np.int32),
        times=times,
        counts=np.ones(len(rows), np.int64),
        is_session_start=is_session_start,
        item_count=item_count,
    )


def compute_scores(name, users, queries=None, **options):
    """Return the scores by item after each user's last play."""
    weights = csr_array((len(users), ITEM_COUNT), dtype=np.float32)
    training = Training(weights=weights, _load_sequences=partial(create_sequences, users))
    contexts = create_sequences(queries or users)
    score = bind_sequences(RECOMMENDERS[name](training, **options), contexts)
    score(np.arange(len(contexts))[::-1])  # a call must leave no state behind
    rows = score(np.arange(len(contexts)))
    return [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in rows]


def assert_scores_equal(actual, expected):
    assert actual == [pytest.approx(dict(each), rel=1e-6, abs=0) for each in expected]


@given(LOGS, st.sampled_from([None, 0.5, 30]))
def test_personal_top_equals_the_plain_version(log, half_life):
    users = accumulate_times(log)
    expected = [reference.count_plays(user, half_life) for user in users]
    assert_scores_equal(compute_scores("personal-top", users, half_life=half_life), expected)


@given(LOGS)
def test_most_recent_orders_by_last_play_even_at_equal_times(log):
    users = accumulate_times(log)
    for user, scores in zip(users, compute_scores("most-recent", users), strict=True):
        expected = list(dict.fromkeys(item for item, _ in reversed(reference.flatten(user))))
        assert sorted(scores, key=scores.get, reverse=True) == expected
        assert len(set(scores.values())) == len(scores)


@given(
    LOGS,
    st.lists(st.sampled_from(["base-level", "spreading", "valuation"]), min_size=1, unique=True),
    st.sampled_from([0.5, 1.737]),
    st.sampled_from([None, 1, 7]),
)
def test_act_r_equals_the_plain_version(log, components, decay, window):
    users, options = accumulate_times(log), {"decay": decay, "window": window}
    expected = [reference.compute_activations(user, components, **options) for user in users]
    assert_scores_equal(compute_scores("act-r", users, components=components, **options), expected)


@given(LOGS)
def test_markov_equals_the_plain_version(log):
    users = accumulate_times(log)
    counts = reference.compute_rules(reference.flatten(users), 1)
    rows = [counts[user[-1][-1][0]] for user in users]
    expected = [{item: count / row.total() for item, count in row.items()} for row in rows]
    assert_scores_equal(compute_scores("markov", users), expected)


@given(LOGS, st.sampled_from([1, 3, 10]), st.sampled_from([1, 2, 20]))
def test_sequential_rules_equal_the_plain_version(log, max_distance, k):
    users = accumulate_times(log)
    rules = reference.compute_rules(reference.flatten(users), max_distance)
    rows = [rules[user[-1][-1][0]].items() for user in users]
    expected = [sorted(row, key=lambda rule: (-round(rule[1], 9), rule[0]))[:k] for row in rows]
    actual = compute_scores("sequential-rules", users, max_distance=max_distance, k=k)
    assert_scores_equal(actual, expected)


WEIGHTINGS = [{"weighting": name} for name in ("sknn", "v-sknn", "stan")]


@pytest.mark.parametrize("options", [*WEIGHTINGS, {"similarity": "jaccard"}], ids=str)
@given(log=LOGS, queries=LOGS, k=st.sampled_from([1, 3, 100]), size=st.sampled_from([1, 5, 1000]))
def test_session_knn_equals_the_plain_version(options, log, queries, k, size):
    users, queries = accumulate_times(log), accumulate_times(queries)
    options = options | {"k": k, "sample_size": size}
    plain = reference.SessionKnn(reference.flatten(users), **options)
    expected = [plain.score(user[-1]) for user in queries]
    assert_scores_equal(compute_scores("session-knn", users, queries, **options), expected)


@pytest.mark.parametrize("options", WEIGHTINGS, ids=str)
def test_session_knn_equals_the_plain_version_on_long_posting_lists(options):
    rng, options = np.random.default_rng(0), options | {"k": 20, "sample_size": 150}
    # Popular items shift over time, so the density of candidates is far from uniform.
    users = [
        [[((item + n // 500) % ITEM_COUNT, 97 * n) for item in rng.zipf(1.3, rng.integers(1, 9))]]
        for n in range(6000)
    ]
    plain = reference.SessionKnn(reference.flatten(users), **options)
    expected = [plain.score(user[-1]) for user in users[::40]]
    assert_scores_equal(compute_scores("session-knn", users, users[::40], **options), expected)


def test_session_knn_on_a_worked_example():
    users = [[[(1, 0), (2, 0), (3, 0)]], [[(0, 0), (4, 0)]]]
    query = [[[(0, 0), (1, 0)]]]
    sknn, v_sknn = (
        compute_scores("session-knn", users, query, **each)[0] for each in WEIGHTINGS[:2]
    )
    assert sknn == pytest.approx({0: 0.5, 4: 0.5} | dict.fromkeys([1, 2, 3], 6**-0.5))
    # Item 0 has weight 1/2 and recency rank 2; item 1 has 1 and 1. The query has 2 items.
    assert v_sknn == {0: 1 / 8, 4: 1 / 8, 1: 1 / 2, 2: 1 / 2, 3: 1 / 2}


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_the_contract_holds(name):
    testing.check("recommender", RECOMMENDERS[name])


def test_the_contract_check_refuses_scores_that_depend_on_other_contexts():
    def score_by_batch_popularity(contexts):
        counts = np.bincount(contexts.items, minlength=contexts.item_count)
        return np.tile(counts, (len(contexts), 1))

    with pytest.raises(AssertionError, match="must not depend on other rows"):
        testing.check("recommender", lambda training: SequentialModel(score_by_batch_popularity))


def test_in_the_top_k_task_the_context_is_the_training_history():
    rows = [
        ("a", "x", 1, 5),
        ("a", "y", 2, 1),
        ("a", "y", 3, 1),
        ("a", "z", 4, 1),
        ("b", "w", 5, 1),
    ]
    frame = create_plays(*rows, ("a", "z", 100, 50), columns=["user", "artist", "time", "count"])
    protocol = {"repeats": True, "split": "time-span"}
    frame["time"] += 10**9
    workbench = Workbench(frame, protocol=protocol, recommender=["personal-top", "most-recent"])
    assert workbench.get_recommendations(0) == {"a": ["x", "y", "z"], "b": ["w"]}
    assert workbench.get_recommendations(1) == {"a": ["z", "y", "x"], "b": ["w"]}
