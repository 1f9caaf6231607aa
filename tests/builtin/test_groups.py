from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import rankdata

from benchbox import GroupData, InputError
from benchbox.runtime.notices import collect_notices
from benchbox.suite.loading import load_suite
from benchbox.tasks.groupings import validate_grouping
from benchbox_builtin.groups import GROUPS
from benchbox_builtin.groups.binning import bin_by_popularity, bin_by_quantile
from tests.workbench import SMALL

COUNTS = st.lists(st.integers(0, 12), min_size=1, max_size=25)
#: Item 0 has 5 listeners, item 1 has 3, and the others have 1.
PROFILES = [[0], [0, 1], [0, 1, 2], [0, 3, 4, 5], [0, 1, 6, 7, 8], [9]]


def assign_groups(name, **options):
    played = np.array([[item in profile for item in range(10)] for profile in PROFILES])
    data = GroupData(training=csr_array(played), user_ids="abcdef", item_ids="0123456789")
    grouping = validate_grouping(GROUPS[name](data, **options), played.shape)
    return [grouping.names[code] for code in grouping.codes]


def write_table(text):
    Path("table.csv").write_text(text)
    return Path("table.csv")


def test_activity_gives_terciles_of_the_profile_size():
    assert assign_groups("activity") == ["low", "medium", "medium", "high", "high", "low"]


def test_mainstreaminess_gives_terciles_of_the_share_of_popular_items():
    # The shares of items 0 and 1 are 1, 1, 2/3, 1/4, 2/5 and 0.
    assert assign_groups("mainstreaminess") == ["high", "high", "medium", "low", "medium", "low"]


def test_popularity_divides_the_pairs_and_not_the_items():
    assert assign_groups("popularity") == ["head", "mid", *["tail"] * 8]
    assert assign_groups("popularity", head=0.4) == ["head", "head", *["tail"] * 8]


@given(COUNTS)
def test_a_quantile_bin_follows_from_the_mean_rank(values):
    expected = np.floor(3 * (rankdata(values) - 0.5) / len(values))
    assert bin_by_quantile(np.array(values), 3).tolist() == expected.tolist()


@given(COUNTS)
def test_popularity_bins_equal_the_plain_version(counts):
    def find_bin(count):
        if count and 5 * sum(other for other in counts if other > count) < sum(counts):
            return 0
        return 2 if 5 * sum(other for other in counts if other < count) < max(1, sum(counts)) else 1

    assert bin_by_popularity(np.array(counts)).tolist() == list(map(find_bin, counts))


def test_ids_without_a_value_are_unknown_and_counted():
    path = write_table("user,country\nb,NA\na,DE\nc,\nz,FR\nd,unknown\n")
    with collect_notices() as notices:
        groups = assign_groups("user-attribute", path=path, column="country")
    assert groups == ["DE", "NA", *["unknown"] * 4]
    [notice] = notices
    assert "3 of 6 users have no value (2 have no row); 1 of its 5 ids" in notice


def test_bins_include_their_lower_edge():
    path = write_table("age,key\n17.5,a\n18,b\n30,c\nNA,d\n")
    groups = assign_groups(
        "user-attribute", path=path, column="age", id_column="key", bins=[18, 30]
    )
    assert groups[:4] == ["under 18", "18 to under 30", "30 or more", "unknown"]


def test_row_numbers_can_be_the_ids_of_a_file_with_no_header():
    path = write_table("x,US\ny,SE\n")
    groups = assign_groups("item-attribute", path=path, column=1, row_ids=True)
    assert groups[:3] == ["US", "SE", "unknown"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,age\nx,1\n", {}, "none of its ids is among the users, whose ids look like 'a'"),
        ("user,age\na,1\na,2\n", {}, "line 3: 'a' has a row already"),
        ("user,age\na,1\nb,2\nc,old\n", {"bins": [2]}, "line 4: age 'old' is not a number"),
        ("user,sex\na,f\n", {}, "age"),
    ],
)
def test_an_invalid_table_is_refused(text, options, message):
    with pytest.raises(InputError, match=message):
        assign_groups("user-attribute", path=write_table(text), column="age", **options)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "popularity", "head": 0.6, "tail": 0.5}, "at most 1"),
        ({"bins": [30, 18]}, "ascending order"),
        ({"row_ids": True, "id_column": 0}, "Remove id_column"),
    ],
)
def test_contradictory_options_are_refused(entry, message):
    attribute = {"name": "user-attribute", "path": write_table("user,age\n"), "column": "age"}
    with pytest.raises(InputError, match=message):
        load_suite(SMALL | {"groups": entry if "name" in entry else attribute | entry})
