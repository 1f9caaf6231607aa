"""The sentences that explain a run's intervals and tests."""

from collections import defaultdict

from benchbox.evaluation.inference import ALPHA
from benchbox.results.reader import Results


def format_legend(results: Results) -> str:
    """Return one short line about † and ±, or "" if the table can have neither."""
    sentences = []
    if results.summary["p"].notna().any():
        selector = ", ".join(results.record.table.baseline.values())
        sentences.append(f"† differs from {selector} (Holm-corrected p < {ALPHA}).")
    elif results.baselines:
        sentences.append("No test against the baseline ran.")
    if results.summary["seeds"].max() > 1:
        sentences.append("± standard deviation over seeds.")
    return " ".join(sentences)


def describe_statistics(results: Results) -> list[str]:
    """Return the sentences of the main table's caption about seeds and tests."""
    seed_counts = results.summary["seeds"]
    sentences = []
    if counts := sorted(set(seed_counts) - {1}):
        sentences.append(f"Mean ± standard deviation over {' or '.join(map(str, counts))} seeds.")
    if seed_counts.min() == 1:
        sentences.append("Rows without ± have one seed." if counts else "Values are of one seed.")
    return sentences + _describe_tests(results) if results.baselines else sentences


def describe_intervals(results: Results) -> str:
    """Return the caption of the table of intervals and p-values."""
    sentences = ["95% intervals over users and seeds, and paired tests against the baseline."]
    if results.summary["seeds"].min() == 1:
        sentences.append("With one seed, an interval describes that fitted model.")
    return " ".join([*sentences, *list_omissions(results)])


def list_omissions(results: Results) -> list[str]:
    """Return one sentence per reason why metrics have no interval or no test."""
    omitted: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for kind, records in ("interval", results.record.margins), ("test", results.record.tests):
        for record in records:
            for metric, reason in record.omitted.items():
                omitted[kind, reason][metric] = None
    return [
        f"Where {', '.join(metrics)} {'has' if len(metrics) == 1 else 'have'} no {kind}, {reason}."
        for (kind, reason), metrics in omitted.items()
    ]


def _describe_tests(results: Results) -> list[str]:
    summary, record = results.summary, results.record
    baseline = _describe_baselines(results)
    is_tested = summary["p"].notna()
    if not is_tested.any():
        return [f"No test against {baseline} ran."]
    sentences = [
        f"† differs from {baseline}: paired by user, Holm-corrected within each data set and "
        f"metric, p < {ALPHA}."
    ]
    if not (summary["p_holm"] < ALPHA).any():
        sentences.append("No tested difference is significant.")
    tested_rows = [system for system, other in results.baselines.items() if system != other]
    is_expected = summary.set_index(list(tested_rows[0]._fields)).index.isin(tested_rows)
    untested = summary["metric"][is_expected & ~is_tested & (summary["status"] == "ok")].unique()
    if len(untested):
        sentences.append(f"Not tested in some or all rows: {', '.join(untested)}.")
    if any(each.extra_seeds for each in record.margins):
        sentences.append("Tests include seed variance, measured with extra fits.")
    elif summary["seeds"].min() == 1 and not all(t.includes_seed_variance for t in record.tests):
        sentences.append("Tests of rows with one seed ignore seed variance.")
    elif summary["seeds"].max() > 1:
        sentences.append("Tests include seed variance.")
    return sentences


def _describe_baselines(results: Results) -> str:
    """Name each baseline by its row's labels, since a selector may match several rows."""
    axes = [axis for axis in results.row_axes if axis != "dataset"]
    baselines = [system for system in results.experiments if system in results.baselines.values()]
    names = dict.fromkeys(
        " / ".join(filter(None, (getattr(system, axis) for axis in axes))) for system in baselines
    )
    if len(names) == 1:
        return f"the baseline ({next(iter(names))})"
    return f"the baseline (of {'; '.join(names)}, the first that shares most labels with the row)"
