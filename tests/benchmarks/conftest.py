"""Benchmarks time us and a peer side by side, and fail where a target is missed."""

import shutil
import statistics
from collections import defaultdict

import pytest

FIGURES = defaultdict(list)


@pytest.fixture
def record_figure(request, benchmark):
    """Records a figure. A missed target fails the test at its end, so that all figures are kept."""
    missed = []

    def record(name, value, at_least=None, at_most=None):
        benchmark.extra_info[name] = value = float(value)
        FIGURES[name].append((request.node.name, value))
        if (at_least is not None and value < at_least) or (at_most is not None and value > at_most):
            missed.append(f"{name} is {value:.4g}; the target is {at_least or at_most}")

    yield record
    if missed:
        pytest.fail("; ".join(missed), pytrace=False)


@pytest.fixture(autouse=True)
def remove_temporary_files(tmp_path):
    yield
    shutil.rmtree(tmp_path)  # logs here run to gigabytes


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for name, found in FIGURES.items():
        values = [value for _, value in found]
        if len(values) > 1 and min(values) > 0:
            name += f" (geometric mean {statistics.geometric_mean(values):.4g})"
        terminalreporter.line(name)
        for test, value in found:
            terminalreporter.line(f"  {value:12.6g}  {test}")
