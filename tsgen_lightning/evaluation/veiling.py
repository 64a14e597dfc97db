"""Windows as protection lets them be shown: without what few real series have."""

from dataclasses import replace

import numpy as np

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.tables import RARE
from tsgen_lightning.population.protection import CROWD, common_range, owners


def can_be_veiled(real: Excerpt) -> bool:
    return len(np.unique(real.series)) >= CROWD


def veiled(real: Excerpt, generated: Excerpt) -> tuple[Excerpt, Excerpt]:
    """Values end where few real series reach, and rare labels become one."""
    order = np.argsort(real.series, kind="stable")
    series = real.series[order].repeat(real.values.shape[1])
    sets, categories = [real.values.copy(), generated.values.copy()], {}
    for at, name in enumerate(real.names):
        cells = real.values[order, :, at].ravel()
        if labels := real.categories.get(name):
            seen = ~np.isnan(cells)
            common = owners(cells[seen].astype(int), series[seen], len(labels)) >= CROWD
            categories[name] = [*np.array(labels, object)[common], *[RARE] * (not common.all())]
            codes = np.append(np.where(common, common.cumsum() - 1, common.sum()), np.nan)
            for values in sets:
                values[..., at] = codes[np.nan_to_num(values[..., at], nan=-1).astype(int)]
        else:
            limits = common_range(cells, series)
            for values in sets:
                values[..., at] = values[..., at].clip(*limits)
    return (
        replace(real, values=sets[0], categories=categories),
        replace(generated, values=sets[1], categories=categories),
    )


def are_shared(groups: np.ndarray, series: np.ndarray, count: int) -> np.ndarray:
    """(group,): whether enough series lie in it. `groups` is (window, ...), and -1 for none."""
    series = series.repeat(groups.size // len(series))
    within = (groups.ravel() >= 0) & (groups.ravel() < count)
    return owners(groups.ravel()[within], series[within], count) >= CROWD
