"""Finding and parsing a suite's TOML file."""

import re
import tomllib
from pathlib import Path

from benchbox.errors import InputError, format_suggestion
from benchbox.registry.fingerprints import CORE_DIRECTORY
from benchbox.suite.validation import RawTable

MAX_SUITE_BYTES = 1 << 20
# A wheel has the suites inside the package, and a checkout beside it.
SHIPPED_DIRECTORY = next(
    d / "suites" for d in (CORE_DIRECTORY, CORE_DIRECTORY.parent) if (d / "suites").is_dir()
)
TOML_HINTS = {
    "[“”‘’]": "Use straight quotation marks.",  # noqa: RUF001
    r'"[^"]*\\': "Put a path with backslashes in 'single quotes'.",
    r"\{[^}]*$": "An inline { table } must stay on one line.",
    r"=\s*(True|False)": "Write true and false in lower case.",
    r"=\s*\[?[A-Za-z]": "Put text in quotation marks.",
}


def find_suite(source: str | Path) -> Path:
    """Return the path `source`, or the path of the shipped suite of that name."""
    if (path := Path(source).expanduser()).is_file():
        return path
    shipped = {suite.stem: suite for suite in SHIPPED_DIRECTORY.glob("*.toml")}
    if (name := str(source).removesuffix(".toml")) not in shipped:
        hint = format_suggestion(path.stem, shipped)
        raise InputError(f"{source}: no such file, nor a suite that ships with benchbox. {hint}")
    return shipped[name]


def read_toml(path: Path) -> RawTable:
    if path.stat().st_size > MAX_SUITE_BYTES:
        raise InputError(f"{path}: a suite may be at most {MAX_SUITE_BYTES:,} bytes.")
    try:
        return tomllib.loads(text := path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the suite as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        line_text = text.split("\n")[error.lineno - 1]
        hint = next(
            (hint for pattern, hint in TOML_HINTS.items() if re.search(pattern, line_text)), ""
        )
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. {hint}".strip()) from None
