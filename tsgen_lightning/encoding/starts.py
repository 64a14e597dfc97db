"""How anonymous series start: when, and with which readings of counters such as an age.

The network would see neither the date nor more of a counter than its increments. So these are
further attributes, which are conditions of the columns but are not written.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.rule import Rule
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.io.raw import free_name
from tsgen_lightning.timeaxis.panel import Panel

_STAGGERED = 0.25
"""The deviation of the first steps, over the usual span, from which they tell series apart."""


def entry_name(roles: Roles, trained: np.ndarray) -> str:
    """For the first step, if it is to be a condition. Events are told each row's date instead."""
    first, last = roles.lives[trained].T
    staggered = first.std() > _STAGGERED * np.median(last - first)
    if roles.named or roles.panel.layout.events or not staggered:
        return ""
    return _name_for(roles.panel.axis.name, roles)


def _name_for(column: str, roles: Roles) -> str:
    return free_name(f"{column}_at_start", [*roles.panel.keys, *roles.panel.frame, *roles.static])


def with_start(rule: Rule, roles: Roles, trained: np.ndarray, columns: list[Column]) -> Rule:
    """The rule with a name for its start, if it is such a counter."""
    if roles.named or not isinstance(rule, Counter):
        return rule
    rule = replace(rule, start=_name_for(rule.column, roles))
    if rule.events:
        return rule
    steps, counts = np.unique(roles.lives[trained, 0], return_counts=True)
    since = int(steps[counts.argmax()]) if counts.max() > counts.sum() / 2 else None
    return replace(rule, since=since, rate=next(c.mean for c in columns if c.name == rule.column))


def starts_in(panel: Panel, rules: list[Rule]) -> pd.DataFrame:
    """(series, start), of the counters that the table has."""
    starts = pd.DataFrame(index=panel.keys.index)
    for rule in rules:
        if isinstance(rule, Counter) and rule.start and rule.column in panel.frame:
            readings = panel.frame[rule.column].astype(float) - rule.gain(panel.steps)
            starts[rule.start] = readings.groupby(panel.series).first()
    return starts


def with_starts(roles: Roles, rules: list[Rule], entry: str) -> Roles:
    starts = starts_in(roles.panel, rules)
    if entry:
        starts[entry] = roles.lives[:, 0].astype(float)
    return replace(roles, static=roles.static.join(starts)) if starts.shape[1] else roles
