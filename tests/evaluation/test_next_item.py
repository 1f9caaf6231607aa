import gc
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from benchbox import Factors, InputError, SequentialModel, SparseProduct
from benchbox.tasks.next_item import get_training_sequences
from benchbox.tasks.queries import get_queries
from tests.splitting.prepared import convert_to_datetime
from tests.workbench import TINY, Workbench

CUT, GAP = 1_000_000_010, 2
ORDERED = TINY | {"continuity": 0.7}
NEXT_ITEM = {"task": "next-item", "item": "track"}
#: (user, item, seconds after CUT - 10). Few distinct times, so that many plays tie.
LOGS = st.lists(
    st.tuples(
        st.sampled_from("abc"), st.sampled_from("uvwxyz"), st.sampled_from([0, 1, 4, 9, 10, 11, 15])
    ),
    min_size=8,
    max_size=40,
)
TARGETS = st.sampled_from(["last", "first", "random", "successive"])


def create_workbench(rows, **protocol):
    """Each row's count is its line number, which identifies the play in a context."""
    frame = pd.DataFrame(rows, columns=["user", "artist", "time", "session"][: len(rows[0])])
    frame = frame.assign(time=frame["time"] + CUT - 10, count=range(1, len(rows) + 1))
    defaults = {"task": "next-item", "cut": convert_to_datetime(CUT), "session_gap": GAP}
    workbench = Workbench(frame, protocol=defaults | protocol)
    return workbench, get_queries(workbench.source, workbench.split, "test")


def try_create_workbench(rows, **protocol):
    try:
        return create_workbench(rows, **protocol)
    except InputError as error:
        if "is empty" in str(error) or "has no ground truth" in str(error):
            reject()
        raise


def record_batches(queries, **limits):
    batches = []

    def score(contexts):
        batches.append(contexts)
        return np.zeros((len(contexts), contexts.item_count))

    queries.rank_items(SequentialModel(score, **limits), 3)
    return batches


def split_rows(sequences, name="counts"):
    return [part.tolist() for part in np.split(getattr(sequences, name), sequences.starts[1:-1])]


def list_successive_queries(rows, repeats=True):
    """Return each user's (target's item, context's line numbers), by time and then by line."""
    catalogue = {item for _, item, time in rows if time < 10}
    ordered = sorted((user, time, line, item) for line, (user, item, time) in enumerate(rows, 1))
    queries = {}
    for index, (user, time, _, item) in enumerate(ordered):
        earlier = [play for play in ordered[:index] if play[0] == user]
        is_new = all(play[3] != item for play in earlier)
        if time >= 10 and earlier and earlier[0][1] < 10 and (repeats or is_new):
            lines = [play[2] for play in earlier if play[3] in catalogue]
            queries.setdefault(user, []).append((item, lines))
    return queries


def find_reachable_arrays(root):
    """Follow attributes, containers and views' bases, but not classes, functions or modules."""
    pending, visited = [root], set()
    while pending:
        value = pending.pop()
        if id(value) not in visited and not isinstance(value, type | FunctionType | ModuleType):
            visited.add(id(value))
            pending += [value.base] if isinstance(value, np.ndarray) else gc.get_referents(value)
            if isinstance(value, np.ndarray):
                yield value


@given(LOGS, TARGETS, st.booleans())
def test_a_context_is_exactly_the_plays_before_its_target(rows, target, repeats):
    workbench, queries = try_create_workbench(rows, target=target, repeats=repeats)
    user_ids, item_ids = (workbench.split.read_ids(axis).to_list() for axis in ("users", "items"))
    contexts = {}
    for batch in record_batches(queries):
        assert len(set(batch.users)) == len(batch)
        assert all(array.size <= len(batch.items) + 1 for array in find_reachable_arrays(batch))
        for user, lines in zip(batch.users, split_rows(batch), strict=True):
            contexts.setdefault(user_ids[user], []).append(lines)
        assert [item_ids[item] for item in batch.items] == [rows[n - 1][1] for n in batch.counts]

    expected = list_successive_queries(rows, repeats)
    assert contexts.keys() == expected.keys()
    for user, candidates in expected.items():
        items = queries.ground_truth[1][queries.users == user_ids.index(user)]
        actual = list(zip([item_ids[item] for item in items], contexts[user], strict=True))
        if target == "random":
            assert len(actual) == 1
            assert actual[0] in candidates
        else:
            assert actual == {"last": candidates[-1:], "first": candidates[:1]}.get(
                target, candidates
            )
    assert workbench.split.entry.metadata.query_counts == {"test": len(queries.users)}


