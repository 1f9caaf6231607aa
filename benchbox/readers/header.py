"""Detection of a table's separator and header row, and lookup of columns by name."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from benchbox.errors import InputError

#: For each output column: a zero-based index, or the header names to search for, best first.
type Columns = Mapping[str, int | Sequence[str]]

HEADER_SEARCH_LINES = 50
SEPARATORS = ("\t", "::", ";", "|", ",")
# RecBole appends a type to each name, and lastfmstats the user's name to `Date`.
NAME_NOISE = re.compile(r":(token|float)(_seq)?$|(?<=^date)#.*|[\W_]")


@dataclass(frozen=True)
class Layout:
    names: Sequence[str]
    separator: str = "\t"
    #: Whether quotation marks delimit fields, as in CSV.
    quoted: bool = False
    #: The number of lines up to and including the header.
    skip: int = 0
    #: In an unquoted file, whether to unquote fields that only a CSV writer would have quoted.
    unquote: bool = False


def normalize_name(name: str) -> str:
    """Return a header name without case, spaces and punctuation."""
    return NAME_NOISE.sub("", name.casefold())


def find_header(lines: Sequence[str], columns: Columns, separator: str | None) -> Layout:
    """Return the layout of the line that names most of `columns`, so that titles are skipped.

    One matching name may be a value, such as a track called Song. With fewer than two matches,
    the header is therefore the first line that has as many fields as the table.
    """
    aliases = {
        normalize_name(name)
        for names in columns.values()
        if not isinstance(names, int)
        for name in names
    }
    best_layout, best_count = None, 1
    for number, line in enumerate(lines if aliases else (), 1):
        for candidate in [separator] if separator else filter(line.__contains__, SEPARATORS):
            layout = create_layout(line, candidate, number)
            match_count = len(aliases.intersection(map(normalize_name, layout.names)))
            if match_count > best_count:
                best_layout, best_count = layout, match_count
    if best_layout:
        return best_layout
    separator = separator or detect_separator(lines)
    layouts = [create_layout(line, separator, number) for number, line in enumerate(lines, 1)]
    widths = [max((i + 1 for i, name in enumerate(x.names) if name), default=0) for x in layouts]
    table_width = max(Counter(filter(None, widths)).items(), key=lambda x: x[::-1], default=[0])[0]
    return next(x for x, width in zip(layouts, widths, strict=True) if width >= table_width)


def find_headerless_layout(
    lines: Sequence[str], separator: str | None, aliases: Mapping[str, Sequence[str]]
) -> Layout:
    """Return the layout of a file read by index. A first line with two `aliases` is a header."""
    line = next((line for line in lines if line.strip()), "")
    layout = create_layout(line, separator or detect_separator(lines), lines.index(line) + 1)
    known = {normalize_name(name) for names in aliases.values() for name in names}
    if len(known.intersection(map(normalize_name, layout.names))) > 1:
        return layout
    return replace(layout, names=name_columns(len(layout.names)), skip=0)


def name_columns(column_count: int) -> list[str]:
    return [f"column {index}" for index in range(column_count)]


def detect_separator(lines: Sequence[str]) -> str:
    """Return the separator that splits the most lines into the same number of fields."""

    def count_consistent_lines(separator: str) -> int:
        widths = Counter(len(create_layout(line, separator).names) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    separator = max(SEPARATORS, key=count_consistent_lines)
    return separator if count_consistent_lines(separator) else ","


def create_layout(line: str, separator: str, skip: int = 0) -> Layout:
    """Return the layout whose names are the fields of `line`."""
    # In tab-separated text a quotation mark is an ordinary character, unless the header is quoted.
    quoted = separator != "\t" or line.startswith('"')
    try:
        rows = csv.reader(
            [line.replace(separator, "\x1f")], delimiter="\x1f", skipinitialspace=True
        )
        names = [name.strip().replace("\x1f", separator) for name in next(rows, [])]
    except csv.Error:
        names = []
    return Layout(names, separator, quoted, skip, unquote=not quoted)


def find_column_indices(
    names: Sequence[str], columns: Columns, optional: Collection[str], label: str
) -> dict[str, int]:
    """Return the index in `names` of each of `columns` that is present.

    An `optional` column never takes an index that a required or an earlier column has.
    """
    normalized, indices = [normalize_name(name) for name in names], dict[str, int]()
    for column in sorted(columns, key=optional.__contains__):
        aliases = columns[column]
        if isinstance(aliases, int):
            if aliases < len(names):
                indices[column] = aliases
            continue
        taken = set(indices.values()) if column in optional else set()
        for alias in aliases:
            key = normalize_name(alias)
            matches = [i for i, name in enumerate(normalized) if name == key and i not in taken]
            if len(aliases) == 1 and names.count(alias) == 1:
                matches = [i for i in matches if names[i] == alias]
            if len(matches) > 1:
                raise InputError(f"{label}: two columns are called {alias!r}. Rename one.")
            if matches:
                indices[column] = matches[0]
                break
    return {column: indices[column] for column in columns if column in indices}


def format_header(names: Sequence[str]) -> str:
    """Return a sentence that shows a header in an error message."""
    text = ", ".join(name if name.isprintable() else ascii(name) for name in names)
    return f"Its header reads: {text[:2000]}."
