"""What was understood of a table, as `fit` prints it before training."""

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.splits import Split
from tsgen_lightning.encoding.column import Column, slices
from tsgen_lightning.timeaxis.segments import Segments

_FEW_WINDOWS = 60
"""That do not overlap. Below this, early stopping soon ends the training."""


def summarise(data: Dataset, notes: list[str], split: Split) -> Group:
    spec, roles, panel = data.spec, data.roles, data.roles.panel
    notes = panel.notes + notes
    if split != "none" and not data.holds_out("test"):
        notes.append("The data is too short to hold any out: scores use training rows.")
    if (windows := spec.rows // spec.window) < _FEW_WINDOWS:
        little = f"Too little data to learn much from: {windows} windows that do not overlap."
        notes.append(f"{little} Expect the right level and spread, but little detail.")
    first, last = spec.axis.times(np.array([panel.steps.min(), panel.steps.max()])).astype(str)
    absent = Segments.covering(panel.series, panel.steps, np.inf)[0].size - len(panel.steps)
    train, val, test = np.bincount(data.subsets, minlength=3)
    cycles = ", ".join([*spec.calendar, *["trend"] * spec.trend]) or "none"
    lines = [
        f"{panel.source}: {len(panel.steps):,} rows in {len(panel.keys):,} series, "
        f"{absent:,} rows absent in gaps",
        f"Time: {spec.axis.describe()}, from {first} to {last}. Calendar conditions: {cycles}",
        f"Window: {spec.window} steps. Rows: {train:,} train, {val:,} validation, {test:,} test",
    ]
    if spec.statistics:
        lines.append(f"Statistics as conditions: {', '.join(spec.statistics)}")

    table = Table("column", "role", "kind", "range", "missing", box=None, header_style="bold")
    unit_root = [any(spec.unit_root[part]) for part in slices(spec.columns)]
    for role, columns, frame in (
        ("value", spec.columns, panel.frame),
        ("covariate", spec.covariates, panel.frame),
        ("static", spec.static, roles.static),
    ):
        for place, column in enumerate(columns):
            kind = _kind(column, unit_root=role == "value" and unit_root[place])
            extent = (
                "" if column.labels or kind == "empty" else f"{column.least:g} to {column.most:g}"
            )
            missing = f"{frame[column.name].isna().mean():.1%}"
            table.add_row(*map(Text, (column.name, role, kind, extent, missing)))
    return Group(*map(Text, lines), table, *(Text(f"Note: {note}") for note in notes))


def _kind(column: Column, unit_root: bool) -> str:
    traits = ["integer"] * column.integer + ["no fixed level"] * unit_root
    traits += [f"recorded every {period} steps" for period in column.knots[:1]]
    return ", ".join([column.codec.describe(), *traits])
