"""Recommendations that another program produced."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import polars as pl

from benchbox import InputError, LogFile, Model, Training, about, warn

type Column = Literal["user", "item", "score", "rank"]

NUMBER = r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$"
EVENT_ALIASES = LogFile.COLUMN_ALIASES
ALIASES = {
    "user": EVENT_ALIASES["user"],
    "item": [*EVENT_ALIASES["item"], *EVENT_ALIASES["track"], *EVENT_ALIASES["artist"]],
    "score": ["score", "prediction", "pred", "predicted_score", "predicted_rating", "probability"],
    "rank": ["rank", "ranking", "position"],
}


@about(uses_weights=False, uses_seed=False, scores_cold_items=True)
def load_recommendations(
    training: Training,
    *,
    path: Path,
    unknown: Literal["stop", "skip"] = "stop",
    columns: dict[Column, int | str] | None = None,
    separator: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    encoding: str = "utf-8",
) -> Model:
    """Recommendations from a TREC run (.run, .trec), or a table of user, item and score or rank.

    Seen items are masked as for any recommender. Ids outside the split are an error, unless
    `unknown` is "skip".
    """
    from scipy.sparse import csr_array

    aliases, optional = LogFile.merge_columns(
        {str(k): v for k, v in (columns or {}).items()}, ALIASES
    )
    file = LogFile(
        path, aliases, optional, separator=separator, decimal_mark=decimal_mark, encoding=encoding
    )
    is_trec = not {".run", ".trec"}.isdisjoint(map(str.lower, path.suffixes[-2:]))
    rows = _read_trec(file) if is_trec else _read_table(file, dict(columns or {}))
    location = f"{path}, line" if is_trec else file.location
    for axis, ids in ("user", training.user_ids), ("item", training.item_ids):
        rows = rows.with_columns(_encode_ids(rows[axis], list(ids)).alias(f"{axis}_index"))
        unmatched = rows.filter(pl.col(f"{axis}_index").is_null())
        if len(unmatched) and (unknown == "stop" or len(unmatched) == len(rows)):
            advice = 'Fix them, or set unknown = "skip".'
            if len(unmatched) == len(rows):
                advice = f"The split's ids look like {next(iter(ids))!r}."
            raise InputError(
                f"{location} {unmatched['line'][0]:,}: {axis} {unmatched[axis][0]!r} is not in "
                f"this split ({len(unmatched):,} such rows). {advice}"
            )
        if len(unmatched):
            warn(f"{path.name}: {len(unmatched):,} rows with an unknown {axis} were skipped.")
        rows = rows.drop_nulls(f"{axis}_index")
    repeated = rows.filter(~pl.struct("user_index", "item_index").is_first_distinct())
    for line, user, item in repeated.head(1).select("line", "user", "item").rows():
        raise InputError(f"{location} {line:,}: {item!r} is listed twice for {user!r}.")
    if absent_count := len(training.user_ids) - rows["user_index"].n_unique():
        warn(
            f"{path.name} has no recommendations for {absent_count:,} of "
            f"{len(training.user_ids):,} users, who are evaluated with empty lists."
        )
    indices = rows["user_index"].to_numpy(), rows["item_index"].to_numpy()
    scores = csr_array((rows["score"].to_numpy(), indices), shape=training.weights.shape)
    return lambda users: scores[users]


def _encode_ids(ids: pl.Series, known: Sequence[str]) -> pl.Series:
    """Return each id's index in `known`: as written, else normalised as a log's ids are."""
    dtype = pl.Enum(known)
    indices = ids.cast(dtype, strict=False)
    if indices.has_nulls():
        normalized = LogFile.normalize_text(ids.str.strip_chars())
        indices = indices.fill_null(normalized.cast(dtype, strict=False))
    return indices.to_physical()


def _read_table(file: LogFile, mapping: dict[Column, int | str]) -> pl.DataFrame:
    """Return `line`, `user`, `item` and a `score` that agrees with every ordering column."""
    if missing := [name for name in ("user", "item") if name not in file.column_indices]:
        entry = ", ".join(f'{name} = "NAME"' for name in missing)
        raise InputError(
            f"{file.label}: no {' and no '.join(missing)} column. {file.format_header()} Add "
            f"columns = {{ {entry} }}, or, for a file with no header, zero-based indices such as "
            "columns = { user = 0, item = 1, score = 2 }."
        )
    rows = file.read_table(numbers=["score", "rank"])
    if "rank" not in rows and "score" not in rows:
        if "" not in mapping.values():
            _reject_unknown_numbers(file)
        return rows.with_columns(score=-pl.int_range(pl.len()).over("user").cast(pl.Float64))
    if "rank" not in rows or "score" not in rows:
        return rows if "score" in rows else rows.with_columns(score=-pl.col("rank"))
    return _combine_score_and_rank(rows, file.location)


def _combine_score_and_rank(rows: pl.DataFrame, location: str) -> pl.DataFrame:
    """Keep the scores, unless they have ties for the ranks to break."""
    rows = rows.sort("user", "rank", "score", descending=[False, False, True])
    is_same_user = pl.col("user") == pl.col("user").shift()
    for line in rows.filter(is_same_user & (pl.col("score").diff() > 0))["line"].head(1):
        raise InputError(
            f"{location} {line:,}: the score exceeds that of a better rank. To order by rank "
            'alone, add columns = { score = "" }; by score alone, columns = { rank = "" }.'
        )
    has_ties = rows.select((is_same_user & (pl.col("score").diff() == 0)).any()).item()
    order = pl.struct("rank", -pl.col("score")).rank("dense").over("user").cast(pl.Float64)
    return rows.with_columns(score=-order) if has_ties else rows


def _reject_unknown_numbers(file: LogFile) -> None:
    """Line order is the ranking only if no other column could be."""
    unread = {
        name: i for i, name in enumerate(file.header) if i not in file.column_indices.values()
    }
    sample = replace(
        file, columns={**file.columns, **{f"#{i}": i for i in unread.values()}}
    ).read_sample()
    for name, index in unread.items():
        values = sample[f"#{index}"].cast(pl.String, strict=False).drop_nulls()
        if name and values.n_unique() > 1 and values.str.contains(NUMBER).all():
            source = index if name == f"column {index}" else json.dumps(name)
            raise InputError(
                f"{file.label}: no score or rank column, but {name!r} is numeric. If higher is "
                f"better, add score = {source} to columns; if lower, rank = {source}. To rank by "
                'line order, add score = "".'
            )


def _read_trec(file: LogFile) -> pl.DataFrame:
    lines = replace(file, columns={"text": 0}, field_count=1, separator="\x1f").read_table()
    fields = pl.col("text").str.extract_all(r"\S+")
    rows = lines.filter(fields.list.len() > 0).select(
        "line",
        user=fields.list.get(0),
        item=fields.list.get(2, null_on_oob=True),
        rank=fields.list.get(3, null_on_oob=True).cast(pl.Float64, strict=False).fill_null(0),
        score=pl.when(fields.list.len() == 6).then(
            fields.list.get(4, null_on_oob=True).cast(pl.Float64, strict=False)
        ),
    )
    for line in rows.filter(~pl.col("score").is_finite().fill_null(False))["line"].head(1):
        raise InputError(f"{file.label}, line {line:,}: expected `user Q0 item rank score tag`.")
    for axis in "user", "item":
        encoded = rows[axis].filter(rows[axis].str.contains("%")).unique()
        rows = rows.with_columns(pl.col(axis).replace({name: unquote(name) for name in encoded}))
    # As in trec_eval, the scores decide. The ranks only break their ties.
    rank = pl.struct(-pl.col("score"), "rank").rank("dense").over("user")
    return _combine_score_and_rank(rows.with_columns(rank=rank), f"{file.label}, line")
