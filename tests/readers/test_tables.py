import pandas as pd
import pytest

from benchbox import InputError, LogFile, SideTables
from benchbox_builtin.features.from_csv import read_features
from tests.readers.reading import write_file

EXPECTED = {"a": [1, 5], "Song": [1812, 0.5], "007": [3, 7]}


def load_features(content, name="features.csv", **options):
    frame = read_features(SideTables({}, "artist"), path=write_file(name, content), **options)
    return {item: values.tolist() for item, values in frame.iterrows()}


@pytest.mark.parametrize(
    "content",
    [
        "item,x,y\na,1,5\nSong,1812,0.5\n007,3,7\n",
        ",x,y\na,1,5\nSong,1812,0.5\n007,3,7\n",
        ",0,1\na,1,5\nSong,1812,0.5\n007,3,7\n",
        "a,1,5\nSong,1812,0.5\n007,3,7\n",
        "Song,1812,0.5\na,1,5\n007,3,7\n",
        "Features,,\n\nname,x,y\n a ,1,5\nSong,1812,0.5\n007,3,7",
        ",item_id,x,y\n0,a,1,5\n1,Song,1812,0.5\n2,007,3,7\n",
        "x,y,item\n1,5,a\n1812,0.5,Song\n3,7,007\n",
        "item;x;y\na;1;5\nSong;1.812;0,5\n007;3;7\n",
    ],
)
def test_every_row_of_a_features_file_is_read(content):
    assert load_features(content) == EXPECTED


def test_features_in_parquet_are_keyed_by_the_pandas_index():
    frame = pd.DataFrame.from_dict(EXPECTED, "index", columns=["x", "y"])
    assert load_features(frame.to_parquet(), "features.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,x,genre\na,1,pop\nb,2,rock\n", "line 2: genre 'pop' .* The column holds text"),
        ("item,x\na,1\nb,one\nc,3\n", "line 3: x 'one' is not a number. Fix the row"),
        ("item,x,y\na,1,2\nb,,2\n", "line 3: x is empty"),
        ("item,x\na,1\na,2\n", "line 3: 'a' has a row already"),
        ("item,x\n", "no rows"),
        ("item,x,x\na,1,2\n", "uniquely named"),
    ],
)
def test_an_invalid_features_file_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        load_features(content)


def test_features_can_be_selected_by_name():
    content = "genre,mbid,x\npop,a,1\n"
    assert load_features(content, columns=["x"], id_column="mbid") == {"a": [1]}


def test_attributes_by_name_and_by_index():
    named = write_file("users.tsv", "#id\tgender\tage\nu1\t\t\nu2\tf\t31\nu3\tm\t\n")
    assert LogFile.read_keyed_table(named, ["gender"]).rows() == [
        ("u1", None),
        ("u2", "f"),
        ("u3", "m"),
    ]
    assert LogFile.read_keyed_table(named, ["age"], numeric=True)["age"].to_list() == [
        None,
        31,
        None,
    ]
    headerless = write_file("users.tsv", "RU\t27\nIT\t33\n")
    assert LogFile.read_keyed_table(headerless, [0], id_column=None).rows() == [
        ("0", "RU"),
        ("1", "IT"),
    ]
