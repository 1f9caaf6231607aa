"""The package that `benchbox plugin new` writes."""

import keyword
import re
import sys
from pathlib import Path
from string import Template

from benchbox.errors import InputError
from benchbox.runtime.directories import create_output_directory

FILES = {
    "pyproject.toml": """\
[project]
name = "$name"
version = "0.1.0"
requires-python = ">=3.14"
# Install this beside benchbox. The published package called benchbox is an unrelated tool.
dependencies = ["numpy"]

[project.entry-points.benchbox]
$module = "$module"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[tool.hatch.build.targets.wheel]
packages = ["$module"]
""",
    "$module/__init__.py": '''\
"""Plugins for benchbox. Keyword-only parameters are options, and docstrings are help."""

import numpy as np

import benchbox


def damped_plays(history, *, power: float = 0.5):
    """Play counts, raised to a power."""
    return np.power(history.sum(1), power)


@benchbox.hookimpl
def benchbox_signals():
    return {"$name-plays": damped_plays}
''',
    "tests/test_$module.py": """\
import $module
import numpy as np

from benchbox import testing


def test_the_plugins_keep_their_contracts():
    testing.check_module($module)


def test_a_power_of_one_counts_plays():
    history = testing.sample_history(users=3, items=5)
    assert np.array_equal($module.damped_plays(history, power=1), np.diff(history.starts))
""",
    "suite.toml": """\
dataset = "simulated"
signal = ["playcounts", "$name-plays"]
recommender = "als"
metrics = ["ndcg@10", "coverage@10"]
table.baseline = { signal = "playcounts" }
""",
}


def write_package(directory: Path) -> None:
    name = directory.resolve().name.lower().replace("_", "-")
    module = name.replace("-", "_")
    is_reserved = keyword.iskeyword(module) or module in {
        *sys.stdlib_module_names,
        "benchbox",
        "tests",
    }
    if is_reserved or not re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", name):
        raise InputError(
            f"{directory.name!r} cannot name a package. Try something like my-signals."
        )
    with create_output_directory(directory) as temporary:
        for template, text in FILES.items():
            path = temporary / Template(template).substitute(module=module)
            path.parent.mkdir(exist_ok=True)
            path.write_text(Template(text).substitute(name=name, module=module), "utf-8")
