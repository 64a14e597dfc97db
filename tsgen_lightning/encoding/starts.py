"""Where the counters of anonymous series start: an age, a tenure, a register.

The network sees only a counter's increments. Its start is therefore a further attribute, which is
drawn with the others and is a condition of the other columns, but is not written.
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


def with_start(rule: Rule, roles: Roles, trained: np.ndarray, columns: list[Column]) -> Rule:
    """The rule with a name for its start, if it is such a counter."""
    if roles.named or not isinstance(rule, Counter):
        return rule
    taken = [*roles.panel.keys, *roles.panel.frame, *roles.static]
    rule = replace(rule, start=free_name(f"{rule.column}_at_start", taken))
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


def with_starts(roles: Roles, rules: list[Rule]) -> Roles:
    starts = starts_in(roles.panel, rules)
    return replace(roles, static=roles.static.join(starts)) if starts.shape[1] else roles
