import re
import shutil
import subprocess
from pathlib import Path

import pytest

import benchbox
from benchbox.reports.document import PaperTable, Table, Value
from benchbox.reports.renderers.bibtex import render_references
from benchbox.reports.renderers.latex_table import render_float
from tests.workbench import ROOT, SMALL, TINY

HAS_ACMART = (
    bool(shutil.which("pdflatex"))
    and not subprocess.run(["kpsewhich", "acmart.cls"], capture_output=True).returncode
)
needs_acmart = pytest.mark.skipif(not HAS_ACMART, reason="LaTeX with acmart is absent")
METRICS = ["map@10", "ndcg@10", "recall@10", "precision@10", "coverage@10", "gini@10"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("paper")
    suite = SMALL | {
        "dataset": TINY,
        "recommender": [
            "most-popular",
            {"name": "random", "label": "Rand_0", "latex": r"\emph{Rand}~\cite{hu2008}"},
            {"name": "als", "factors": 4},
        ],
        "metrics": METRICS,
        "seed": [1, 2],
        "table": {
            "baseline": {"recommender": "most-popular"},
            "caption": "Top 10% & more",
            "label": "tab:main",
            "width": "column",
            "names": {"coverage@10": "Cov", "recommender": "Model"},
        },
        "figure": [{"kind": "intervals"}, {"kind": "tradeoff", "metrics": "gini@10"}],
    }
    return benchbox.run(suite, out=directory / "run", cache_dir=directory / "cache", jobs=1)


def compile_paper(body, *commands):
    """Return the font sizes of the PDF's text, in points. Fails on overfull boxes and floats."""
    Path("paper.tex").write_text(
        r"\documentclass[sigconf,nonacm]{acmart}\title{A}\author{B}\begin{document}\maketitle "
        rf"Text.{body}\end{{document}}"
    )
    for command in commands or ["pdflatex"]:
        options = ["-halt-on-error", "-interaction=batchmode"] * (command == "pdflatex")
        process = subprocess.run([command, *options, "paper"], capture_output=True, text=True)
        assert not process.returncode, (
            process.stdout + Path("paper.log").read_text("latin-1")[-999:]
        )
    assert not re.findall(
        r"Overfull \\hbox.*|Float too large", Path("paper.log").read_text("latin-1")
    )
    command = ["pdftohtml", "-xml", "-zoom", "3", "-stdout", "-i", "paper.pdf"]
    xml = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    fonts = re.findall(r'<fontspec id="\d+" size="(\d+)" family="([^"]*)"', xml)
    return [int(size) / 3 for size, family in fonts if not re.search("txsy|CMSY", family)]


def test_the_table_has_the_authors_settings_and_no_constant_column(results):
    text = (results.folder / "table.tex").read_text()
    for expected in (
        r"\begin{table}",
        r"\caption{Top 10\% \& more}",
        r"\label{tab:main}",
        "Model & MAP@10 & nDCG@10",
        "Cov & Gini@10",
        r"{\emph{Rand}~\cite{hu2008}} &",
        "Simulated data.",
    ):
        assert expected in text
    assert "Dataset" not in text
    assert "Simulated data." in (results.folder / "tabular.tex").read_text()
    assert "cite" not in (results.folder / "report.md").read_text()


@needs_acmart
def test_table_figures_and_references_fit_an_acm_column_untouched(results):
    shutil.copytree(results.folder, "run")
    figures = "".join(
        rf"\begin{{figure}}\includegraphics{{{path}}}\caption{{A}}\end{{figure}}"
        for path in Path().glob("run/figures/*.pdf")
    )
    bibliography = r"\bibliographystyle{ACM-Reference-Format}\bibliography{run/references}"
    sizes = compile_paper(
        rf"\input{{run/table}}{figures}{bibliography}", "pdflatex", "bibtex", "pdflatex"
    )
    assert min(sizes) >= 6.5
    assert "Koren" in Path("paper.bbl").read_text()


@needs_acmart
def test_wide_and_tall_tables_are_split_instead_of_shrunk():
    cell = Value("0.1234", "0.0012", best=True, significant=True)
    header = ["Recommender", "Signal", *(f"Metric{index}@10" for index in range(9))]
    label = "a recommender with a very long label, factors=200 regularization=0.01"
    tables = [
        PaperTable(
            Table(header, [[name, "binary", *[cell] * 9]] * count, "A", 2), f"t{count}", width
        )
        for name, count, width in [(label, 3, "column"), ("als", 70, "page"), ("als", 6, None)]
    ]
    assert min(compile_paper("".join(map(render_float, tables)))) >= 6.5


@pytest.mark.parametrize(("metric_count", "environment"), [(2, "{table}"), (8, "{table*}")])
def test_the_default_width_follows_the_content(metric_count, environment):
    table = Table(["Model", *["nDCG@10"] * metric_count], [["als", *["0.1234"] * metric_count]])
    assert rf"\begin{environment}" in render_float(PaperTable(table, "tab:a"))


def test_references_are_deduplicated_and_have_distinct_keys():
    entry = "@article{a2020,\n  title = {A},\n}"
    sources = [
        ("x", "", entry),
        ("y", "", entry),
        ("z", "A, One, 2020; A, Two, 2020", ""),
        ("n", "", ""),
    ]
    text = render_references(sources)
    assert re.findall(r"@\w+\{(\w+),", text) == ["a2020", "a2020b", "a2020bb"]
    assert text.startswith("% x, y\n")


@needs_acmart
def test_all_built_in_references_and_any_citation_text_compile():
    built_in = (ROOT / "plugins/benchbox_builtin/references.bib").read_text()
    sources = [("all", "", built_in), ("a@b", "Müller & 坂, 100% of #1 {open, a@b, 2020", "")]
    Path("references.bib").write_text(render_references(sources))
    body = r"\nocite{*}\bibliographystyle{ACM-Reference-Format}\bibliography{references}"
    compile_paper(body, "pdflatex", "bibtex", "pdflatex")
    assert Path("paper.bbl").read_text().count(r"\bibitem[") == built_in.count("\n@") + 2
