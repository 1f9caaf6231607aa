import ast
import subprocess
import sys

import pytest

import benchbox
from tests.workbench import ROOT


def iterate_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_built_in_plugins_use_only_public_names():
    paths = (ROOT / "plugins/benchbox_builtin").rglob("*.py")
    used = {
        name for path in paths for name in iterate_imports(path) if name.startswith("benchbox.")
    }
    assert used
    assert used <= {f"benchbox.{name}" for name in benchbox.__all__ if getattr(benchbox, name)}


@pytest.mark.parametrize(
    ("command", "heavy"),
    [
        ("--help", {"numpy", "pandas", "polars", "scipy", "numba", "torch", "matplotlib"}),
        ("list", {"numba", "torch", "implicit", "pandas", "matplotlib"}),
    ],
)
def test_light_commands_load_no_heavy_library(command, heavy):
    program = f"import sys, benchbox.cli; benchbox.cli.main([{command!r}]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not heavy & set(done.stdout.splitlines()[-1].split())
