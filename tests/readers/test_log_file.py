import csv
import io
import zipfile
from compression import bz2, gzip, lzma, zstd
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchbox import InputError
from benchbox.readers import fields, scanning
from benchbox.readers.header import Layout
from benchbox.readers.numerals import parse_integer_fields
from benchbox.readers.string_views import parse_text_fields
from tests.readers.reading import read_log

CLEAN = 'user,artist,track,time\nu1,"Crosby, Stills",Intro,1400000040\n007,Björk,NA,1401000000\n'
ROWS = [("u1", "Crosby, Stills", "Intro", 1400000040), ("007", "Björk", "NA", 1401000000)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n") + ",,,\n  \n",
        "Plays by user, 2014\n\n" + CLEAN,
        CLEAN.replace("user,artist,track,time", " User ID , ARTIST,Track Name,TimeStamp"),
        CLEAN.replace(",", ";").replace("; ", ", "),
        CLEAN.replace(",", "\t").replace("\t ", ", ").replace('"', ""),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        CLEAN.replace(",", "::").replace(":: ", ", "),
        CLEAN.replace("user,artist,track,time", "user_id:token,artist:token,track,time:float"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace("time\n", "time,note\n").replace("0\n", '0,"two\nlines"\n'),
    ],
)
def test_a_file_as_people_save_it_equals_a_clean_one(content):
    assert read_log(content) == (ROWS, {})


@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_compressed_files_are_read_and_truncated_ones_named(suffix, module):
    compressed = module.compress(CLEAN.encode())
    assert read_log(compressed, f"plays.csv.{suffix}")[0] == ROWS
    with pytest.raises(InputError, match="truncated"):
        read_log(compressed[:-12], f"plays.csv.{suffix}")


def test_zip_parquet_and_other_encodings():
    with zipfile.ZipFile("plays.zip", "w") as archive:
        archive.writestr("export/plays.csv", CLEAN)
    assert read_log(None, "plays.zip")[0] == ROWS
    frame = pd.DataFrame(ROWS, columns=["user", "artist", "track", "time"])
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    assert read_log(frame.to_parquet(), "plays.parquet")[0] == ROWS
    for encoding in "utf-16", "cp1252":
        assert read_log(CLEAN.encode(encoding), encoding=encoding)[0] == ROWS
        with pytest.raises(InputError, match="encoding"):
            read_log(CLEAN.encode(encoding))


def test_quotation_marks_in_a_tsv_and_null_literals_are_ordinary_text():
    names = ['"Heroes', "Low", 'Mix 12"', "Lodger", "007", "7", "NA", "None", "null"]
    content = "user\tartist\n" + "".join(f"u\t{name}\n" for name in names)
    assert read_log(content, "plays.tsv")[0] == [("u", name) for name in names]


@given(
    st.lists(
        st.tuples(*[st.text("ab,;\"' é#\\", min_size=1).map(str.strip).filter(bool)] * 2),
        min_size=1,
    ),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("user", "artist"), *rows])
    assert read_log(text.getvalue())[0] == rows


FIELD_TEXT = st.sampled_from(
    [
        *(
            "",
            "a",
            " ",
            " a\t",
            "abcde",
            "a" * 12,
            "b" * 13,
            "c" * 70,
            "e\u0301\u00a0",
            "\u2003",
            "a\r",
        ),
        *(
            '"a"',
            '""',
            '"a,a"',
            '" a""a "',
            '""""',
            'a"',
            'a""a',
            '\t"a""a"',
            ' "a"',
            '"a" ',
            '"a"a',
            '"',
            '"a\nb"',
        ),
    ]
)


@pytest.mark.parametrize("layout", [Layout("abc", ",", True), Layout("abc", ",", unquote=True)])
def test_the_compiled_parser_and_the_csv_module_agree(layout):
    accepted, rejected, selected = [], [], {"c": 2, "a": 0}
    row = st.lists(FIELD_TEXT, min_size=3, max_size=3).map(",".join) | FIELD_TEXT

    @settings(max_examples=300)
    @given(
        st.lists(row, min_size=1, max_size=2),
        st.sampled_from(["\n", "\r\n"]),
        st.booleans(),
    )
    def compare_parsers(lines, end, trim):
        block = "".join(line + end for line in ["x,y,z", *lines]).encode()
        if parse_text_fields(block, layout, selected, trim) is None:
            return rejected.append(block)
        expected, line_count = fields._parse_with_csv(block, layout, selected, trim)
        actual = fields._parse_large_block(block, layout, selected, trim)
        assert expected["error"].is_null().all()
        assert (actual[0].rows(), actual[1]) == (expected.drop("error").rows(), line_count)
        assert actual[0]["c"].eq_missing(expected["c"]).all()  # this compares the views' padding
        return accepted.append(block)

    compare_parsers()
    assert sum(b'""' in block for block in accepted) > 10
    assert len(rejected) > 10


INTEGERS = st.integers(0, 2**32 - 1) | st.sampled_from([0, 99_999_999, 10**8, 2**32 - 1])
FIELDS = INTEGERS.map(str) | st.sampled_from(
    [
        "007",
        "00",
        "+7",
        "-7",
        " 7",
        "7.0",
        "",
        "x",
        '"7"',
        "é" * 40,
        "7\r",
        "7,7",
        str(2**32),
        "9" * 70,
    ]
)


