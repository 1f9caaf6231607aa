"""The commands that execute, render, compare and export runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchbox import api
from benchbox.cli.console import print_document, print_notice, show_progress

if TYPE_CHECKING:
    from benchbox.results.reader import Results


def run(
    suite: str,
    /,
    *,
    data_dir: Path | None = None,
    out: Path | None = None,
    cache_dir: Path | None = None,
    only: Sequence[str] = (),
    dry_run: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
) -> int:
    """Run a suite and print its table.

    Args:
        suite: A TOML file, or the name of a suite that ships with benchbox, such as table3.
        data_dir: The directory of the data sets. By default $BENCHBOX_DATA, else ./data.
        out: A new directory for the results. By default a new one under reports/.
        cache_dir: By default $BENCHBOX_CACHE, else the user's cache directory.
        only: AXIS=VALUE. Run only the experiments that match; may be repeated.
        dry_run: Check the suite and list its experiments, without reading any data.
        jobs: The number of concurrent experiments. By default it follows from their size.
        scheduler: The address of a Dask scheduler to run on.
        verbose: Print the whole report, with definitions, data statistics and analyses.
    """
    if dry_run:
        return _list_experiments(suite, only)
    with show_progress():
        results = api.run(
            suite,
            data_dir=data_dir,
            out=out,
            cache_dir=cache_dir,
            only=only,
            jobs=jobs,
            scheduler=scheduler,
        )
    _print_results(results, verbose)
    print_notice(f"{_count_experiments(results)}Saved in {results.folder}")
    return int(bool(results.failures))


def report(
    run: Path,
    /,
    *,
    format: Literal["terminal", "markdown", "latex"] = "terminal",
    verbose: bool = False,
) -> None:
    """Regenerate a run's reports from its directory, and print one.

    Args:
        run: A run's directory.
        format: What to print.
        verbose: In the terminal, print the whole report instead of the main table.
    """
    from benchbox.reports.files import write_reports

    results = api.load(run)
    write_reports(results)
    if format == "terminal":
        _print_results(results, verbose)
    else:
        latex = "table.tex" if results.experiments else "report.tex"
        print((run / (latex if format == "latex" else "report.md")).read_text("utf-8"), end="")


def compare(
    old: Path,
    new: Path,
    /,
    *,
    tolerance: float = 0.001,
    max_slowdown: float | None = None,
    max_memory_growth: float | None = None,
    format: Literal["terminal", "markdown", "json"] = "terminal",
) -> int:
    """Compare two runs. Exits 1 on anything worse, newly failing, missing or not comparable.

    Args:
        old: The earlier run's directory.
        new: The later run's directory.
        tolerance: The share of the old value within which a change does not count.
        max_slowdown: Also fail if a stage takes more than this many times as long.
        max_memory_growth: Also fail if a stage's peak memory grows by more than this factor.
        format: What to print.
    """
    from benchbox.reports.comparison import build_comparison_document, format_comparison_json

    comparison = api.compare(
        old,
        new,
        tolerance=tolerance,
        max_slowdown=max_slowdown,
        max_memory_growth=max_memory_growth,
    )
    if format == "json":
        print(format_comparison_json(comparison))
    else:
        print_document(build_comparison_document(comparison), format)
    return int(not comparison.passed)


def export(
    source: str,
    /,
    *,
    out: Path,
    data_dir: Path | None = None,
    cache_dir: Path | None = None,
    only: Sequence[str] = (),
) -> None:
    """Export a suite's splits, or a run's recommendations and ground truth in TREC format.

    Args:
        source: A suite, or a run's directory.
        out: A new directory for the files.
        data_dir: The directory of a suite's data sets.
        cache_dir: The cache's directory.
        only: AXIS=VALUE. Export only a suite's experiments that match.
    """
    from benchbox.results.trec import export_trec
    from benchbox.runner.datasets import prepare_datasets
    from benchbox.runner.export import export_training
    from benchbox.runner.orchestration import start_run
    from benchbox.runtime.directories import create_output_directory
    from benchbox.suite.loading import load_suite

    with show_progress(), create_output_directory(out) as directory:
        if Path(source).is_dir():
            export_trec(api.load(source), directory)
        else:
            with start_run(load_suite(source, only), data_dir, cache_dir) as state:
                prepare_datasets(state)
                export_training(state, directory)
    print_notice(f"Saved in {out}")


def _list_experiments(suite: str, only: Sequence[str]) -> int:
    from benchbox.reports.document import Document, Section, Table
    from benchbox.schemas.system_key import AXES
    from benchbox.suite.loading import load_suite

    loaded = load_suite(suite, only)
    rows = [[*each.system, str(each.seed)] for each in loaded.experiments]
    metrics = ", ".join(metric.label for metric in loaded.metrics)
    caption = f"{len(rows):,} experiments, evaluated with {metrics}."
    table = Table([*AXES, "seed"], rows, caption, len(AXES), True)
    print_document(Document(loaded.title, [Section("", [table])]))
    return 0


def _print_results(results: Results, verbose: bool) -> None:
    from benchbox.reports.composition import compose_report, compose_summary

    document = compose_report(results) if verbose else compose_summary(results)
    sections = [replace(section, is_detail=False) for section in document.sections]
    print_document(replace(document, sections=sections))


def _count_experiments(results: Results) -> str:
    if not (experiments := results.record.experiments):
        return ""
    fitted = sum("fit" in experiment.stages for experiment in experiments)
    failed = sum("" in each.failures for each in experiments)
    skipped = (results.values["status"] == "not applicable").sum() // len(results.record.metrics)
    reranked = sum("rerank" in each.stages and "fit" not in each.stages for each in experiments)
    cached = len(experiments) - fitted - reranked - failed - skipped
    others = f", {reranked} re-ranked" * bool(reranked)
    others += f", {failed} failed" * bool(failed) + f", {skipped} not applicable" * bool(skipped)
    noun = "experiment" + "s" * (len(experiments) > 1)
    return f"{len(experiments)} {noun}: {fitted} fitted, {cached} loaded from cache{others}. "
