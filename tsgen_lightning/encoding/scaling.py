"""The plain scalings of the published baselines."""

from dataclasses import replace
from typing import Literal

from tsgen_lightning.encoding.codecs import Angle, Category, Continuous
from tsgen_lightning.encoding.column import Column, width
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.spec import SeriesSpec

Scaling = Literal["fitted", "standard", "minmax"]


def with_scaling(spec: SeriesSpec, scaling: Scaling) -> SeriesSpec:
    """The spec with this scaling in place of codecs, profiles and the linear mean."""
    if scaling == "fitted":
        return spec

    def plain(column: Column) -> Column:
        if scaling == "minmax" and isinstance(column.codec, Angle | Category):
            return replace(column, codec=replace(column.codec, unit=True))
        if not column.is_numeric:
            return column
        if scaling == "standard":
            codec = Continuous(column.mean, column.deviation)
        else:
            codec = Continuous(column.least, column.most - column.least)
        return replace(column, codec=codec, knots=[])

    tracks = spec.anchors.tracks if spec.anchors else {}
    counters = {name: track for name, track in tracks.items() if name.startswith("counter")}
    anchors = spec.anchors and replace(spec.anchors, tracks=counters)
    columns = [plain(column) for column in spec.columns]
    count = width(columns)
    return replace(
        replace(spec, mean=None, shifted=[], trending=[], profiles=None, volatility=[]),
        drifts=None,
        rules=[rule for rule in spec.rules if not isinstance(rule, Hold)],
        life=spec.life and replace(spec.life, curves=[]),
        columns=columns,
        anchors=anchors,
        groups=[group for group in spec.groups if group[0] < count],
        unit_root=spec.unit_root[:count],
        window_change=spec.window_change[:count],
    )