@settings(max_examples=150)
@given(
    rows=st.lists(st.lists(INTEGERS.map(str), min_size=3, max_size=3), min_size=3, max_size=9),
    irregular=st.none() | st.tuples(st.integers(0, 2), st.integers(0, 2), FIELDS),
    selected=st.sampled_from([{"a": 0, "b": 2}, {"a": 1, "b": 0}, {"a": 2, "b": 2}]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_integers_are_read_only_where_they_format_as_the_same_text(rows, irregular, selected, end):
    if irregular:
        rows[irregular[0]][irregular[1]] = irregular[2]
    block = "".join(",".join(row) + end for row in rows).encode()
    layout = Layout(["a", "b", "c"], ",", True)
    fast = parse_integer_fields(block, layout, selected)
    assert irregular or fast is not None
    if fast is not None:
        expected = fields._parse_with_csv(block, layout, selected, False)[0]
        assert fast.cast(pl.String).rows() == expected.select("a", "b").rows()


def test_a_bad_row_among_integers_is_named_by_its_line(monkeypatch):
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 4000)
    valid = "1,2,1400000000\n" * 5000
    with pytest.raises(InputError, match="line 5,002: expected 3 fields, found 2"):
        read_log(f"user,artist,time\n{valid}1,2\n{valid}")
    with pytest.raises(InputError, match="line 2: time 20140403 may be a date"):
        read_log("user,artist,time\n1,2,20140403\n")


@pytest.mark.parametrize(
    "time_format",
    [
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000", "%Y-%m-%d %H:%M"),
        *("%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *(
            "%d %b %Y, %H:%M",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y-%m-%dT%H:%M:%S%:z",
            "%Y-%m-%d %H:%M:%S%z",
        ),
    ],
)
def test_times_in_any_common_format(time_format):
    zone = timezone(timedelta(hours=2)) if time_format.endswith("z") else UTC
    seconds = [1400000040, 1401000000, 1399000020]
    content = "".join(f'u,a,"{datetime.fromtimestamp(s, zone):{time_format}}"\n' for s in seconds)
    assert [row[2] for row in read_log("user,artist,time\n" + content)[0]] == seconds


def test_milliseconds_and_a_date_next_to_a_clock_time():
    assert (
        read_log("user,artist,ts\nu,a,1400000040500\nu,a,1400000040.5\n")[0]
        == [("u", "a", 1400000040)] * 2
    )
    assert read_log("user,artist,date,time\nu,a,2014-05-13,16:54:00\n")[0] == [
        ("u", "a", 1400000040)
    ]


@pytest.mark.parametrize(
    ("time", "time_format"), [("03/04/2014", "%d/%m/%Y"), ("20140403", "%Y%m%d")]
)
def test_an_ambiguous_time_names_the_option_that_resolves_it(time, time_format):
    with pytest.raises(InputError, match=r"line 2: time .* may .*time_format"):
        read_log(f"user,artist,time\nu,a,{time}\n", bad_rows="skip")
    assert read_log(None, time_format=time_format)[0] == [("u", "a", 1396483200)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("u,a,x", "expected 4 fields, found 3"),
        ("u,a,b,x,1400000000", "expected 4 fields, found 5"),
        (",a,x,1400000000", "user is empty"),
        ("u,a,x,2014-02-31", "time '2014-02-31' is not a date"),
        ("u,a,x,-5", "time '-5' is not a date"),
        ("u,a,x,1.4E+09", "time '1.4E.09' is not a date"),
        ('u,"a" b,x,1400000000', "a quotation mark"),
    ],
)
def test_a_bad_row_is_named_by_its_line_or_counted(row, cause, monkeypatch):
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(fields, "MIN_BLOCK_BYTES", 500)
    monkeypatch.setattr(fields, "SMALL_FILE_BYTES", 500)
    valid = "u,a,x,1400000000\n" * 5000
    with pytest.raises(InputError, match=f"plays.csv, line 5,003: {cause}"):
        read_log(f"user,artist,track,time\n\n{valid}{row}\n{valid}")
    rows, dropped = read_log(None, bad_rows="skip")
    assert (len(rows), dropped) == (10_000, {"bad rows": 1})


def test_rows_that_a_stray_quotation_mark_consumes_are_all_counted():
    content = 'user,artist\nu,"Heroes\nu,Low\nu,Mix 12"\nu,Lodger\n'
    with pytest.raises(InputError, match="line 2: a quotation mark opens in artist"):
        read_log(content)
    assert read_log(None, bad_rows="skip") == ([("u", "Lodger")], {"bad rows": 3})


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "plays.csv", "is empty"),
        (b"PK\x03\x04\x00\xff", "plays.csv", "not utf-8"),
        (CLEAN, "plays.parquet", "not Parquet"),
        (CLEAN, "plays.csv.gz", "not a .gz file"),
        ("who,band\nu,a\n", "plays.csv", "(?s)no user and no artist.*reads: who, band"),
        ("user,artist,artist\nu,a,b\n", "plays.csv", "two columns are called 'artist'"),
        ("user,artist\nu," + "a" * 2**21, "plays.csv", "line 2: longer than the limit"),
        ("[1, 2]", "plays.json", "expected a JSON array of objects"),
    ],
    ids=range(8),
)
def test_an_unusable_file_is_named_as_such(content, name, message):
    with pytest.raises(InputError, match=message):
        read_log(content, name)


def test_mapped_columns_counts_and_a_repeated_header():
    content = 'who,band,plays\nu,a,"1,234"\nwho,band,plays\nu,b,0\nu,c,2.0\nu,d,3E+00\n'
    rows, dropped = read_log(content, columns={"user": "who", "artist": "band"})
    assert rows == [("u", "a", 1234), ("u", "c", 2), ("u", "d", 3)]
    assert dropped == {"a repeated header": 1, "a count of 0": 1}
