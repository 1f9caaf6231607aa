import csv
import re
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import starmap
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import benchbox
from benchbox.reports import round_figures
from benchbox.reports.composition import compose_report
from benchbox.reports.figures import Point, draw_tradeoff
from benchbox.reports.published import build_published_section
from benchbox.reports.tables import SummaryRow, build_tuning_tables
from benchbox.schemas.suite import FigureSettings
from benchbox.suite.loading import load_suite
from benchbox.tasks.side_tables import FilteredTables
from benchbox_builtin.features.tags import compute_tag_profiles
from tests.workbench import SMALL, TINY, Workbench

LABELS = ["a_b & <c> [red] | =1+1", "=1+1", r'[x] $5% #1 ^~{\} "é坂ő🎵" `*`']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.links = [], []
        self.feed(html)

    def handle_data(self, data):
        self.texts.append(data)

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in {"src", "href"}]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labels")
    names = ["most-popular", "random", "als"]
    suite = SMALL | {
        "title": LABELS[0],
        "dataset": TINY | {"label": LABELS[2]},
        "recommender": [
            {"name": name, "label": label} for name, label in zip(names, LABELS, strict=True)
        ],
        "metrics": ["ndcg@10", "gini@10", "plays@10", "coverage@10"],
        "seed": [1, 2, 3],
        "table": {"baseline": {"recommender": "random"}},
        "figure": [{"kind": "intervals"}, {"kind": "tradeoff"}],
        "analysis": [{"name": "emotion-agreement", "features": ["tags", "emma-frequency"]}],
    }
    return benchbox.run(suite, out=directory / "run", cache_dir=directory / "cache")


def test_labels_stay_text_in_html_markdown_csv_and_the_terminal(results, cli):
    markdown = MarkdownIt("gfm-like", {"linkify": False}).render(
        (results.folder / "report.md").read_text()
    )
    html = Page((results.folder / "report.html").read_text())
    assert set(LABELS) <= {*Page(markdown).texts} & {*html.texts}
    assert sum(link.startswith("data:image/png") for link in html.links) == 3
    assert all(link.startswith(("data:", "#")) for link in html.links)
    with (results.folder / "results.csv").open() as file:
        assert "'=1+1" in {row["recommender"] for row in csv.DictReader(file)}
    assert list(results.values["recommender"].unique()) == LABELS
    out = cli("report", results.folder)[1]
    assert all(label in out for label in LABELS)
    assert "…" not in out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is absent")
def test_latex_compiles_whatever_is_in_the_labels(results):
    shutil.copytree(results.folder, ".", dirs_exist_ok=True)
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}"
        r"\resizebox{5cm}{!}{\input{tabular}}\end{document}"
    )
    for name in "paper", "report":
        process = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=batchmode", name], capture_output=True
        )
        assert process.returncode == 0, Path(f"{name}.log").read_text("latin-1")[-1500:]
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], capture_output=True, text=True).stdout
    assert len(re.findall(r"a.b & <c> \[red\] \| =1\+1", text)) == 3  # the caption and two tables
    assert rf"\newlabel{{tab:{results.record.name}}}" in Path("paper.aux").read_text()


def test_the_best_follows_each_metrics_direction_and_marks_are_explained(results):
    table = compose_report(results).sections[0].parts[0]
    for column, best in (
        (2, results.table["ndcg@10"].argmax()),
        (3, results.table["gini@10"].argmin()),
    ):
        assert [row[column].best for row in table.rows] == [index == best for index in range(3)]
    assert [row[2].significant for row in table.rows][:2] == [True, False]
    for expected in (
        "Simulated data",
        "lowest, for gini@10",
        "Holm-corrected",
        "over 3 seeds",
        "time-quantile",
        "Signal: binary.",
    ):
        assert expected in table.caption
    assert results.summary.query("metric == 'ndcg@10'")[["low", "high"]].notna().all(axis=None)


