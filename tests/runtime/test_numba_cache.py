import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
from numba import njit

@njit(cache=True)
def double(value):
    return 2 * value
"""
SETUP = "import benchbox"
# Both signatures are saved against the empty index, as by two processes that compile at once.
RACE = """
from kernel import double
cache_file = double._cache._cache_file
cache_file._load_index = dict
double(1)
index = open(cache_file._index_path, "rb").read()
double(1.5)
open(cache_file._index_path, "wb").write(index)
"""


def run_python(*statements, **variables):
    Path("kernel.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-c", "\n".join(statements)]
    return subprocess.check_output(command, env=environment, text=True).split()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores HOME")
def test_kernels_are_cached_when_the_installation_and_home_are_not_writable(tmp_path):
    Path("__pycache__").touch()  # a file blocks the directory even for root
    home = str(tmp_path / "__pycache__")
    variables = {"HOME": home, "XDG_CACHE_HOME": home, "TMPDIR": str(tmp_path)}
    program = "from kernel import double; print(double(2), len(double.stats.cache_hits))"
    assert run_python(SETUP, program, **variables) == ["4", "0"]
    assert run_python("import numba", SETUP, program, **variables) == ["4", "1"]
    assert next(tmp_path.glob("benchbox-numba-*")).stat().st_mode & 0o777 == 0o700


def test_concurrent_compilation_cannot_map_a_signature_to_the_wrong_code():
    run_python(SETUP, RACE)
    program = "from kernel import double; print(double(2), *double.signatures[0], double(2.25))"
    assert run_python(SETUP, program) == ["4", "int64", "4.5"]
