"""The `[simulation]` table."""

from collections.abc import Sequence

from benchbox.schemas.suite import SimulationSettings
from benchbox.suite.configs import DatasetConfig, MetricConfig, SimulationConfig
from benchbox.suite.resolution import PluginResolver


def resolve_simulation(
    table: object,
    datasets: Sequence[DatasetConfig],
    metrics: Sequence[MetricConfig],
    resolver: PluginResolver,
) -> SimulationConfig | None:
    errors = resolver.errors
    if not (settings := errors.validate_model(SimulationSettings, table, "simulation")):
        return None
    for protocol in (dataset.protocol for dataset in datasets):
        if protocol.split == "cold-items":
            errors.add(
                "simulation", 'with split = "cold-items", test data would decide the choices.'
            )
        if protocol.task != "top-k":
            errors.add(
                "simulation", "next-item queries are test plays, which must not affect choices."
            )
    max_k = max((metric.k for metric in metrics), default=settings.k)
    if settings.k > max_k and "k" in settings.model_fields_set:
        errors.add("simulation.k", f"may not exceed the largest k of the metrics, {max_k}.")
    settings = settings.model_copy(update={"k": min(settings.k, max_k)})
    model = resolver.resolve("choice-model", settings.choice_model, "simulation.choice_model")
    return SimulationConfig(settings, model) if model else None
