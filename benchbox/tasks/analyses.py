"""The task that runs an analysis and stores its tables and figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchbox.contracts.analysis import Study
from benchbox.errors import ExperimentError
from benchbox.runtime.cache import CacheEntry
from benchbox.schemas.artifacts import AnalysisFindings, Finding, FindingTable
from benchbox.splitting.split import LazyIds, Split
from benchbox.suite.configs import AnalysisConfig
from benchbox.tasks.features import get_features
from benchbox.tasks.preparation import get_weights, make_signal_key
from benchbox.tasks.side_tables import FilteredTables
from benchbox.tasks.source import DataSource, attribute_errors_to

if TYPE_CHECKING:
    import pandas as pd


def run_analysis(
    source: DataSource, split: Split | None, analysis: AnalysisConfig
) -> CacheEntry[AnalysisFindings]:
    def build_entry(directory: Path) -> AnalysisFindings:
        from benchbox.runtime import plotting

        study, findings = _create_study(source, split, analysis), []
        with plotting.use_style(), attribute_errors_to(analysis):
            for caption, result in validate_findings(analysis(study)):
                findings.append(finding := Finding(caption=caption))
                if hasattr(result, "savefig"):
                    finding.figure = str(len(findings))
                    plotting.save_figure(result, directory / finding.figure, source.info.simulated)
                else:
                    table = result.to_json(orient="split", index=False, double_precision=15)
                    finding.table = FindingTable.model_validate_json(table)
        return AnalysisFindings(findings=findings)

    key = source.make_key(
        "analysis",
        source.hash_config(analysis),
        source.info.simulated,
        source.config.protocol.item,
        [
            (each.label, make_signal_key(source, split, "train", each))
            for each in analysis.signals
            if split
        ],
        [(each.label, source.hash_config(each)) for each in analysis.features],
    )
    return source.cache.get_or_build(key, build_entry, AnalysisFindings)


def validate_findings(result: Any) -> list[tuple[str, Any]]:
    """Return captions with figures, or with tables whose named index has become a column."""
    import pandas as pd
    from matplotlib.figure import Figure

    if not isinstance(result, Mapping) or not all(
        isinstance(finding, pd.DataFrame | Figure) for finding in result.values()
    ):
        raise ExperimentError("must return a dict of captions and pandas frames or figures")
    return [
        (str(caption), finding if isinstance(finding, Figure) else _reset_index(finding))
        for caption, finding in result.items()
    ]


def _reset_index(table: pd.DataFrame) -> pd.DataFrame:
    is_default = table.index.name is None and table.index.dtype.kind == "i"
    return table.reset_index(drop=is_default).rename(columns=str)


def _create_study(source: DataSource, split: Split | None, analysis: AnalysisConfig) -> Study:
    import pandas as pd

    signals = pd.DataFrame()
    if split and analysis.signals:
        users, items = (pd.Index(list(LazyIds(split, axis))) for axis in ("users", "items"))
        signals["user"] = pd.Categorical.from_codes(split.get_pair_users("train"), users)
        signals["item"] = pd.Categorical.from_codes(split.get_pairs("train")[1], items)
        for signal in analysis.signals:
            signals[signal.label] = get_weights(source, split, "train", signal, analysis.signals)
    features = {config.label: get_features(source, config) for config in analysis.features}
    indexes = [set(frame.index) for frame in features.values()]
    shared = sorted(set.intersection(*indexes)) if indexes else []
    features = {label: frame.loc[shared] for label, frame in features.items()}
    return Study(signals=signals, features=features, tables=FilteredTables(source))