def test_report_regenerates_all_files_from_the_run_directory(results, cli):
    shutil.copytree(results.folder, "copy")
    files = [
        *Path("copy").glob("report.*"),
        *Path("copy").glob("figures/*"),
        Path("copy/table.tex"),
    ]
    before = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    assert cli("report", "copy")[0] == 0
    assert len(files) == 8
    assert [file.read_bytes() for file in files] == before


def test_a_tradeoff_draws_one_curve_per_series_and_fills_the_pareto_front(results):
    def create_point(series, ndcg, gini):
        rows = [SummaryRow("ok", 1, mean, *[np.nan] * 5) for mean in (ndcg, gini)]
        return Point("", dict(zip(["ndcg@10", "gini@10"], rows, strict=True)), False, series)

    values = [("a", 3, 3), ("a", 1, 2), ("a", 2, 1), ("b", 3, 3), ("c", np.nan, 0)]
    settings = FigureSettings(kind="tradeoff", metrics=["gini@10"])
    ((figure, _),) = draw_tradeoff(list(starmap(create_point, values)), settings, results.record)
    lines = [line.get_xdata().tolist() for line in figure.axes[0].lines]
    assert lines[:5] == [[2, 3, 3], [3, 1, 2], [3, 2], [3], [3]]
    assert [text.get_text() for text in figure.legends[0].texts] == [" a", " b", " c"]


def test_a_pareto_set_lists_each_member_and_its_shared_trials_once(run):
    results = run(
        recommender={"name": "als", "iterations": 3, "tune": {"factors": [1, 8, 64]}},
        protocol={"validation": 0.1},
        tuning={"metrics": ["ndcg@10", "coverage@10"]},
    )
    selected, trials = build_tuning_tables(results)
    assert len(selected.rows) == len(results.experiments) > 1
    assert trials.header[-2:] == ["ndcg@10", "coverage@10"]
    assert len(trials.rows) == 3
    assert sum(row[-1].best for row in trials.rows) == len(selected.rows)


def test_published_values_appear_only_beside_the_papers_data(run, cli):
    cli("data", "simulate", "log", "--users", 150, "--artists", 120, "--events", 9000)
    users = Workbench({"name": "events", "path": "log"}).split.shape[0]
    Path("values.csv").write_text("dataset,recommender,metric,value\nevents,random,ndcg@10,0.987\n")

    def build_section(published_users):
        Path("sizes.csv").write_text(f"dataset,users\nevents,{published_users}\n")
        claims = [
            {"text": name, "system": {"recommender": name}, "metrics": metric}
            for name, metric in [
                ("random", "coverage@10"),
                ("random", "ndcg@10"),
                ("most-popular", "ndcg@10"),
            ]
        ]
        published = {
            "citation": "A paper",
            "values": "values.csv",
            "accounts": "sizes.csv",
            "claim": claims,
        }
        results = run(
            dataset={"name": "events", "path": "log"},
            recommender=["random", "most-popular", {"name": "most-popular", "label": "twin"}],
            published=published,
        )
        return build_published_section(results)

    assert "0.987" not in str(simulated := build_section(users))
    assert "events (simulated) is not comparable" in str(simulated)
    Path("log/SIMULATED.txt").unlink()
    assert "0.987" not in str(build_section(2 * users))
    assert "(0.987)" in str(same := build_section(users))
    assert [row[2] for row in same.parts[-1].rows] == ["held", "not held", "inconclusive"]


def test_the_terminal_shows_one_legend_line_and_the_rest_only_if_verbose(results, cli):
    brief, verbose = (cli("report", results.folder, *flags)[1] for flags in ([], ["--verbose"]))
    (legend,) = (line for line in brief.splitlines() if "best" in line)
    assert legend == "simulated data; * best; † p < 0.05 against random; ± SD over seeds"
    for text in "rows read", "Protocol", "Cohen's κ", "Provenance":
        assert text in verbose
        assert text not in brief


