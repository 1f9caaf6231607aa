"""Regression from item features to emotion ratings, with cross-validated model selection."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from benchbox import InputError

type Matrix = NDArray[np.float64]

INNER_FOLD_COUNT, NEIGHBOUR_COUNT, RATING_LEVEL_COUNT = 4, 15, 4
#: Kernel ridge regression takes quadratic memory and cubic time in the number of rated items.
MAX_KERNEL_ITEMS = 5_000
#: The exponents tried for non-negative features; 0 stands for the logarithm.
EXPONENTS = (0, 0.25, 0.5, 1)


class EmotionPredictor:
    """Predicts the ratings of all items. It holds no rating besides those of `rated`.

    Args:
        features: float array of shape (items, features).
        rated: int array of shape (rated items,): row indices into `features`.
        ratings: float array of shape (rated items, emotions).
        groups: array of shape (rated items,). No group spans two folds of the model selection.
        seed: The seed of the folds and of the trees.
    """

    def __init__(
        self,
        features: Matrix,
        rated: NDArray[np.intp],
        ratings: Matrix,
        groups: NDArray[Any],
        seed: int,
    ) -> None:
        if (group_count := len(np.unique(groups))) < INNER_FOLD_COUNT:
            raise InputError(
                f"fitting needs rated items with features from at least {INNER_FOLD_COUNT} "
                f"artists or items; found {group_count}."
            )
        self._features, self._rated, self._seed = features, rated, seed
        self._mean = ratings.mean(axis=0)
        self._targets = ratings - self._mean
        self._bounds = ratings.min(), ratings.max()
        splitter = GroupKFold(INNER_FOLD_COUNT, shuffle=True, random_state=seed)
        self._folds = list(splitter.split(rated, groups=groups))
        self._residuals: dict[str, Matrix] = {}

    def predict(self, model: str) -> Matrix:
        """Return an array of shape (items, emotions), within the range of the known ratings."""
        # On matrices this small, threads cost more than they save, above all on a busy machine.
        with threadpool_limits(1):
            residuals = self._predict_residuals(model)
        return np.asarray((residuals + self._mean).clip(*self._bounds))

    def _predict_residuals(self, model: str) -> Matrix:
        if model not in self._residuals:
            self._residuals[model] = {
                "mean": lambda: np.zeros((len(self._features), len(self._mean))),
                "ridge": lambda: self._apply_model(self._ridge[1]),
                "kernel-ridge": self._predict_kernel_ridge,
                "extra-trees": self._predict_extra_trees,
                "label-spreading": self._spread_labels,
                "ensemble": self._predict_ensemble,
            }[model]()
        return self._residuals[model]

    @cached_property
    def _ridge(self) -> tuple[Matrix, GridSearchCV]:
        """The transformed features that suit ridge regression best, which all models then use."""
        best = None
        for exponent in EXPONENTS if self._features.min() >= 0 else (1,):
            inputs = _transform_features(self._features, exponent)
            search = self._search_grid(Ridge(), inputs, alpha=np.logspace(0, 3, 7))
            if best is None or search.best_score_ > best[1].best_score_:
                best = inputs, search
        assert best
        return best

    def _search_grid(self, estimator: Any, inputs: Matrix, **grid: Any) -> GridSearchCV:
        search = GridSearchCV(estimator, grid, scoring="neg_mean_squared_error", cv=self._folds)
        return search.fit(inputs[self._rated], self._targets)

    def _apply_model(self, estimator: Any) -> Matrix:
        inputs = self._ridge[0]
        return np.vstack([estimator.predict(inputs[b]) for b in gen_batches(len(inputs), 4096)])

    def _predict_kernel_ridge(self) -> Matrix:
        if len(self._rated) > MAX_KERNEL_ITEMS:
            raise InputError(
                f"kernel-ridge and ensemble take at most {MAX_KERNEL_ITEMS:,} rated items; found "
                f'{len(self._rated):,}. Use "ridge" or "extra-trees".'
            )
        inputs = self._ridge[0]
        grid = {"gamma": np.array([0.1, 0.3, 1]) / inputs.shape[1], "alpha": [0.1, 0.3, 1, 3]}
        return self._apply_model(self._search_grid(KernelRidge(kernel="rbf"), inputs, **grid))

    def _predict_extra_trees(self) -> Matrix:
        trees = ExtraTreesRegressor(min_samples_leaf=3, max_features=1 / 3, random_state=self._seed)
        return self._apply_model(trees.fit(self._ridge[0][self._rated], self._targets))

    def _predict_ensemble(self) -> Matrix:
        members = "ridge", "kernel-ridge", "extra-trees"
        return np.asarray(np.mean([self._predict_residuals(model) for model in members], axis=0))

    def _spread_labels(self) -> Matrix:
        """Spread each emotion's rating quartiles over a kNN graph of rated and unrated items."""
        inputs = self._ridge[0]
        graph = kneighbors_graph(inputs, min(NEIGHBOUR_COUNT, len(inputs) - 1))
        graph = graph.maximum(graph.T)
        spreading = LabelSpreading(lambda *_: graph.copy(), alpha=0.8, max_iter=100)
        columns = []
        for targets in self._targets.T:
            edges = np.quantile(targets, np.linspace(0, 1, RATING_LEVEL_COUNT + 1)[1:-1])
            labels = np.full(len(inputs), -1)
            labels[self._rated] = levels = np.searchsorted(edges, targets)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                spreading.fit(inputs, labels)
            level_means = [targets[levels == level].mean() for level in spreading.classes_]
            columns.append(spreading.label_distributions_ @ level_means)
        return np.column_stack(columns)


def _transform_features(features: Matrix, exponent: float) -> Matrix:
    if exponent:
        transformed = features**exponent
    else:  # a zero counts as half of the smallest positive value
        transformed = np.log(features.clip(features[features > 0].min(initial=1) / 2))
    return np.asarray(StandardScaler().fit_transform(transformed))
