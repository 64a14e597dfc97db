"""A table of prices, one in each column, as so many series: together they show more than alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.metrics.whole.records import Records
from tsgen_lightning.metrics.whole.signals import Signals, as_changes
from tsgen_lightning.metrics.whole.study import Study

_MOST_ROWS = 2**21


def pooled_changes(study: Study, names: list[str]) -> Iterator[Signals]:
    """`names` are the columns whose changes are scored. Each change is in its real deviation."""
    tables = [side.records for side in study.sides]
    names = names[: _MOST_ROWS // max(len(table.steps) for table in tables)]
    if len(names) < 2 or tables[0].count > 1:
        return
    columns = []
    for name in names:
        if found := as_changes(study, name, [table.columns[name] for table in tables]):
            columns.append([part / np.nanstd(found[1][0]) for part in found[1]])
    count = len(columns)
    real, generated = (
        Records(
            {"": np.concatenate([column[side] for column in columns])},
            np.concatenate([table.series + at * table.count for at in range(count)]),
            np.tile(table.steps, count),
            table.axis,
            pd.DataFrame(index=range(count * table.count)),
            np.tile(np.arange(table.count), count),
            np.arange(count).repeat(table.count),
        )
        for side, table in enumerate(tables)
    )
    pooled = Study(real, generated, named=True)
    label = f"change ({names[0]} and {count - 1} more, in standard deviations)"
    cells = [side.records.columns[""] for side in pooled.sides]
    yield Signals(pooled, "", label, cells, "change")
