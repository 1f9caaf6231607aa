"""A page's examples run in order. A block that starts with `# name` is a file."""

import re
import shlex
from pathlib import Path

import pytest

from benchbox.readers.columns import COLUMN_ALIASES
from benchbox.schemas.protocol import Protocol
from tests.workbench import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_the_examples_run(page, cli):
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(text, names)
        else:
            assert language == "sh"
            for line in text.splitlines():
                if line.startswith("benchbox "):
                    status, _, err = cli(*shlex.split(line)[1:])
                    assert status == 0, (line, err)


def test_the_reference_is_what_the_registry_says(cli):
    assert (ROOT / "docs/reference.md").read_text() == cli("list", "--format", "markdown")[1]


def test_the_manual_names_every_protocol_key_and_usual_column_name():
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("splits", "next-item"))
    assert [
        key for key in Protocol().model_dump() if not re.search(rf"[`.\n]{key}(`| =)", text)
    ] == []
    assert all(
        ", ".join(names) in (ROOT / "docs/data.md").read_text() for names in COLUMN_ALIASES.values()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
