"""What was understood of a table, as `fit` prints it before training."""

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from tsgen_lightning.tables.column import Column, slices
from tsgen_lightning.tables.roles import Roles
from tsgen_lightning.tables.runs import Runs
from tsgen_lightning.tables.spec import SeriesSpec


def summarise(spec: SeriesSpec, roles: Roles, parts: np.ndarray, notes: list[str]) -> Group:
    panel = roles.panel
    first, last = spec.axis.times(np.array([panel.steps.min(), panel.steps.max()])).astype(str)
    absent = Runs.covering(panel.series, panel.steps, np.inf)[0].size - len(panel.steps)
    train, val, test = np.bincount(parts, minlength=3)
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
    wandering = [any(spec.wandering[part]) for part in slices(spec.columns)]
    for role, columns, frame in (
        ("value", spec.columns, panel.frame),
        ("covariate", spec.covariates, panel.frame),
        ("static", spec.static, roles.static),
    ):
        for place, column in enumerate(columns):
            kind = _kind(column, wandering=role == "value" and wandering[place])
            extent = (
                "" if column.labels or kind == "empty" else f"{column.least:g} to {column.most:g}"
            )
            missing = f"{frame[column.name].isna().mean():.1%}"
            table.add_row(*map(Text, (column.name, role, kind, extent, missing)))
    return Group(*map(Text, lines), table, *(Text(f"Note: {note}") for note in notes))


def _kind(column: Column, wandering: bool) -> str:
    traits = ["integer"] * column.integer + ["no fixed level"] * wandering
    traits += [f"recorded every {period} steps" for period in column.knots[:1]]
    return ", ".join([column.codec.describe(), *traits])
