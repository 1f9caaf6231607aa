"""Verdicts on a paper's claims, from a run's means and paired tests."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchbox.evaluation.inference import ALPHA, adjust_holm
from benchbox.results.reader import Results
from benchbox.schemas.suite import Claim
from benchbox.schemas.system_key import AXES, Selector, SystemKey

HELD, NOT_HELD, INCONCLUSIVE = "held", "not held", "inconclusive"
NOT_TESTED = "not checked: a test could not run"
NOT_RUN = "not checked: the systems were not run"


class ClaimResult(NamedTuple):
    datasets: list[str]
    verdict: str
    details: str = ""


def evaluate_claim(results: Results, claim: Claim) -> Iterator[ClaimResult]:
    """Yield a verdict per data set, or one for all real data sets if the claim names no system."""
    datasets = results.record.datasets
    if claim.against or claim.stable_across:
        evaluate = _evaluate_stability if claim.stable_across else _evaluate_pairs
        for label in datasets:
            systems = [s for s in _select_systems(results, claim.system) if s.dataset == label]
            yield ClaimResult([label], *evaluate(results, systems, claim))
        return
    verdicts = {
        s: _evaluate_system(results, s, claim) for s in _select_systems(results, claim.system)
    }
    if claim.system:
        for label in datasets:
            yield ClaimResult(
                [label], _any_holds([v for s, v in verdicts.items() if s.dataset == label])
            )
        return
    # "No system leads on every data set" is the negation of "some system leads on all of them".
    real = [label for label, dataset in datasets.items() if not dataset.simulated]
    by_plugins: dict[SystemKey, list[str]] = {}
    for system in (system for system in verdicts if system.dataset in real):
        plugins = get_plugin_names(results, system)._replace(dataset="")
        by_plugins.setdefault(plugins, []).append(verdicts[system])
    leads = _any_holds(list(map(_all_hold, by_plugins.values())))
    verdict = {HELD: NOT_HELD, NOT_HELD: HELD}.get(leads, leads)
    yield ClaimResult(
        real, verdict if len(real) > 1 else "not checked: it needs two real data sets"
    )


def get_plugin_names(results: Results, system: SystemKey) -> SystemKey:
    """Return `system` with plugin names in place of labels."""
    plugins = results.experiments[system][0].plugins
    names = {axis: "+".join(plugin.name for plugin in plugins[axis]) for axis in plugins}
    return system._replace(dataset=results.record.datasets[system.dataset].name, **names)


def _select_systems(results: Results, selector: Selector) -> Iterator[SystemKey]:
    for system in results.experiments:
        keys = system, get_plugin_names(results, system)
        if all(value in [getattr(key, axis) for key in keys] for axis, value in selector.items()):
            yield system


def _evaluate_system(results: Results, system: SystemKey, claim: Claim) -> str:
    """Test whether `system` is within the claim's top ranks on each of the claim's metrics."""
    others = [s for s in results.experiments if s.dataset == system.dataset and s != system]
    if not others:
        return NOT_RUN
    verdicts = []
    for metric in claim.metrics:
        outcomes = _test_pairs(results, [(system, other) for other in others], metric)
        if outcomes.count(NOT_HELD) >= claim.within_top:
            return NOT_HELD
        is_held = len(others) - outcomes.count(HELD) < claim.within_top
        verdicts.append(HELD if is_held else NOT_TESTED if NOT_TESTED in outcomes else INCONCLUSIVE)
    return _all_hold(verdicts)


def _evaluate_pairs(results: Results, systems: list[SystemKey], claim: Claim) -> tuple[str, str]:
    """Test whether each system beats its counterpart that matches `claim.against`."""
    free = [axis for axis in AXES if axis not in claim.system | claim.against]
    pairs = [
        (system, other)
        for other in _select_systems(results, claim.against)
        for system in systems
        if other != system and all(getattr(other, a) == getattr(system, a) for a in free)
    ]
    if not pairs:
        return NOT_RUN, ""
    by_metric = [_test_pairs(results, pairs, metric) for metric in claim.metrics]
    verdicts = [_all_hold(list(outcomes)) for outcomes in zip(*by_metric, strict=True)]
    names = _name_systems([system for system, _ in pairs])
    details = (f"{name}: {verdict}" for name, verdict in zip(names, verdicts, strict=True) if name)
    return _all_hold(verdicts), "; ".join(details)


def _evaluate_stability(
    results: Results, systems: list[SystemKey], claim: Claim
) -> tuple[str, str]:
    """Test whether the means of `systems` have the smallest range across `claim.stable_across`.

    The range is compared with that of each other group of systems that has the same labels on that
    axis. Its bounds are the smallest and largest ranges that the 95% intervals allow.
    """
    axis = str(claim.stable_across)
    groups: dict[SystemKey, list[SystemKey]] = {}
    for system in results.experiments:
        if systems and system.dataset == systems[0].dataset:
            groups.setdefault(system._replace(**{axis: ""}), []).append(system)
    labels = {getattr(system, axis) for system in systems}
    groups = {
        k: group for k, group in groups.items() if {getattr(s, axis) for s in group} == labels
    }
    claimed = np.array([group[0] in systems for group in groups.values()], bool)
    if len(labels) < 2 or claimed.all() or not claimed.any():
        return NOT_RUN, ""
    summary, verdicts, details = results.summary.set_index([*AXES, "metric"]), [], []
    for metric in claim.metrics:
        rows = [summary.loc[[(*s, metric) for s in group]] for group in groups.values()]
        mean, low, high = (
            np.array([r[column] for r in rows]) for column in ("mean", "low", "high")
        )
        smallest, largest = low.max(axis=1) - high.min(axis=1), high.max(axis=1) - low.min(axis=1)
        if np.isnan(largest).any():
            verdicts.append(NOT_TESTED)
        elif (largest[~claimed] < smallest[claimed].min()).any():
            verdicts.append(NOT_HELD)
        else:
            is_held = largest[claimed].max() < smallest[~claimed].min()
            verdicts.append(HELD if is_held else INCONCLUSIVE)
        ranges = zip(_name_systems(list(groups)), np.ptp(mean, axis=1), strict=True)
        digits = results.record.table.digits
        details.append(f"range of {metric}: {', '.join(f'{n} {r:.{digits}f}' for n, r in ranges)}")
    return _all_hold(verdicts), "; ".join(details)


def _test_pairs(
    results: Results, pairs: list[tuple[SystemKey, SystemKey]], metric: str
) -> list[str]:
    """Return for each pair whether its first system is better, after Holm's correction."""
    means, sign = results.means, results.record.metrics[metric].sign
    leads = [sign * (means[*first, metric] - means[*second, metric]) for first, second in pairs]
    p_values = adjust_holm(np.array([results.get_p_value(*pair, metric) for pair in pairs]))
    return [
        (HELD if lead > 0 else NOT_HELD)
        if p < ALPHA
        else NOT_TESTED
        if np.isnan(p)
        else INCONCLUSIVE
        for lead, p in zip(leads, p_values, strict=True)
    ]


def _name_systems(systems: list[SystemKey]) -> list[str]:
    """Return each system's labels on the axes in which `systems` differ."""
    varying = [index for index in range(len(AXES)) if len({s[index] for s in systems}) > 1]
    return [" / ".join(system[index] for index in varying) for system in systems]


def _all_hold(verdicts: list[str]) -> str:
    return NOT_HELD if NOT_HELD in verdicts else next((v for v in verdicts if v != HELD), HELD)


def _any_holds(verdicts: list[str]) -> str:
    if not verdicts:
        return NOT_RUN
    return HELD if HELD in verdicts else next((v for v in verdicts if v != NOT_HELD), NOT_HELD)
