"""The main table's caption, which defines its marks, metrics and protocol."""

import re
from collections.abc import Iterator

from benchbox.evaluation.inference import ALPHA
from benchbox.reports.document import BEST_IS_BOLD, format_options
from benchbox.reports.headers import get_header
from benchbox.reports.statistics import describe_statistics, format_legend
from benchbox.results.reader import Results
from benchbox.schemas.protocol import Protocol
from benchbox.schemas.system_key import NO_RERANKER, TUNABLE_AXES

STATUS_LEGEND = {
    "not applicable": "n/a: cannot score cold items.",
    "no value": "–: the metric is undefined, as without any hit.",
}
TARGETS = {
    "last": "each user's last test play",
    "first": "each user's first test play",
    "random": "one random test play per user",
    "successive": "every test play",
}


def build_caption(results: Results) -> str:
    record, summary = results.record, results.summary
    lower = ", ".join(label for label, metric in record.metrics.items() if metric.sign < 0)
    sentences = [
        *_describe_constant_axes(results),
        f"{BEST_IS_BOLD} of each data set{f' (lowest, for {lower})' * bool(lower)}.",
    ]
    sentences[:0] = [record.table.caption] if record.table.caption else []
    if simulated := [label for label, dataset in record.datasets.items() if dataset.simulated]:
        sentences.insert(0, f"Simulated data, not real listening: {', '.join(simulated)}.")
    sentences += describe_statistics(results)
    tuned = dict.fromkeys(
        f"{option} of {getattr(experiment.series or experiment.system, axis)}"
        for experiment in record.experiments
        if experiment.tuning
        for axis, option in (name.split(".", 1) for name in experiment.tuning.chosen)
    )
    sentences += [f"Tuned on the validation set: {', '.join(tuned)}."] * bool(tuned)
    sentences += [text for status, text in STATUS_LEGEND.items() if status in {*summary["status"]}]
    definitions = {metric.name: metric.help for metric in record.metrics.values() if metric.help}
    sentences += [f"{name}: {text[:1].lower()}{text[1:]}" for name, text in definitions.items()]
    protocols: dict[str, list[str]] = {}
    for label, dataset in record.datasets.items():
        protocols.setdefault(_describe_protocol(dataset.protocol), []).append(label)
    sentences += [f"Protocol of {', '.join(labels)}: {text}." for text, labels in protocols.items()]
    return " ".join([*sentences, *_describe_splits(results)])


def build_paper_legend(results: Results, axes: list[str]) -> str:
    """Return the note below a paper's table, whose label columns are `axes`."""
    record, summary = results.record, results.summary
    labels = next(iter(results.experiments))._asdict()
    constant = {"dataset", "recommender", *results.row_axes} - {*axes}
    sentences = [
        f"{get_header(record, axis).text}: {label}."
        for axis, label in labels.items()
        if axis in constant and {getattr(s, axis) for s in results.experiments} == {label} != {""}
    ] * (not record.table.caption)
    lower = [get_header(record, label).text for label, m in record.metrics.items() if m.sign < 0]
    scope = " per data set" * ("dataset" in axes)
    sentences.append(f"Bold: best{scope}{f' (lowest for {", ".join(lower)})' * bool(lower)}.")
    sentences += filter(None, [format_legend(results)])
    sentences += [text for status, text in STATUS_LEGEND.items() if status in {*summary["status"]}]
    return " ".join([*sentences, *_describe_splits(results)])


def build_terminal_legend(results: Results) -> str:
    """Return a legend that is short enough for one line."""
    record, summary = results.record, results.summary
    baseline = ", ".join(record.table.baseline.values())
    entries = {
        "simulated data": any(dataset.simulated for dataset in record.datasets.values()),
        "* best": True,
        f"† p < {ALPHA} against {baseline}": summary["p"].notna().any(),
        "no test ran": results.baselines and summary["p"].isna().all(),
        "± SD over seeds": summary["seeds"].max() > 1,
    }
    return "; ".join(text for text, applies in entries.items() if applies)


def _describe_splits(results: Results) -> list[str]:
    caveat = "Each user's last play is held out, so models train on other users' later plays."
    counts = sorted({len(d.fold_summaries) for d in results.record.datasets.values()} - {0, 1})
    folds = f"Values are means over {' or '.join(map(str, counts))} folds."
    protocols = [dataset.protocol for dataset in results.record.datasets.values()]
    targets = dict.fromkeys(TARGETS[p.target] for p in protocols if p.task == "next-item")
    tasks = [f"Next-item prediction of {target}." for target in targets]
    return (
        tasks
        + [folds] * bool(counts)
        + [caveat] * any(p.split == "leave-last-out" for p in protocols)
    )


def _describe_constant_axes(results: Results) -> Iterator[str]:
    """Name each plugin that all rows share and no column shows, with its common options."""
    for axis in TUNABLE_AXES:
        labels = {getattr(system, axis) for system in results.experiments}
        if axis not in results.row_axes and len(labels) == 1 and labels != {NO_RERANKER}:
            first, *rest = (each.plugins[axis][0].options for each in results.record.experiments)
            common = {k: v for k, v in first.items() if all(other.get(k) == v for other in rest)}
            name = re.sub(r"( \w+=\S+)+$", "", labels.pop())  # the options follow in full
            options = format_options(common)
            yield f"{axis.title()}: {name}{f' ({options})' * bool(options)}."


def _describe_protocol(protocol: Protocol) -> str:
    values, defaults = protocol.model_dump(mode="json"), Protocol().model_dump(mode="json")
    always = {"item", "split", "cut" if protocol.cut else "test"}
    always -= set() if protocol.by_time or protocol.is_random else {"test"}
    return format_options({k: v for k, v in values.items() if k in always or v != defaults[k]})
