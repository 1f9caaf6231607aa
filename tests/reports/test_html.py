import os
import shutil
from pathlib import Path

import pytest

from benchbox.reports.document import Document, Notes, Section, Table, Value
from benchbox.reports.renderers.html import render_document

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="ChromeDriver is absent")


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
    ):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_tables_sort_within_blocks_and_links_expand_details(browser):
    rows = [
        ["a", "k=10", Value("9.5", "0.1", significant=True)],
        ["a", "k=2", "failed"],
        ["a", "k=3", Value("1,000.0", best=True)],
        ["a", "k=4", "-2.0"],
        ["b", "<b>", "5.0"],
    ]
    sections = [
        Section("", [Table(["data", "model", "value"], rows, "", 2, True)]),
        Section("Details", [Notes(["A note."])], is_detail=True),
    ]
    Path("page.html").write_text(render_document(Document("Title", sections), Path()), "utf-8")
    browser.get(Path("page.html").absolute().as_uri())

    def sort_by(column):
        browser.find_elements("css selector", "th button")[column].click()
        return " ".join(c.text for c in browser.find_elements("css selector", "td:nth-child(2)"))

    assert sort_by(2) == "k=3 k=10 k=4 k=2 <b>"
    assert [cell.text for cell in browser.find_elements("css selector", "td:first-child")] == [
        "a",
        "",
        "",
        "",
        "b",
    ]
    assert sort_by(2) == "k=4 k=10 k=3 k=2 <b>"
    assert sort_by(2) == "k=10 k=2 k=3 k=4 <b>"
    assert sort_by(1) == "k=2 k=3 k=4 k=10 <b>"
    note = browser.find_element("tag name", "li")
    assert not note.is_displayed()
    browser.find_element("link text", "Details").click()
    assert note.is_displayed()
    assert browser.get_log("browser") == []
