"""Names for what a network is given, by which another table's network can take over its weights."""

from typing import Any

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.life import LIFE_WIDTH
from tsgen_lightning.timeaxis.calendar import WIDTHS


def channels_of(spec: SeriesSpec) -> tuple[list[Any], list[Any], list[Any]]:
    """What each feature, static condition and per-step condition stands for."""

    def of(columns: list[Column]) -> list[Any]:
        return [
            (c.name, c.labels[i] if c.labels else i)
            for c in columns
            for i in range(-c.codec.width, 0)
        ]

    calendar = [("calendar", name, i) for name in spec.calendar for i in range(WIDTHS[name])]
    own = of(spec.columns) + [("change", rule.column) for rule in spec.rules_of(Hold)]
    return (
        own + [("size", own[v.group[0]]) for v in spec.volatility],
        of(spec.static_conditions) + [(own[feature], i) for feature, i in spec.told],
        calendar
        + spec.marks
        + of(spec.covariates)
        + [("life", i) for i in range(LIFE_WIDTH) if spec.life]
        + [
            ("habit", own[feature]) for feature in (spec.profiles.features if spec.profiles else ())
        ],
    )
