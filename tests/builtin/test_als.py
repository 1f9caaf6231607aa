import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from benchbox import Training
from benchbox_builtin.recommenders.als import (
    choose_regularization,
    fit_als,
    fit_implicit_als,
    solver,
)
from benchbox_builtin.recommenders.als.kernel import allocate_workspace, copy_rows, solve_rows
from benchbox_builtin.recommenders.als.products import INDEX_PADDING
from benchbox_builtin.recommenders.als.vectors import has_half_precision
from tests.workbench import Workbench, needs_data


def create_weights(users=60, items=45, max_weight=30):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.2, max_weight, (users, items)) * (rng.random((users, items)) < 0.2)
    return weights.astype(np.float32)


def solve_dense(weights, fixed, regularization):
    rows = []
    for row in weights:
        confidence = np.where(row > 0, row, 1)
        system = fixed.T * confidence @ fixed + regularization * np.eye(fixed.shape[1])
        rows.append(np.linalg.solve(system, fixed.T @ row))
    return np.array(rows)


def compute_loss(weights, model, regularization=0.01):
    users, items = (matrix.astype(float) for matrix in model)
    errors = np.where(weights > 0, weights, 1) * ((weights > 0) - users @ items.T) ** 2
    return errors.sum() + regularization * ((users**2).sum() + (items**2).sum())


@pytest.mark.parametrize(("factors", "scale"), [(5, 1), (20, 0.1), (40, 3), (70, 1)])
def test_each_factor_matrix_is_the_direct_dense_solution_given_the_other(factors, scale):
    weights = create_weights(*(120, 100) if factors > 45 else ())
    options = {"factors": factors, "scale": scale, "regularization": 0.5, "tolerance": 0}
    users, items = fit_als(Training(weights=csr_array(weights)), iterations=2000, **options)
    assert users == pytest.approx(solve_dense(weights * scale, items.astype(float), 0.5), abs=5e-3)
    assert items == pytest.approx(
        solve_dense(weights.T * scale, users.astype(float), 0.5), abs=5e-3
    )


@pytest.mark.parametrize("max_weight", [3, 3000])
def test_a_fit_has_no_higher_loss_than_implicit_at_100_iterations(max_weight):
    weights = create_weights(200, 150, max_weight)
    actual, reference = (
        fit(Training(weights=csr_array(weights)), factors=10, regularization=0.01)
        for fit in (fit_als, fit_implicit_als)
    )
    assert (
        compute_loss(weights, actual) <= compute_loss(weights, reference) * 1.01
    )  # they may find different minima


@pytest.mark.parametrize(("width", "lines"), [(64, (0,) * 4), (80, None)])
def test_one_step_solves_a_row_whose_only_weighted_pairs_are_a_few_stiff_ones(width, lines):
    rng = np.random.default_rng(0)
    fixed = rng.normal(size=(5, width)).astype(np.float32) / 30
    confidences, norms = np.array([1, 50, 1, 900, 1], np.float32), (fixed**2).sum(axis=1)
    row, columns = (
        np.zeros((1, width), np.float32),
        np.arange(5 + INDEX_PADDING, dtype=np.int32) % 5,
    )
    pairs, workspace = (np.array([0, 5]), columns, confidences), allocate_workspace(width, 5)
    solve_rows(row, fixed, norms, *pairs, workspace, lines, 1.0, 0.06, 1)
    system = np.eye(width) + fixed.T * (confidences - 1) @ fixed
    assert row[0] == pytest.approx(np.linalg.solve(system, fixed.T @ confidences), abs=1e-3)


@pytest.mark.parametrize(
    ("confidence", "factors", "expected"),
    [(0.5, 4, 0.01), (1, 4, 0.01), (5, 4, 2.01), (1000, 4, 5.01), (1000, 800, 2.51)],
)
def test_the_automatic_regularization_follows_the_confidences_up_to_a_cap(
    confidence, factors, expected
):
    confidences = csr_array(np.full((100, 200), confidence, np.float32))
    assert choose_regularization(confidences, factors) == pytest.approx(expected)


@needs_data
def test_with_many_factors_and_large_weights_the_default_is_as_accurate_as_implicit():
    recommenders = [{"name": name, "factors": 128} for name in ("als", "implicit-als")]
    unregularized = recommenders[0] | {"regularization": 0.01}
    workbench = Workbench(
        "hetrec-lastfm",
        protocol={"split": "random", "core": 5},
        signal="playcounts",
        recommender=[*recommenders, unregularized],
    )
    default, reference, overfitted = (workbench.compute_scores(n)["ndcg@10"] for n in range(3))
    assert default > reference - 0.003 > overfitted


