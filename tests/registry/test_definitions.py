import pytest

from benchbox.registry.definitions import hash_definition

SOURCE = """
import math
SCALE = 2
OFFSET = 3
TABLE = {}
TABLE["key"] = 4

def scale_value(value):
    return SCALE * math.sqrt(value)  # comment

def first(history):
    return scale_value(history)

def second(history):
    return history + OFFSET
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("# comment", "", set()),
        ("SCALE = 2", "SCALE = 5", {"first", "<lambda>"}),
        ("import math", "import cmath as math", {"first", "<lambda>"}),
        ("math.sqrt", "math.log", {"first", "<lambda>"}),
        ("history + OFFSET", "history - OFFSET", {"second", "<lambda>"}),
        ('["key"] = 4', '["key"] = 5', {"first", "second", "<lambda>"}),
    ],
)
def test_an_edit_changes_only_the_definitions_that_can_depend_on_it(old, new, expected):
    edited, names = SOURCE.replace(old, new), ["first", "second", "<lambda>"]
    assert {
        n for n in names if hash_definition(SOURCE, n) != hash_definition(edited, n)
    } == expected
