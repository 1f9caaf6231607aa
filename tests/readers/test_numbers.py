import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchbox import InputError
from benchbox.readers.numbers import NumberParser
from tests.readers.reading import read_log


def parse_floats(values, **options):
    parser = NumberParser("line {}".format, **options)
    return parser.parse_floats(pl.Series(values), pl.Series(range(len(values)))).to_list()


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u202f")]),
    st.sampled_from(",;\t"),
)
def test_formatted_numbers_are_read_back(hundredths, marks, separator):
    table = str.maketrans({".": marks[0], ",": marks[1]})
    text = [f"{number / 100:,.2f}".translate(table) for number in hundredths]
    assert parse_floats(text, separator=separator) == [number / 100 for number in hundredths]


@pytest.mark.parametrize(
    ("values", "separator", "expected"),
    [
        (["1.812", "0,5"], ";", [1812, 0.5]),
        (["1.812", "0.5"], ";", [1.812, 0.5]),
        (["1.812", "4"], ",", [1.812, 4]),
        (["1,812", "0.5"], "\t", [1812, 0.5]),
        (["0,5", "0.5", "−1e2", "inf"], ";", [0.5, None, -100, None]),
    ],
)
def test_other_values_determine_the_decimal_mark(values, separator, expected):
    assert parse_floats(values, separator=separator) == expected


@pytest.mark.parametrize(("value", "separator"), [("1.812", ";"), ("1,812", ","), ("1,812", "\t")])
def test_an_ambiguous_number_is_refused(value, separator):
    with pytest.raises(InputError, match=f"line 1: '{value}' is .* with decimal_mark"):
        parse_floats(["4", value], separator=separator)


def test_a_weight_with_three_decimals_is_not_read_as_thousands():
    with pytest.raises(InputError, match=r"line 2: '2\.500' is 2\.5 with"):
        read_log("user,artist,weight\nu,a,2.500\n")
    assert read_log(None, decimal_mark=",")[0] == [("u", "a", 2500)]
    assert read_log(None, columns={"rating": "weight"})[0] == [("u", "a", 2.5)]
    with pytest.raises(InputError, match="is not a whole number"):
        read_log(None, decimal_mark=".")