def test_the_result_is_the_same_at_any_thread_count(monkeypatch):
    monkeypatch.setattr(solver, "CHUNK_WORK", 500)
    monkeypatch.setattr(solver, "MIN_CHUNK_GRAMS", 1)
    one, three = (
        fit_als(Training(weights=csr_array(create_weights()), threads=n), factors=8) for n in (1, 3)
    )
    assert np.array_equal(np.vstack(one), np.vstack(three))
    assert not np.array_equal(
        one.users, fit_als(Training(weights=csr_array(create_weights()), seed=2), factors=8).users
    )


def test_more_factors_than_users_fit_the_data_exactly():
    weights = create_weights(4, 9)
    users, items = fit_als(Training(weights=csr_array(weights)), factors=30, regularization=0)
    assert users @ items.T == pytest.approx((weights > 0).astype(float), abs=0.01)


def test_a_weight_of_zero_is_absent_from_the_fit_and_still_masked():
    def select_repeated(history):
        return history.sum(1) > 2

    def check_and_fit(training):
        assert training.weights.nnz == np.count_nonzero(training.weights.toarray()) > 0
        return fit_als(training, factors=4)

    workbench = Workbench(signal=select_repeated, recommender=check_and_fit)
    unweighted = {
        pair for pair, weight in workbench.get_weights(select_repeated).items() if not weight
    }
    assert unweighted
    assert not unweighted & {
        (user, item) for user, items in workbench.get_recommendations().items() for item in items
    }


def test_a_warm_start_reaches_the_loss_of_a_cold_start_in_fewer_iterations():
    def fit_and_count(weights, **fields):
        iterations = []
        training = Training(
            weights=csr_array(weights), progress=lambda *_: iterations.append(1), **fields
        )
        return fit_als(training, factors=10), len(iterations)

    weights = create_weights(200, 150)
    previous = fit_and_count(weights)[0]
    original = np.vstack(previous)
    weights[np.arange(150), np.arange(150)] += 15
    cold, cold_iteration_count = fit_and_count(weights)
    warm, warm_iteration_count = fit_and_count(weights, previous=previous)
    max_loss = compute_loss(weights, cold) * 1.01  # they may find different minima
    assert compute_loss(weights, warm) <= max_loss < compute_loss(weights, previous)
    assert warm_iteration_count <= cold_iteration_count / 2
    assert np.array_equal(np.vstack(previous), original)


@pytest.mark.skipif(not has_half_precision(), reason="the processor cannot convert half precision")
class TestHalfPrecision:
    @pytest.mark.parametrize(("width", "lines"), [(48, (0,) * 3), (80, None)])
    def test_rows_are_rounded_as_numpy_rounds_them(self, width, lines):
        rng = np.random.default_rng(0)
        rows = (rng.normal(size=(50, width)) * np.logspace(-9, 0, width)).astype(np.float32)
        output = np.zeros(rows.shape, np.uint16)
        copy_rows(output, rows, lines)
        assert np.array_equal(output.view(np.float16), rows.astype(np.float16))

    @pytest.mark.parametrize(("factors", "max_weight"), [(8, 1), (8, 300), (70, 30)])
    def test_a_fit_has_the_loss_of_single_precision(self, monkeypatch, factors, max_weight):
        weights = create_weights(400, 300, max_weight)
        training = Training(weights=csr_array(weights))
        options = {"factors": factors, "regularization": 1, "iterations": 10, "tolerance": 0}
        single = fit_als(training, **options)
        monkeypatch.setattr(solver, "MIN_HALF_PRECISION_WORK", 0)
        half = fit_als(training, **options)
        assert not np.array_equal(half.users, single.users)
        assert compute_loss(weights, half, 1) == pytest.approx(
            compute_loss(weights, single, 1), rel=1e-3
        )

    def test_very_large_confidences_keep_single_precision(self, monkeypatch):
        training = Training(weights=csr_array(create_weights(max_weight=3000)))
        expected = fit_als(training, factors=8)
        monkeypatch.setattr(solver, "MIN_HALF_PRECISION_WORK", 0)
        assert np.array_equal(fit_als(training, factors=8).users, expected.users)

    @pytest.mark.parametrize("regularization", [1e3, 1e5])
    def test_tiny_factors_do_not_underflow(self, monkeypatch, regularization):
        training = Training(weights=csr_array(create_weights(max_weight=1)))
        options = {"factors": 8, "regularization": regularization, "iterations": 3, "tolerance": 0}
        single = fit_als(training, **options)
        monkeypatch.setattr(solver, "MIN_HALF_PRECISION_WORK", 0)
        actual, expected = (
            u.astype(float) @ i.T for u, i in (fit_als(training, **options), single)
        )
        assert expected.max() > 0
        assert actual == pytest.approx(expected, abs=0.01 * expected.max())


def test_a_processor_without_half_precision_fits_in_single_precision(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CACHE_DIR", "kernels")
    program = (
        "from tests.builtin.test_als import *\n"
        "solver.MIN_HALF_PRECISION_WORK = 0\n"
        "assert fit_als(Training(weights=csr_array(create_weights())), factors=4).users.any()"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