def test_the_report_counts_the_items_that_each_emotion_matched(results):
    counts = compute_tag_profiles(FilteredTables(Workbench().source)).sum()
    assert (
        f"sadness {counts['sadness']}, tension {counts['tension']}."
        in (results.folder / "report.md").read_text()
    )


def test_groups_and_rounds_reach_the_report_and_figures_show_the_largest_groups(run, monkeypatch):
    results = run(groups="popularity", simulation={"rounds": 1})
    text = (results.folder / "report.md").read_text()
    for expected in "## Groups", "## Simulated feedback loop", "figures/rounds-2.png":
        assert expected in text
    assert (results.folder / "groups.csv").is_file()
    figures = []
    monkeypatch.setattr(round_figures, "MAX_GROUPS", 1)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda f, *_, **__: figures.append(f))
    list(round_figures.draw_round_figures(results))
    largest = max(results.record.groupings[0].groups, key=lambda group: group.size).name
    assert largest != results.group_rounds["group"][0]
    assert [text.get_text() for text in figures[-1].legends[0].texts] == [
        f" {largest}: most-popular"
    ]


def test_figures_are_reused_only_while_their_content_is_unchanged(run):
    def read_figure(**keys):
        results = run(figure=[{"kind": "intervals"}], **keys)
        assert "figures/intervals-1.png" in (results.folder / "report.md").read_text()
        assert {path.suffix for path in (results.folder / "figures").iterdir()} == {".png", ".pdf"}
        return (results.folder / "figures/intervals-1.png").read_bytes()

    first = read_figure()
    assert read_figure() == first
    assert len(list(Path("cache/entries").glob("figures-*"))) == 1
    assert read_figure(recommender={"name": "most-popular", "label": "top"}) != first
    assert read_figure(protocol={"test": 0.3}) != first


def test_an_analysis_table_of_simulated_data_says_so(run):
    results = run(analysis=[{"name": "signal-distribution", "signal": "playcounts"}])
    header, row = (results.folder / "analyses/signal-distribution.csv").read_text().splitlines()
    assert (header.split(",")[-1], row.split(",")[-1]) == ("simulated", "True")


def test_folds_give_one_row_per_system_and_statistics_per_fold(run):
    results = run(protocol={"split": "random", "folds": 2})
    main, *sections = compose_report(results).sections
    (row,) = main.parts[0].rows
    values = results.values.query("metric == 'ndcg@10'")["value"]
    assert len(values) == 2
    assert row[2].text == f"{values.mean():.4f}"
    assert "2 folds" in main.parts[0].caption
    data = next(section for section in sections if section.heading == "Data")
    assert [row[0] for row in data.parts[0].rows[::2]] == ["simulated, fold 0", "simulated, fold 1"]


def test_a_predefined_split_reports_its_overlap(run):
    Path("train.csv").write_text("user,item\na,x\na,y\nb,x\nb,z\n")
    Path("test.csv").write_text("user,item\na,x\na,z\nb,new\nb,other\nc,x\nd,x\ne,x\n")
    results = run(dataset={"name": "events", "train": "train.csv", "test": "test.csv"})
    text = (results.folder / "report.md").read_text()
    for expected in "1 test pairs also", "3 users occur only", "2 items occur only":
        assert expected in text
    assert "test = " not in text


@pytest.mark.parametrize(("item_count", "is_shown"), [(453, True), (100, False)])
def test_published_agreement_depends_on_the_tracks_and_not_on_the_users(
    results, item_count, is_shown
):
    results = benchbox.load(results.folder)
    record = results.record
    record.published = load_suite("table4").published
    record.published.claim = []
    (dataset,) = record.datasets.values()
    dataset.name, dataset.simulated = "onion-emma", False
    for table in (finding.table for finding in record.analyses[0].findings if finding.table):
        for row in table.data:
            row[table.columns.index("items")] = item_count
    text = str(build_published_section(results))
    assert "had 38,601" in text
    assert ("(0.035)" in text, "(0.160)" in text) == (is_shown, is_shown)