@settings(max_examples=20)
@given(LOGS, st.sampled_from(["time-quantile", "leave-last-out", "random", "user-random"]))
def test_training_sequences_hold_the_training_plays_and_no_others(rows, split):
    keys = {"task": "top-k", "split": split, "repeats": True}
    workbench, _ = try_create_workbench(
        rows, **keys, **{"cut": None} if split != "time-quantile" else {}
    )
    sequences = get_training_sequences(workbench.source, workbench.split)
    pairs = set(workbench.get_pairs("train"))
    for user, lines in zip(workbench.split.read_ids("users"), split_rows(sequences), strict=True):
        own = sorted((t, n) for n, (u, i, t) in enumerate(rows, 1) if u == user and (u, i) in pairs)
        times = {time for other, _, time in rows if other == user}
        last_time = max(times) if len(times) > 1 else 99
        end = {"time-quantile": 10, "leave-last-out": last_time}.get(split, 99)
        assert lines == [line for time, line in own if time < end]
    assert all(array.size <= len(sequences.items) + 1 for array in find_reachable_arrays(sequences))


def test_training_sequences_of_a_predefined_split_omit_earlier_test_plays(tmp_path):
    for name, times in ("train", (30, 20)), ("test", (10,)):
        lines = "".join(f"a,x,{CUT + time}\n" for time in times)
        (tmp_path / f"{name}.csv").write_text(f"user,artist,time\n{lines}")
    dataset = {"name": "events", "train": "train.csv", "test": "test.csv"}
    workbench = Workbench(dataset, protocol={"repeats": True})
    sequences = get_training_sequences(workbench.source, workbench.split)
    assert (sequences.times - CUT).tolist() == [20, 30]


def test_validation_contexts_end_before_the_test_set_and_test_contexts_include_validation():
    protocol = NEXT_ITEM | {"target": "successive", "validation": 0.1, "refit": False}
    workbench = Workbench(TINY | {"users": 20, "events": 800}, protocol=protocol)
    split = workbench.split
    validation, test = (
        record_batches(get_queries(workbench.source, split, name))
        for name in ("validation", "test")
    )
    training_end = get_training_sequences(workbench.source, split).times.max()
    assert training_end < max(batch.times.max() for batch in validation) < split.entry.metadata.cut
    assert training_end < test[0].times.max() < split.entry.metadata.cut
    for name, count in split.entry.metadata.query_counts.items():
        assert count == split.entry.metadata.partitions[name].row_count


@pytest.mark.parametrize(
    ("sessions", "limits", "lines", "flags"),
    [
        (None, {}, [1, 2, 3, 4], [True, False, True, False]),
        ("pqqqq", {}, [1, 2, 3, 4], [True, True, False, False]),
        (None, {"session_only": True}, [3, 4], [True, False]),
        ("ppppq", {"session_only": True}, [1, 2, 3, 4], [True, False, False, False]),
        (None, {"max_length": 3}, [2, 3, 4], [True, True, False]),
    ],
)
def test_sessions_come_from_the_column_or_from_gaps(sessions, limits, lines, flags):
    rows = [("a", "x", time) for time in (0, GAP, 2 * GAP + 1, 2 * GAP + 1, 12)]
    rows = [(*row, id) for row, id in zip(rows, sessions, strict=True)] if sessions else rows
    (batch,) = record_batches(create_workbench(rows)[1], **limits)
    assert (batch.counts.tolist(), batch.is_session_start.tolist()) == (lines, flags)


def test_a_dropped_item_does_not_split_its_session():
    rows = [("a", "x", 0), ("a", "rare", GAP), ("a", "x", 2 * GAP), ("b", "x", 0), ("a", "x", 12)]
    workbench, queries = create_workbench(rows, min_users_per_item=2)
    assert record_batches(queries)[0].is_session_start.tolist() == [True, False]
    sequences = get_training_sequences(workbench.source, workbench.split)
    assert sequences.session_starts.tolist() == [0, 2, 3]


