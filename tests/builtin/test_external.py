from types import SimpleNamespace

import numpy as np
import pytest

from benchbox import InputError
from benchbox_builtin.recommenders.external import load_recommendations
from tests.readers.reading import write_file

ITEMS = ["a", "b", "Björk"]
TRAINING = SimpleNamespace(user_ids=["u", "v"], item_ids=ITEMS, weights=np.zeros((2, 3)))


@pytest.fixture(autouse=True)
def warnings(monkeypatch):
    messages = []
    monkeypatch.setattr("benchbox_builtin.recommenders.external.warn", messages.append)
    return messages


def rank_items(content, name="lists.csv", **options):
    model = load_recommendations(TRAINING, path=write_file(name, content), **options)
    scores = model(np.array([0]))
    assert len(set(scores.data)) == len(scores.data)
    return [ITEMS[index] for index in scores.indices[np.argsort(-scores.data)]]


@pytest.mark.parametrize(
    "content",
    [
        "user,item,score\nu,a,0.1\nu,b,0.9\n",
        "userID,itemID,prediction\nu,a,-2\nu,b,0\n",
        "user;item;rank\nu;a;2\nu;b;1\n",
        "user,item,rank,score\nu,a,2,0.5\nu,b,1,0.5\n",
        "user,item,rank,score\nu,a,1,0.5\nu,b,1,0.6\n",
        "user,item,model\nu,b,als\nu,a,als\n",
        "user,item,score\n u , a ,1\nu,b ,2\n",
    ],
)
def test_every_ordering_column_is_honoured(content):
    assert rank_items(content) == ["b", "a"]


def test_a_trec_runs_ranks_break_the_ties_of_its_scores():
    run = "\ufeffu Q0 a 2 1 x\nu Q0 b 1 1 x\n\nu  Q0\tBj%C3%B6rk 3 2 x\n"
    assert rank_items(run, "x.run") == ["Björk", "b", "a"]


def test_an_unknown_numeric_column_is_refused_until_it_is_mapped():
    content = "user,item,distance\nu,a,0.9\nu,b,0.1\n"
    with pytest.raises(InputError, match='if lower, rank = "distance"'):
        rank_items(content)
    assert rank_items(content, columns={"rank": "distance"}) == ["b", "a"]
    assert rank_items(content, columns={"score": ""}) == ["a", "b"]


def test_a_rank_that_contradicts_the_score_is_refused():
    content = "user,item,rank,score\nu,a,2,0.9\nu,b,1,0.1\n"
    with pytest.raises(InputError, match="line 2: the score exceeds that of a better rank"):
        rank_items(content)
    assert rank_items(content, columns={"score": ""}) == ["b", "a"]


def test_a_headerless_table_by_index_and_decomposed_unicode():
    columns = {"user": 0, "item": 1, "score": 2}
    assert rank_items("u\ta\t1\nu\tBjo\u0308rk\t2\n", columns=columns) == ["Björk", "a"]


def test_absent_users_and_skipped_rows_are_counted(warnings):
    assert rank_items("user,item\nu,a\nu,z\n", unknown="skip") == ["a"]
    assert "1 rows with an unknown item" in warnings[0]
    assert "no recommendations for 1 of 2 users" in warnings[1]
