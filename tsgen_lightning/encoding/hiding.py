"""The table as a protected model may see it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.codecs import Fixed
from tsgen_lightning.encoding.column import Column, as_timestamps
from tsgen_lightning.encoding.inference import find_precision
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.population.protection import common_labels, common_range, with_labels, within


def without_traces(roles: Roles, training: np.ndarray, known: list[Column]) -> Roles:
    """Without the labels and the extremes that too few `training` series have. Columns that are
    `known` to a model keep the labels that it has."""
    if not roles.protected:
        return roles
    panel, labels = roles.panel, {c.name: c.labels for c in known if not c.stamps}
    trained, cut = roles.series_in(training), {}

    def hidden(cells: pd.Series, series: np.ndarray, used: np.ndarray, clip: bool) -> pd.Series:
        if cells.dtype != "category":
            values = cells.to_numpy(float, na_value=np.nan)[used]
            low, high = common_range(values, series[used])
            inner = values[(values >= low) & (values <= high)]
            decimals, multiple = find_precision(np.unique(inner)) if len(inner) else (None, 1)
            scale = Column("", Fixed(), decimals=decimals, multiple=multiple)
            low, high = float(scale.rounded(low, np.ceil)), float(scale.rounded(high, np.floor))
            cut[str(cells.name)] = bool((values < low).any()), bool((values > high).any())
            return within(cells, series, low, high, clip)
        if cells.name in labels:
            return with_labels(cells, [*filter(None, labels[cells.name] or ())])
        common = common_labels(cells[used], series[used])
        if cells.name in roles.categorical or not (dated := as_timestamps(cells, panel.axis.zone)):
            return with_labels(cells, common)
        seconds = dated[0].numbers(cells, panel.source)
        low, high = common_range(seconds[used], series[used])
        return cells.where((seconds >= low) & (seconds <= high)).cat.remove_unused_categories()

    frame, static = panel.frame.copy(deep=False), roles.static.copy(deep=False)
    for name in roles.values + roles.covariates:
        frame[name] = hidden(frame[name], panel.series, training, name in roles.covariates)
    for name in static:
        static[name] = hidden(static[name], np.arange(len(static)), trained, clip=True)
    return replace(roles, panel=replace(panel, frame=frame), static=static, cut=cut)
