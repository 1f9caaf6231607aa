"""A stored run's recommendations and ground truth, as trec_eval reads them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pyarrow.parquet as pq
from pyarrow import ArrowException

from benchbox.errors import InputError
from benchbox.results.reader import Results
from benchbox.schemas.system_key import AXES, NO_RERANKER

BATCH_ROWS = 1 << 18

type Key = dict[str, str | int]


class FileNames:
    """Allocates a distinct, portable file name for each label."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def allocate_name(self, label: str) -> str:
        stem = re.sub(r"[^\w.=+-]+", "-", label).encode()[:200].decode(errors="ignore")[:120]
        stem = stem.strip(".-") or "unnamed"
        # Some file systems ignore case. No stem contains "~".
        self._counts[stem.casefold()] += 1
        count = self._counts[stem.casefold()]
        return stem if count == 1 else f"{stem}~{count}"


def export_trec(results: Results, directory: Path) -> None:
    """Write `qrels.txt` for each data set and fold, and a run file for each experiment."""
    names = FileNames()
    roots = {label: directory / names.allocate_name(label) for label in results.record.datasets}
    has_folds = {each.system.dataset for each in results.record.experiments if each.fold}

    def get_directory(key: Key) -> Path:
        label = str(key["dataset"])
        return roots[label] / f"fold-{key['fold']}" if label in has_folds else roots[label]

    for key, rows in _read_groups(results.folder / "truth.parquet"):
        columns = "user", pl.lit(0), "item", pl.lit(1).alias("relevance")
        _append_rows(get_directory(key) / "qrels.txt", rows.select(columns))

    run_names: defaultdict[Path, FileNames] = defaultdict(FileNames)
    tags: dict[tuple[object, ...], str] = {}
    for key, rows in _read_groups(results.folder / "lists.parquet"):
        output_directory, identity = get_directory(key), tuple(key.values())
        if identity not in tags:
            tags[identity] = run_names[output_directory].allocate_name(_format_run_label(key))
        # Scores descend with the rank and never tie, because trec_eval breaks ties by item id.
        score, tag = (-pl.col("rank")).alias("score"), pl.lit(tags[identity]).alias("tag")
        lines = rows.select("user", pl.lit("Q0"), "item", "rank", score, tag)
        _append_rows(output_directory / f"{tags[identity]}.run", lines)


def _format_run_label(key: Key) -> str:
    axes = [
        axis
        for axis in AXES[1:]
        if key.get(axis) and (axis, key[axis]) != ("reranker", NO_RERANKER)
    ]
    return "_".join([*(str(key[axis]) for axis in axes), f"seed{key['seed']}"])


def _read_groups(path: Path) -> Iterator[tuple[Key, pl.DataFrame]]:
    """Read a file once, and yield its rows by experiment or data set, in one or more parts."""
    try:
        with pq.ParquetFile(path) as file:
            keys = [name for name in (*AXES, "seed", "fold") if name in file.schema.names]
            for batch in file.iter_batches(BATCH_ROWS):
                frame = _name_topics(_quote_ids(pl.DataFrame(batch)))
                for values, rows in frame.partition_by(keys, as_dict=True).items():
                    yield dict(zip(keys, values, strict=True)), rows
    except (OSError, ArrowException) as error:
        raise InputError(f"{path} is missing or damaged ({error}).") from None


def _quote_ids(frame: pl.DataFrame) -> pl.DataFrame:
    """Percent-encode whitespace and % in ids, because whitespace separates TREC's fields."""
    for column in "user", "item":
        ids = frame[column].filter(frame[column].str.contains(r"[\s%]")).unique()
        quoted = {value: re.sub(r"[\s%]", lambda match: quote(match[0]), value) for value in ids}
        frame = frame.with_columns(pl.col(column).replace(quoted))
    return frame


def _name_topics(frame: pl.DataFrame) -> pl.DataFrame:
    """Make each of a user's queries a TREC topic. No quoted id contains "%23", an encoded "#"."""
    if "query" not in frame.columns or not frame["query"].max():
        return frame
    topic = pl.format("{}%23{}", "user", "query")
    return frame.with_columns(user=pl.when(pl.col("query") > 0).then(topic).otherwise("user"))


def _append_rows(path: Path, rows: pl.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        rows.write_csv(file, include_header=False, separator=" ", quote_style="never")