@settings(max_examples=20)
@given(LOGS, st.booleans(), st.sampled_from(["factors", "product", "function", "sequential"]))
def test_each_kind_of_model_is_masked_by_the_context(rows, mask_seen, kind):
    workbench, queries = try_create_workbench(rows, target="successive", mask_seen=mask_seen)
    shape = workbench.split.shape
    scores = np.random.default_rng(0).random(shape, np.float32) + 1
    model = {
        "factors": Factors(scores, np.eye(shape[1])),
        "product": SparseProduct(csr_array(scores), np.eye(shape[1])),
        "function": scores.__getitem__,
        "sequential": SequentialModel(lambda contexts: scores[contexts.users]),
    }[kind]
    item_ids, all_rows = workbench.split.read_ids("items").to_list(), np.arange(len(queries.users))
    lists = queries.rank_items(model, 6).items
    is_repeat, histories = queries.find_repeats(all_rows, lists), queries.get_history(all_rows)
    expected = [query for each in list_successive_queries(rows).values() for query in each]
    for row, (_, lines) in enumerate(expected):
        played = {item_ids.index(rows[line - 1][1]) for line in lines}
        ranked = [
            i for i in np.argsort(-scores[queries.users[row]]) if not (mask_seen and i in played)
        ]
        assert lists[row].tolist() == (ranked + [-1] * 6)[:6]
        assert is_repeat[row].tolist() == [item in played for item in lists[row]]
        assert set(histories[[row]].indices) == played
    assert (queries.rank_items(model, 6, all_rows[::2]).items == lists[::2]).all()


def test_a_repeat_of_an_item_outside_the_catalogue_is_a_repeat():
    rows = [("a", "x", 0), ("a", "new", 10), ("a", "new", 11), ("a", "x", 12)]
    queries = create_workbench(rows, target="successive")[1]
    assert queries.count_repeats(np.arange(3)).tolist() == [0, 1, 1]


def test_the_digest_differs_when_the_queries_differ():
    rows = [("a", "x", 0), ("a", "y", 1), ("a", "x", 11), ("a", "y", 11)]
    variants = [{}, {"target": "first"}, {"target": "successive"}, {"session_gap": 0}]
    variants += [{"task": "top-k", "repeats": True}]
    splits = [create_workbench(rows, **keys)[0].split for keys in variants]
    assert len({split.entry.metadata.digest for split in splits}) == len(splits)
    same = create_workbench(rows, session_gap=GAP + 1)[0].split
    assert same.entry.metadata.digest == splits[0].entry.metadata.digest


def test_random_targets_follow_the_protocol_seed():
    def get_targets(seed):
        workbench = Workbench(protocol=NEXT_ITEM | {"target": "random", "seed": seed})
        return get_queries(workbench.source, workbench.split, "test").ground_truth[1].tolist()

    assert get_targets(1) == get_targets(1) != get_targets(2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"protocol": {"task": "next-item", "split": "random"}}, 'needs split = "time-quantile"'),
        ({"protocol": {"task": "next-item", "split": "leave-last-out"}}, "needs split ="),
        ({"protocol": {"target": "first"}}, 'target needs task = "next-item"'),
        ({"recommender": "markov"}, 'needs protocol.task = "next-item"'),
        ({"recommender": "personal-top"}, "needs protocol.repeats = true"),
        ({"metrics": "repeat-recall@10"}, "needs protocol.repeats = true"),
        (
            {"recommender": "act-r", "protocol": NEXT_ITEM | {"mask_seen": True}},
            "mask_seen = false",
        ),
        ({"recommender": "act-r", "protocol": {"repeats": True, "split": "random"}}, "whole pairs"),
    ],
)
def test_a_combination_without_meaning_is_refused_before_data_is_read(keys, message):
    with pytest.raises(InputError, match=message):
        Workbench({"name": "events", "path": "absent.csv"}, **keys)


def test_appended_plays_form_a_last_session():
    workbench, _ = create_workbench([("a", "x", 0), ("b", "y", 0), ("c", "x", 0), ("a", "x", 10)])
    sequences = get_training_sequences(workbench.source, workbench.split)
    longer = sequences.append_plays(np.array([2, 0, 2]), np.array([1, 1, 0]), CUT, [7, 8, 9])
    assert split_rows(longer) == [[1, 8], [2], [3, 7, 9]]
    assert split_rows(longer, "items") == [[0, 1], [1], [0, 1, 0]]
    assert longer.session_starts.tolist() == [0, 1, 2, 3, 4, 6]
    assert split_rows(sequences) == [[1], [2], [3]]


@pytest.mark.parametrize("fold", [0, 1])
def test_a_folds_queries_are_its_test_plays(fold):
    protocol = NEXT_ITEM | {"target": "successive", "folds": 2, "min_users_per_item": 2}
    summary = Workbench(protocol=protocol, fold=fold).split.entry.metadata
    assert summary.query_counts == {"test": summary.partitions["test"].row_count}
