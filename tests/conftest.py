from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

import benchbox
from benchbox.cli import main

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHBOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("BENCHBOX_DATA", raising=False)


@pytest.fixture
def cli(capfd):
    """Runs the command line, and gives (exit status, standard output, standard error)."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return call


@pytest.fixture
def run():
    """Runs a small simulated suite, with some keys replaced."""
    from tests.workbench import SMALL

    numbers = count()

    def call(jobs=1, **keys):
        start = partial(benchbox.run, out=f"run-{next(numbers)}", jobs=jobs)
        return start(SMALL | {"figure": []} | keys)

    return call
