import io
import json
import tarfile
import zipfile
from compression import gzip, zstd
from datetime import date, datetime, time
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from benchbox import InputError, LogFile
from benchbox.readers import archives, excel, json_records, scanning
from tests.readers.reading import read_log, write_file

RECORDS = [
    {"user": "u", "artist": "Björk", "time": 1400000040, "extra": [1, {"a": None}]},
    {"time": "2014-05-13T16:55:00Z", "artist": "007", "user": "v"},
]
ROWS = [("u", "Björk", 1400000040), ("v", "007", 1400000100)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def create_workbook(*sheets):
    with xlsxwriter.Workbook(
        file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd hh:mm"}
    ) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", "\ufeff" + json.dumps(RECORDS, indent=1, ensure_ascii=False)),
        ("a.json", json.dumps({"version": 1, "plays": RECORDS})),
        ("a.json.gz", gzip.compress(json.dumps(RECORDS).encode())),
        ("a.json", JSON_LINES),
        ("a.jsonl", JSON_LINES.replace("\n", "\r\n\n")),
        ("a.ndjson.zst", zstd.compress(JSON_LINES.encode())),
    ],
    ids=range(7),
)
def test_json_records_are_a_table(name, content):
    assert read_log(content, name) == (ROWS, {})


def test_nested_json_fields_are_mapped_by_path():
    content = json.dumps([{"by.name": "u", "song": {"artists": [{"name": "A"}, {"name": "B"}]}}])
    columns = {"user": r"by\.name", "artist": "song.artists.0.name"}
    assert read_log(content, "a.json", columns=columns)[0] == [("u", "A")]


@pytest.mark.parametrize("line", ['{"user": ', "[1]", "7"])
def test_a_malformed_json_line_is_named_or_counted(line):
    with pytest.raises(InputError, match=r"a\.jsonl, line 3: expected a JSON object"):
        read_log(f"{JSON_LINES}{line}\n{JSON_LINES}", "a.jsonl")
    assert read_log(None, "a.jsonl", bad_rows="skip") == (ROWS * 2, {"bad rows": 1})


def test_a_truncated_json_document_is_refused():
    with pytest.raises(InputError, match="not a valid JSON array"):
        read_log(json.dumps(RECORDS)[:-9], "a.json")


def test_a_workbook_with_a_title_dates_and_clock_times():
    rows = [["Plays"], [], ["user", "artist", "date", "time", "rating"]]
    rows += [[65, "007", date(2014, 5, 13), time(16, 54), 2**-40]]
    assert read_log(create_workbook([["Read me"]], rows, []), "a.xlsx")[0] == [
        ("65", "007", 1400000040, 2**-40)
    ]
    rows = [["user", "artist", "time"], ["u", "NA", datetime(2014, 5, 13, 16, 54)]]
    assert read_log(create_workbook(rows), "a.xlsx")[0] == [("u", "NA", 1400000040)]
    with pytest.raises(InputError, match="expected one worksheet with a table"):
        read_log(create_workbook(rows, rows), "a.xlsx")
    with pytest.raises(InputError, match="not a valid Excel workbook"):
        read_log(b"PK\x03\x04", "a.xlsx")


def test_documents_past_their_size_limit_are_refused(monkeypatch):
    monkeypatch.setattr(json_records, "MAX_DOCUMENT_BYTES", 50)
    monkeypatch.setattr(excel, "MAX_WORKBOOK_BYTES", 20_000)
    with pytest.raises(InputError, match="the limit for a JSON document"):
        read_log(json.dumps(RECORDS), "a.json")
    with pytest.raises(InputError, match="the workbook expands to over"):
        read_log(create_workbook([["user", "artist"]] * 500), "a.xlsx")


def test_a_worksheet_with_a_cell_in_its_far_corner_is_refused():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(InputError, match="the workbook expands to over 256 MiB"):
        read_log(None, "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.tar.gz"])
def test_an_archive_that_expands_past_the_limit_is_refused(name, monkeypatch):
    monkeypatch.setattr(archives, "MIN_EXPANSION_LIMIT", 1 << 20)
    file = write_file("a.csv", "user,artist\n" + "u,a\n" * 500_000)
    if name == "a.zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(file)
    elif name == "a.tar.gz":
        with tarfile.open(name, "w:gz") as archive:
            archive.add(file)
    else:
        write_file(name, gzip.compress(file.read_bytes()))
    with pytest.raises(InputError, match="over 200 times its size"):
        read_log(None, name)


def test_invalid_text_is_named_by_its_line(monkeypatch):
    monkeypatch.setattr(scanning, "HEAD_BYTES", 100)
    with pytest.raises(InputError, match="line 50,002: not utf-8 text"):
        read_log(b"user,artist\n" + b"u,a\n" * 50_000 + "u,Björk\n".encode("cp1252"))
    with pytest.raises(InputError, match="unknown encoding"):
        read_log(None, encoding="utf-9")


@given(
    row_counts=st.lists(st.integers(0, 6), min_size=1, max_size=5),
    block_bytes=st.sampled_from([9, 30, 10**6]),
    suffix=st.sampled_from(["csv", "parquet", "jsonl"]),
)
def test_concatenated_files_keep_each_rows_file_and_line(
    row_counts, block_bytes, suffix, monkeypatch
):
    monkeypatch.setattr(scanning, "BLOCK_BYTES", block_bytes)
    row_counts, paths = [1, *row_counts], []
    for index, count in enumerate(row_counts):
        frame = pl.DataFrame(
            {"user": [index] * count, "item": range(count)},
            dict.fromkeys(["user", "item"], pl.Int64),
        )
        paths.append(Path(f"{index}.{suffix}"))
        getattr(frame, f"write_{suffix.replace('jsonl', 'ndjson')}")(paths[-1])
    log = LogFile(paths[0], {"user": ["user"], "item": ["item"]}, more_paths=paths[1:])
    rows = pl.concat(log.read_events(labels=[])).cast(pl.Int64).select("file", "user", "item")
    assert rows.rows() == [
        (i, i, row) for i, count in enumerate(row_counts) for row in range(count)
    ]

    last = max(index for index, count in enumerate(row_counts) if count)
    is_last = (pl.col("file") == last) & (pl.col("item").cast(pl.Int64) == row_counts[last] - 1)
    number = row_counts[last] + (suffix == "csv")
    with pytest.raises(InputError, match=rf"{last}\.{suffix}, \w+ {number}: user is empty"):
        list(
            log.read_events(
                lambda rows: [rows.with_columns(user=pl.when(~is_last).then("user"))], []
            )
        )
