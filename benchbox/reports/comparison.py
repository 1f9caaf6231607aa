"""A comparison as a document, or as JSON."""

import json
import math

from benchbox.reports.document import Document, Notes, Section, Table, format_value
from benchbox.results.comparison import FAILING, LARGE_LOSS, Comparison
from benchbox.schemas.system_key import AXES, SystemKey

EXPLANATIONS = {
    "inconclusive": f"Inconclusive: the noise could hide a loss of {LARGE_LOSS:.0%}. Use more "
    "seeds, or make both runs on one machine.",
    "not comparable": "Not comparable: the split or the metric differs, or the experiment failed "
    "in both runs.",
}


def build_comparison_document(comparison: Comparison) -> Document:
    counts = comparison.verdicts["verdict"].value_counts()
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    changes = _build_change_table(comparison)
    return Document(
        f"{'Passed' if comparison.passed else 'Failed'}: {summary}",
        [
            Section("", [changes] if changes.rows else []),
            Section("What differs", [Notes(comparison.differences or ["Nothing."])]),
            Section("Time and peak memory", [_build_stage_table(comparison)]),
        ],
    )


def format_comparison_json(comparison: Comparison) -> str:
    frames = {"verdicts": comparison.verdicts, "stages": comparison.stages}
    tables = {
        name: json.loads(frame.to_json(orient="records", double_precision=15))
        for name, frame in frames.items()
    }
    summary = {"passed": comparison.passed, "differences": comparison.differences}
    return json.dumps(summary | tables, indent=1)


def _build_change_table(comparison: Comparison) -> Table:
    verdicts = comparison.verdicts
    changed = verdicts[(verdicts["verdict"] != "unchanged") | (verdicts["noise"] != 0)]
    changed = changed.assign(passes=~changed["verdict"].isin(FAILING))
    rows = [
        [
            row["dataset"],
            str(SystemKey(*(row[axis] for axis in AXES))._replace(dataset="")),
            row["metric"],
            row["verdict"],
            format_value(row["old"], 5),
            format_value(row["new"], 5),
            _format_delta(row["delta"], ",.5f"),
            _format_delta(row["relative_delta"], ".1%"),
            format_value(row["noise"], 5),
        ]
        for row in changed.sort_values(["dataset", "passes"]).to_dict("records")
    ]
    sentences = [
        f"Changes within {comparison.tolerance:.2%} of the old value are not listed. Noise is the "
        "95% margin of the change.",
        *(text for verdict, text in EXPLANATIONS.items() if verdict in set(changed["verdict"])),
    ]
    header = ["dataset", "system", "metric", "verdict", "old", "new", "delta", "relative", "noise"]
    return Table(header, rows, " ".join(sentences), 4, True)


def _build_stage_table(comparison: Comparison) -> Table:
    rows = [
        [
            row["dataset"],
            row["stage"] + " (over the limit)" * row["over_limit"],
            *(format_value(row[f"seconds_{run}"], 2) for run in ("old", "new")),
            *(format_value(row[f"peak_bytes_{run}"] / 2**20, 0) for run in ("old", "new")),
        ]
        for row in comparison.stages.to_dict("records")
    ]
    header = ["dataset", "stage", "old s", "new s", "old MiB", "new MiB"]
    return Table(header, rows, "–: the stage was cached, or not needed.", 2, True)


def _format_delta(value: float, specification: str) -> str:
    return format_value(None) if math.isnan(value) else f"{value:+{specification}}"
