"""What was understood of a table, as `fit` prints it before training."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.splits import Split
from tsgen_lightning.encoding.column import Column, slices
from tsgen_lightning.encoding.rules.clock import FromTime
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.walks import Walk
from tsgen_lightning.encoding.shared import find_shared
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.io.raw import counted
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.segments import Segments

_FEW_WINDOWS = 60
"""That do not overlap. Below this, early stopping soon ends the training."""
_SLIPS = 0.05
"""A column that changes in at most this share of the series may be an attribute with typos."""


def summarise(data: Dataset, notes: list[str], split: Split) -> Group:
    spec, roles, panel = data.spec, data.given, data.given.panel
    notes = panel.notes + notes
    if split != "none" and not data.holds_out("test"):
        notes.append("The data is too short to hold any out: scores use training rows.")
    if (windows := spec.rows // spec.window) < _FEW_WINDOWS and not spec.layout.events:
        little = f"Too little data to learn much from: {windows} windows that do not overlap."
        notes.append(f"{little} Expect the right level and spread, but little detail.")
    first, last = spec.axis.times(np.array([panel.steps.min(), panel.steps.max()])).astype(str)
    absent = Segments.covering(panel.series, panel.steps, np.inf)[0].size - len(panel.steps)
    gaps = "as events" if spec.layout.events else f"{absent:,} rows absent in gaps"
    window = "" if spec.layout.events else f"Window: {spec.window} steps. "
    train, val, test = np.bincount(data.subsets, minlength=3)
    cycles = (
        ", ".join([*spec.calendar, *["holiday"] * bool(spec.holidays), *["trend"] * spec.trend])
        or "none"
    )
    lines = [
        f"{panel.source}: {len(panel.steps):,} rows in {len(panel.keys):,} series, {gaps}",
        f"Time: {spec.axis.describe()}, from {first} to {last}. Calendar conditions: {cycles}",
        f"{window}Rows: {train:,} train, {val:,} validation, {test:,} test",
    ]
    if spec.statistics:
        lines.append(f"Statistics as conditions: {', '.join(spec.statistics)}")

    if spec.steady_cycles:
        periods = ", ".join(f"{1 / frequency:.4g}" for frequency in spec.steady_cycles)
        lines.append(f"Steady cycles, in steps: {periods}")
    if len(panel.keys) > 1:
        lines.append(_series(spec))
    if spec.drifts is not None:
        lines.append("Levels drift through these dates, and stay where they are after them.")
    if spec.life is not None and spec.life.by_date:
        lines.append("Each series has its own course through these dates, and stays level after.")
    elif spec.life is not None:
        lines.append(f"Values follow a series' age{' and the time to its end' * spec.life.ends}.")
    if spec.is_sparse and not spec.layout.events:
        lines.append("Most cells are blank, so series with blanks are drawn reading by reading.")

    table = Table("column", "role", "kind", "range", "missing", box=None, header_style="bold")
    for role, columns, frame in (
        ("value", spec.columns, panel.frame),
        ("covariate", spec.covariates, panel.frame),
        ("static", spec.stated, roles.static),
    ):
        for place, column in enumerate(columns):
            kind = _kind(spec, place) if role == "value" else _traits(column)
            plain = column.codec.width and not column.is_text
            extent = f"{column.least:g} to {column.most:g}" if plain else ""
            missing = f"{frame[column.name].isna().mean():.1%}"
            shown = "attribute" if column.name in spec.attributes else role
            table.add_row(*map(Text, (column.name, shown, kind, extent, missing)))
    rules = [f"Rule {rule.kind}:{rule.column}: {rule.describe()}" for rule in spec.rules]
    rules += ["To turn a rule off, name it in --data.ignore_rules."] * bool(rules)
    found = _episodes(spec), _near_attributes(roles), _shared(roles), _hidden(data.given, spec)
    notes = [f"Note: {note}" for note in chain(*found, notes)]
    return Group(*map(Text, lines), table, *map(Text, rules + notes))


def _series(spec: SeriesSpec) -> str:
    if spec.roster is None:
        state = (
            f"protected: nothing of fewer than {CROWD} is kept"
            if spec.protected
            else "not protected"
        )
        return f"Series are anonymous, and {state}. To name them, make the id static."
    place = f", at their {' and '.join(spec.roster.position)}" if spec.roster.position else ""
    return f"Series are named{place}: each comes back as itself."


def _traits(column: Column) -> str:
    traits = ["date" if column.stamps else column.codec.describe()] + ["integer"] * column.integer
    traits += ["blank is a label"] * column.has_blank_label
    return ", ".join(traits + [f"recorded every {period} steps" for period in column.knots[:1]])


def _kind(spec: SeriesSpec, place: int) -> str:
    column, feature = spec.columns[place], slices(spec.columns)[place].start
    rules = {type(rule) for rule in spec.rules if rule.column == column.name}
    if FromTime in rules:
        return "from the time"
    if spec.episodes and column.name in spec.episodes.columns and not column.codec.width:
        return "constant but for extremes"
    text = "increments: " * (Counter in rules or Walk in rules)
    levels = {
        "no fixed level": np.flatnonzero(spec.unit_root).tolist(),
        "level shifts": spec.shifted,
        "trend": spec.trending,
        "changing volatility": [f for part in spec.volatility for f in part.group],
        "profile by series": spec.profiles.features if spec.profiles else [],
    }
    found = [name for name, features in levels.items() if column.is_numeric and feature in features]
    return text + ", ".join([_traits(column), *found])


def _near_attributes(roles: Roles) -> Iterator[str]:
    panel, most = roles.panel, _SLIPS * len(roles.panel.keys)
    for name in roles.values if most >= 1 else ():
        cells = panel.frame[name].dropna()
        series, values = panel.series[cells.index], cells.array
        changes, within = np.asarray(values[1:] != values[:-1], bool), np.diff(series) == 0
        changed = np.bincount(series[1:][changes & within]).nonzero()[0]
        if 0 < len(changed) <= most and len(set(values[~np.isin(series, changed)])) > 1:
            row = (changes & within).argmax()
            yield (
                f"{name} is no attribute, because it changes in {len(changed)} series: from "
                f"{values[row]} to {values[row + 1]} at {panel.where(cells.index[row + 1])}. "
                "If that is a typo, correct it."
            )


def _hidden(given: Roles, spec: SeriesSpec) -> Iterator[str]:
    for columns, table in (spec.stated, given.static), (spec.columns, given.panel.frame):
        for column in columns if spec.protected else ():
            name, cells = column.name, table[column.name].dropna()
            if cells.dtype != "category" or column.stamps:
                continue
            if not column.labels:
                yield f"{name} stays blank, since no {CROWD} series share a label."
            elif (share := 1 - cells.isin(column.labels).mean()) > _SLIPS:
                yield f"{share:.0%} of {name} are labels of too few series, which become others."


def _shared(roles: Roles) -> Iterator[str]:
    for name in find_shared(roles.panel, roles.values):
        yield f"{name} is the same in every series. To keep it so, make it a covariate."


def _episodes(spec: SeriesSpec) -> Iterator[str]:
    for place, name in enumerate(spec.episodes.columns if spec.episodes else ()):
        assert spec.episodes is not None
        each = [
            [row[place] for row in episode if row[place] is not None]
            for episode in spec.episodes.values
        ]
        if found := [max(np.array(cells, float), key=abs) for cells in each if cells]:
            yield (
                f"{name} has {counted(len(found), 'extreme episode')} beyond that range, reaching "
                f"{max(found, key=abs):g}. Such episodes are generated about as often."
            )
