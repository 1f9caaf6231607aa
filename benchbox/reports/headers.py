"""Column headers in the spellings of the literature, such as nDCG@10."""

import re

from benchbox.reports.document import Value
from benchbox.schemas.run_record import RunRecord

#: Words that are not simply capitalised.
SPELLINGS = {"ndcg": "nDCG", "delta-gap": "ΔGAP", "intra-list-diversity": "ILD"} | {
    word: word.upper() for word in ("auc", "dcg", "ild", "map", "mrr", "rbp", "trec")
}


def get_header(record: RunRecord, column: str) -> Value:
    """Return the header of `column`, which is a metric's label or an axis."""
    metric = record.metrics.get(column)
    latex = metric.latex if metric else None
    if column in record.table.names:
        return Value(record.table.names[column], latex=latex)
    if not metric:
        return Value(column.capitalize())
    if not column.startswith(f"{metric.name}@"):  # the suite's own label
        return Value(column, latex=latex)
    capitalized = metric.name[:1].upper() + metric.name[1:]
    pattern = rf"\b(?:{'|'.join(SPELLINGS)})\b"
    name = re.sub(pattern, lambda word: SPELLINGS[word[0].lower()], capitalized, flags=re.I)
    name = re.sub("^(Repeat|Explore|Tail)-", r"\1 ", name)
    return Value(name + column.removeprefix(metric.name), latex=latex)
