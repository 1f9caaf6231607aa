import pytest
from pydantic import ValidationError

from benchbox.schemas.protocol import Protocol


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test": 0.7, "validation": 0.3}, "test and validation leave no training set"),
        ({"test": 0.2, "folds": 5}, "folds × test and validation leave no training set"),
        ({"split": "random", "folds": 2, "validation": 0.5}, "leave no training set"),
        ({"split": "random", "folds": 4, "test": 0.2}, "each of 4 folds holds 1/4"),
        ({"cut": "2020-01-01", "folds": 2}, "cut cannot be used with folds"),
        ({"split": "leave-last-out", "folds": 2}, "folds has no meaning"),
        ({"split": "leave-last-out", "test": 0.1}, "test has no meaning"),
        ({"split": "leave-last-out", "core": 5}, "would leak"),
        ({"split": "predefined", "since": "2020-01-01"}, "since and until cannot be used"),
        ({"seed": [1, 2]}, "several seeds need a random split"),
        ({"split": "random", "seed": [1, 1]}, "seed lists a value twice"),
        ({"split": "random", "seed": []}, "at least 1 item"),
        ({"split": "random", "folds": 10**12}, "must be at most 100"),
        ({"validation_file": True}, "not a key of the protocol"),
        ({"fold": 1}, "not a key of the protocol"),
    ],
)
def test_conflicting_keys_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Protocol(**keys)


@pytest.mark.parametrize(
    "keys", [{"split": "random", "folds": 3, "seed": [1, 2]}, {"folds": 7}, {"split": "predefined"}]
)
def test_a_dumped_protocol_loads_unchanged(keys):
    protocol = Protocol(**keys)
    assert dict(Protocol.model_validate_json(protocol.model_dump_json())) == dict(protocol)


def test_folds_are_expanded_for_each_seed_and_a_single_split_is_unchanged():
    protocols = Protocol(split="random", folds=2, seed=[7, 3]).expand_folds()
    assert [(each.seed, each.fold) for each in protocols] == [(7, 0), (7, 1), (3, 0), (3, 1)]
    assert Protocol().expand_folds() == [Protocol()]
