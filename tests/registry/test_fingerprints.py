import json
from pathlib import Path
from types import ModuleType

import pytest

import benchbox
from benchbox import testing
from benchbox.registry.discovery import Registry
from benchbox.registry.fingerprints import compute_fingerprint

METRIC = """import benchbox
{top}
def get_value(ranking):
    {inside}
    return helper.VALUE
benchbox_metrics = benchbox.hookimpl(lambda: {{"value": get_value}})
"""


@pytest.mark.parametrize("scope", ["top", "inside"])
def test_two_suites_each_import_their_own_module_of_one_name(run, scope):
    values, fingerprints = [], set()
    for value in 1, 2:
        (directory := Path(f"suite{value}")).mkdir()
        (directory / "helper.py").write_text(f"VALUE = {value}\n")
        source = METRIC.format_map({"top": "", "inside": ""} | {scope: "import helper"})
        (path := directory / "mine.py").write_text(source)
        values += run(plugins=path, metrics="value@1").values["value"].tolist()
        fingerprints.add(Registry.from_paths([path]).get("metric", "value").fingerprint.code)
    assert values == [1, 2]
    assert len(fingerprints) == 2


def test_a_packages_initializer_is_part_of_its_modules_fingerprint(tmp_path):
    (package := tmp_path / "outer" / "inner").mkdir(parents=True)
    (package / "__init__.py").touch()

    def compute_code(initializer):
        (package.parent / "__init__.py").write_text(initializer)
        return compute_fingerprint("x = 1", package / "model.py", "outer.inner.model").code

    assert compute_code("POWER = 1") == compute_code("POWER = 1") != compute_code("POWER = 2")


def test_check_module_skips_a_plugin_that_needs_an_option_and_checks_the_others():
    def needs_option(history, *, power):
        return history.sum(1) ** power

    module = ModuleType("mine")
    module.benchbox_signals = lambda: {"first": needs_option, "second": lambda history: [1]}
    with pytest.raises(AssertionError, match="shape"):
        testing.check_module(module)


def test_a_run_record_without_a_key_is_refused_by_name(run):
    path = run().folder / "run.json"
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "margins"})
    )
    with pytest.raises(benchbox.InputError, match=r"run\.json is damaged \(margins"):
        benchbox.load(path.parent)
