"""Validated events against a bare parse. `-k 100m` runs the memory cases, which take minutes."""

import statistics
import subprocess
import sys
import tarfile
import time
from compression import zstd
from pathlib import Path

import duckdb
import polars as pl
import pytest

from benchbox.readers.excel import convert_content
from benchbox.readers.frames import validate_event_stream
from benchbox.registry.discovery import Registry
from benchbox_builtin.datasets import DATASETS

ROW_COUNT = 1_000_000
ROUNDS = 3
TEXT_LAYOUTS = {  # separator, and whether there is a header
    "events": (",", True),
    "nowplaying-rs": (",", True),
    "nowplaying": ("\t", True),
    "music4all": ("\t", True),
    "onion-emma": ("\t", True),
    "lfm-1b": ("\t", False),
    "lastfm-1k": ("\t", False),
    "30music": ("\t", False),
    "taste-profile": ("\t", False),
}
LAYOUTS = [*TEXT_LAYOUTS, "yambda", "deezer", "listenbrainz", "mlhd-plus"]
MEASURE_MEMORY = """
import sys
from pathlib import Path
import polars as pl
from benchbox.readers.frames import validate_event_stream
from benchbox.runtime.resources import measure_resource_usage
from benchbox_builtin.datasets import DATASETS
with measure_resource_usage() as usage:
    batches = validate_event_stream(DATASETS[sys.argv[1]](Path("log")), "log")
    row_count = sum(len(batch) for batch in batches if isinstance(batch, pl.DataFrame))
print(row_count, usage["peak_bytes"])
"""


@pytest.fixture(scope="module")
def plays():
    dataset = DATASETS["simulated"](None, events=ROW_COUNT, users=1000, artists=30_000)
    return pl.concat(dataset.events())


def write_layout(layout, plays, copy_count=1):
    """Write `copy_count` times the plays, each time with new users, in the directory `log`."""
    if layout in {"onion-emma", "taste-profile"}:  # these have one row for each distinct pair
        plays = plays.with_columns(track=pl.int_range(pl.len()).over("user"))
    copies = (plays.with_columns(pl.col("user") + 1000 * copy) for copy in range(copy_count))
    frames = (
        frame
        for copy in copies
        for frame in copy.with_columns(block=pl.col("user") // 250).partition_by("block")
    )
    Path("log").mkdir()
    Registry().get("dataset", layout).about.write(frames, Path("log"))


def count_events(name, path, **options):
    convert_content.cache_clear()
    batches = validate_event_stream(DATASETS[name](Path(path), **options), name)
    return sum(len(batch) for batch in batches if isinstance(batch, pl.DataFrame))


def measure_median(work):
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def measure_reader(benchmark, name, path, row_count=ROW_COUNT, **options):
    result = benchmark.pedantic(count_events, [name, path], options, rounds=ROUNDS, warmup_rounds=1)
    assert result == row_count
    return benchmark.stats.stats.median


def run_query(query):
    with duckdb.connect() as connection:
        connection.execute(f"set enable_progress_bar = false; create table parsed as {query}")


def read_members(archive):
    with tarfile.open(archive) as tar:
        yield from (tar.extractfile(member).read() for member in tar)


def create_bare_parsers(layout):
    """Return functions that get ids and times into columns with polars or DuckDB, unvalidated."""
    files = [path for path in Path("log").rglob("*") if path.is_file()]
    if layout == "yambda":
        columns = ["uid", "item_id", "timestamp", "played_ratio_pct"]
        return [
            lambda: pl.read_parquet(files[0], columns=columns),
            lambda: run_query(f"select {', '.join(columns)} from '{files[0]}'"),
        ]
    if layout not in TEXT_LAYOUTS:  # neither library opens tar archives
        parse = {
            "deezer": pl.read_parquet,
            "listenbrainz": pl.read_ndjson,
            "mlhd-plus": lambda content: pl.read_csv(
                zstd.decompress(content), separator="\t", has_header=False
            ),
        }[layout]
        return [lambda: [parse(content) for content in read_members(files[0])]]
    separator, header = TEXT_LAYOUTS[layout]

    def parse_with_polars():
        for file in files:
            frame = pl.read_csv(
                file, separator=separator, has_header=header, quote_char=None, try_parse_dates=True
            )
            if layout == "30music":
                frame.select(pl.nth(4).str.extract_groups(r'"id":(\d+)(?:.*"id":(\d+))?'))

    def parse_with_duckdb():
        paths = [f"$.{key}[0].id" for key in ("subjects", "objects", "artists")]
        ids = f"column1, column2, json_extract_string(column4, {paths})"
        for file in files:
            source = f"read_csv('{file}', delim = '{separator}', header = {header}, quote = '')"
            run_query(f"select {ids if layout == '30music' else '*'} from {source}")

    return [parse_with_polars, parse_with_duckdb]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts(layout, plays, benchmark, record_figure):
    write_layout(layout, plays)
    seconds = measure_reader(benchmark, layout, "log")
    baseline = min(map(measure_median, create_bare_parsers(layout)))
    record_figure("validated events: time over a bare parse", seconds / baseline, at_most=1.5)


def name_plays(plays):
    return plays.select(
        user=pl.format("user{}", "user"),
        artist=pl.format("Artist {}", "artist"),
        track=pl.format("Track {}", "track"),
        time="time",
    )


@pytest.mark.parametrize(
    ("suffix", "kind", "row_count"),
    [
        ("csv", "csv", ROW_COUNT),
        ("parquet", "parquet", ROW_COUNT),
        ("jsonl", "ndjson", ROW_COUNT),
        ("json", "json", 200_000),
        ("xlsx", "excel", 30_000),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_own_log_with_names(suffix, kind, row_count, plays, benchmark, record_figure):
    path = f"log.{suffix}"
    getattr(name_plays(plays).head(row_count), f"write_{kind}")(path)
    seconds = measure_reader(benchmark, "events", path, row_count)
    parsers = [lambda: getattr(pl, f"read_{kind}")(path)]
    parsers += [lambda: run_query(f"select * from '{path}'")] * (suffix != "xlsx")
    baseline = min(map(measure_median, parsers))
    record_figure("validated events: time over a bare parse", seconds / baseline, at_most=1.5)


@pytest.mark.parametrize("user_from", [None, "file"])
def test_a_thousand_files(user_from, plays, benchmark, record_figure):
    rows = name_plays(plays)
    rows.write_csv("log.csv")
    Path("log").mkdir()
    for (user,), part in rows.partition_by("user", as_dict=True, include_key=not user_from).items():
        part.write_csv(f"log/{user}.csv")
    seconds = measure_reader(benchmark, "events", "log", user_from=user_from)
    baseline = measure_median(lambda: count_events("events", "log.csv"))
    record_figure("a thousand files: time over one file", seconds / baseline, at_most=1.3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_at_100m_rows(layout, plays, benchmark, record_figure, request):
    if "100m" not in request.config.option.keyword:
        pytest.skip("select it with -k 100m")
    write_layout(layout, plays, 10**8 // ROW_COUNT)
    program = [sys.executable, "-c", MEASURE_MEMORY, layout]
    row_count, peak_bytes = benchmark.pedantic(subprocess.check_output, [program]).split()
    assert int(row_count) == 10**8
    record_figure("100 million rows: peak GiB", float(peak_bytes) / 2**30, at_most=1)
