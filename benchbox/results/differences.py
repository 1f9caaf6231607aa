"""What differs between two runs' inputs, and the resource usage of their stages."""

from collections.abc import Iterator, Mapping

import pandas as pd

from benchbox.results.reader import Results
from benchbox.schemas.run_record import PluginRecord
from benchbox.schemas.system_key import AXES, SystemKey


def list_differences(old: Results, new: Results) -> list[str]:
    """Return one line per difference in environment, data, options, seeds or code."""
    return list(dict.fromkeys([*_iterate_differences(old, new), *_iterate_renamings(old, new)]))


def is_code_unchanged(old: Results, new: Results, system: SystemKey, metric: str) -> bool:
    """Whether both runs computed a value with the same code, options and data."""

    def describe_inputs(run: Results) -> object:
        record, dataset = run.record, run.record.datasets[system.dataset]
        by_axis = run.experiments[system][0].plugins.values()
        plugins = [dataset, *(each for axis in by_axis for each in axis)]
        plugins += [record.metrics[metric]] if metric else []
        plugins += [record.simulation.choice_model] if record.simulation else []
        code = [(plugin.code, plugin.options) for plugin in plugins]
        return record.environment.core, dataset.files, dataset.protocol, code

    return describe_inputs(old) == describe_inputs(new)


def get_simulation_settings(results: Results) -> dict[str, object]:
    """Return the settings of the run's feedback loop, or nothing if it has none."""
    if not (simulation := results.record.simulation):
        return {}
    model = simulation.choice_model
    options = {f"choice_model.{name}": value for name, value in model.options.items()}
    return dict(simulation) | {"choice_model": model.name} | options


def compare_stages(old: Results, new: Results) -> pd.DataFrame:
    """Return time and peak memory by stage. A total covers only the tasks that both runs ran."""
    keys = ["dataset", "stage", "task"]
    both = _get_stages(old).merge(_get_stages(new), "outer", keys, suffixes=("_old", "_new"))
    both["cached"] = both[["seconds_old", "seconds_new"]].isna().any(axis=1)
    both = both[both["cached"] == both.groupby(keys[:2])["cached"].transform("all")]
    groups = both.groupby(keys[:2], sort=False)
    seconds = groups[["seconds_old", "seconds_new"]].sum(min_count=1)
    return seconds.join(groups[["peak_bytes_old", "peak_bytes_new", "cached"]].max()).reset_index()


def _iterate_differences(old: Results, new: Results) -> Iterator[str]:
    before, after = old.record.environment, new.record.environment
    yield from _compare_values(
        "version", {"benchbox": before.benchbox}, {"benchbox": after.benchbox}
    )
    if before.core != after.core:
        yield "code: benchbox's core"
    if before.processor != after.processor:
        yield "processor: " + " → ".join(e.processor or "not recorded" for e in (before, after))
    yield from _compare_values("library", before.libraries, after.libraries)
    for label, first, second in _join(old.record.datasets, new.record.datasets):
        if files := sorted({name for name, _ in first.files.items() ^ second.files.items()}):
            yield f"data bytes: {label}: {', '.join(files[:5])}"
        protocols = (each.protocol.model_dump(mode="json") for each in (first, second))
        yield from _compare_values(f"protocol: {label}", *protocols)
        yield from _compare_plugins(label, first, second)
    yield from _compare_values("simulation", *map(get_simulation_settings, (old, new)))
    if (first_loop := old.record.simulation) and (second_loop := new.record.simulation):
        models = first_loop.choice_model, second_loop.choice_model
        if models[0].name == models[1].name and _has_changed_code(*models):
            yield f"plugin code: {models[0].name}"
    for metrics in _join(old.record.metrics, new.record.metrics):
        yield from _compare_plugins(*metrics)
    for system, olds, news in _join(old.experiments, new.experiments):
        seeds = ({"seed": list(dict.fromkeys(e.seed for e in each))} for each in (olds, news))
        yield from _compare_values(f"seeds: {system.dataset}", *seeds)
        yield from _compare_values(str(system), *({"device": e[0].device} for e in (olds, news)))
        for axis, *plugins in _join(olds[0].plugins, news[0].plugins):
            for pair in zip(*plugins, strict=False):
                yield from _compare_plugins(getattr(system, axis), *pair)


def _iterate_renamings(old: Results, new: Results) -> Iterator[str]:
    """A default label gains options when the suite gains another entry of the same plugin."""
    for axis in AXES:
        before, after = ({getattr(key, axis) for key in run.experiments} for run in (old, new))
        for removed in sorted(before - after):
            name = removed.split(" ")[0]
            if added := [label for label in sorted(after - before) if label.split(" ")[0] == name]:
                yield (
                    f"label: {removed!r} may now be {' or '.join(map(repr, added))}. "
                    f'To compare them, give it label = "{removed}"'
                )


def _get_stages(results: Results) -> pd.DataFrame:
    tasks = [(label, "", each.stages) for label, each in results.record.datasets.items()]
    tasks += [
        (each.system.dataset, f"{each.system} {each.seed} {each.fold}", each.stages)
        for each in results.record.experiments
    ]
    rows = [
        (dataset, stage, task, usage.seconds, usage.peak_bytes)
        for dataset, task, stages in tasks
        for stage, usage in stages.items()
    ]
    return pd.DataFrame(rows, columns=["dataset", "stage", "task", "seconds", "peak_bytes"])


def _compare_plugins(label: str, old: PluginRecord, new: PluginRecord) -> Iterator[str]:
    yield from _compare_values(f"options: {label}", old.options, new.options)
    for name, before, after in _join(old.libraries, new.libraries):
        yield from _compare_values("library", {name: before}, {name: after})
    if _has_changed_code(old, new):
        yield f"plugin code: {label}"


def _has_changed_code(old: PluginRecord, new: PluginRecord) -> bool:
    """A run of release 0.2.0 has only the hash of the plugin's whole module."""
    if old.definition and new.definition:
        return old.definition != new.definition
    return old.code != new.code


def _compare_values(
    prefix: str, old: Mapping[str, object], new: Mapping[str, object]
) -> Iterator[str]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield f"{prefix}: {key} {old.get(key)} → {new.get(key)}"


def _join[K, V](old: Mapping[K, V], new: Mapping[K, V]) -> Iterator[tuple[K, V, V]]:
    return ((key, old[key], new[key]) for key in old if key in new)
