"""A run's results by group, as frames."""

import numpy as np
import pandas as pd

from benchbox.schemas.run_record import RunRecord
from benchbox.schemas.system_key import AXES

GROUP_COLUMNS = [*AXES, "grouping", "group", "size", "metric", "value", "low", "high"]
GAP_COLUMNS = [*AXES, "grouping", "group", "other_group", "metric", "gap", "p", "p_holm"]


def create_groups_frame(record: RunRecord) -> pd.DataFrame:
    rows = []
    for grouping in record.groupings:
        sizes = {group.name: group.size for group in grouping.groups}
        for system, estimates in grouping.systems:
            for each in estimates.values:
                interval = (np.nan, np.nan) if isinstance(each.interval, str) else each.interval
                group = grouping.label, each.group, sizes[each.group]
                rows.append((*system, *group, each.metric, each.value, *interval))
    types = {"size": int, "value": float, "low": float, "high": float}
    return pd.DataFrame(rows, columns=GROUP_COLUMNS).astype(types)


def create_gaps_frame(record: RunRecord) -> pd.DataFrame:
    rows = [
        (
            *system,
            grouping.label,
            test.group,
            test.other_group,
            test.metric,
            test.gap,
            None if isinstance(test.p, str) else test.p,
            test.p_holm,
        )
        for grouping in record.groupings
        for system, estimates in grouping.systems
        for test in estimates.gaps
    ]
    return pd.DataFrame(rows, columns=GAP_COLUMNS).astype(dict.fromkeys(GAP_COLUMNS[-3:], float))
