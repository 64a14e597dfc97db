"""The whole tables that are judged: who their series are, and what may be shown of them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.datamodules.roles import usual_position
from tsgen_lightning.encoding.column import as_timestamps
from tsgen_lightning.encoding.conditions import find_attributes
from tsgen_lightning.encoding.error_codes import find_error_codes
from tsgen_lightning.encoding.roster import FEWEST_ANONYMOUS
from tsgen_lightning.metrics.whole.records import Records, changes_within, mean_by
from tsgen_lightning.population.protection import CROWD, owners
from tsgen_lightning.timeaxis.calendar import YEAR_SECONDS
from tsgen_lightning.timeaxis.panel import SAMPLE, Panel

RARE = "(rare)"
"""It stands for the labels that protection hides."""
_ALIKE = 4
"""Standard errors of a rank correlation, from which series resemble their namesakes."""


@dataclass(frozen=True)
class Tables:
    real: Records
    """What the generator may have seen."""
    generated: Records
    holdout: Records | None
    named: bool
    protected: bool
    ids: list[str]
    """Of the real series."""
    real_ids: float | None
    """The share of generated series that carry a real one's id, if both tables have ids."""
    numbered: bool
    """Whether the generated ids are running numbers, which meet real ones by accident."""
    position: pd.DataFrame | None
    """Longitude and latitude of the real series."""
    without_holdout: str = "give --holdout, real series that the generator never saw"
    """Why there is none, or what would mend that."""


def are_named(real: Panel, synthetic: Panel) -> bool:
    """Series with a position are places, and a few are too few to hide in."""
    placed = any(usual_position(panel.frame) for panel in (real, synthetic))
    return placed or len(real.keys) < FEWEST_ANONYMOUS


def tables_of(
    panels: list[Panel],
    values: list[np.ndarray],
    namesakes: list[np.ndarray],
    like: Excerpt,
    named: bool,
    protected: bool,
) -> Tables:
    """The lists hold the real table, the synthetic one, and perhaps the held-out one."""
    real, synthetic = panels[:2]
    constant = find_attributes(real, [name for name in real.frame if name in synthetic.frame])
    places = {name: at for at, name in enumerate(like.names) if name not in constant}
    plain = [name for name in places if name not in like.categories]
    codes = {name: find_error_codes(values[0][:, places[name]]) for name in plain}
    tables = []
    for panel, cells, owner in zip(panels, values, namesakes, strict=True):
        columns = {name: _without(cells[:, at], codes.get(name)) for name, at in places.items()}
        held = [name for name in constant if name in panel.frame]
        sample = pd.factorize(panel.keys[SAMPLE])[0] if SAMPLE in panel.keys else 0
        records = Records(
            columns,
            panel.series.astype(np.intp, copy=False),
            panel.steps,
            panel.axis,
            _attributes(panel, held, real),
            np.zeros(len(panel.keys), int) + sample,
            owner,
            like.periods,
            {name: labels for name, labels in like.categories.items() if name in places},
            real.layout.events,
            {n: changes_within(_numbers(panel.frame[n]), panel.series).mean() for n in held},
        )
        tables.append(records)

    has_ids = bool(real.id_name and synthetic.id_name and real.window is None)
    alike = has_ids and _resemble_namesakes(*tables[:2])
    numbered = (
        has_ids and not named and not alike and _are_running(synthetic.keys[synthetic.id_name])
    )
    real_ids = (0.0 if numbered else float((namesakes[1] >= 0).mean())) if has_ids else None
    if not (named or alike):
        tables[1] = replace(tables[1], owner=np.full(tables[1].count, -1))
    if not (tables[1].owner >= 0).all():
        tables[0] = replace(tables[0], owner=np.arange(tables[0].count))
    return Tables(
        tables[0],
        tables[1],
        tables[2] if tables[2:] else None,
        named,
        protected,
        real.keys[real.id_name].tolist() if real.id_name else [],
        real_ids,
        numbered,
        None if protected else _position(real, synthetic, namesakes[1]),
    )


def _numbers(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return np.where(cells.isna(), np.nan, cells.cat.codes)
    return cells.to_numpy(float, na_value=np.nan)


def _without(cells: np.ndarray, codes: list[float] | None) -> np.ndarray:
    return np.where(np.isin(cells, codes), np.nan, cells) if codes else cells


def _attributes(panel: Panel, names: list[str], real: Panel) -> pd.DataFrame:
    """Each series' first value of each. Dates become years."""
    found = pd.DataFrame(index=range(len(panel.keys)))
    for name in names:
        cells = panel.frame[name].groupby(panel.series).first()
        if not isinstance(cells.dtype, pd.CategoricalDtype):
            found[name] = cells.to_numpy(float, na_value=np.nan)
        elif (dated := as_timestamps(real.frame[name], None)) and as_timestamps(cells, None):
            found[name] = 1970 + dated[0].numbers(cells, panel.source) / YEAR_SECONDS
        else:
            found[name] = cells.astype(object)
    return found


def _are_running(ids: pd.Series) -> bool:
    """Whether they count from 0 or 1, after any common prefix."""
    parts = ids.drop_duplicates().str.extract(r"^(\D*)(\d{1,15})$")
    if parts[0].nunique() != 1 or parts[1].isna().any():
        return False
    numbers = parts[1].astype(np.int64)
    return bool(numbers.min() <= 1 and np.ptp(numbers) < len(numbers))


def _resemble_namesakes(real: Records, generated: Records) -> bool:
    shared = generated.owner >= 0
    count = len(np.unique(generated.owner[shared]))
    if count < FEWEST_ANONYMOUS / 2:
        return False
    one, other = (
        pd.DataFrame({n: mean_by(t.series, c) for n, c in t.columns.items()} | {"": t.sizes})
        for t in (real, generated)
    )
    one, other = one.take(generated.owner[shared]), other[shared]
    varied = (one.nunique() > 1) & (other.nunique() > 1)
    one, other = (part.loc[:, varied].rank().reset_index(drop=True) for part in (one, other))
    return bool(one.corrwith(other).max() > min(_ALIKE / count**0.5, 0.9))


def _position(real: Panel, synthetic: Panel, owner: np.ndarray) -> pd.DataFrame | None:
    """From whichever table has it."""
    for panel, numbers in ((real, np.arange(len(real.keys))), (synthetic, owner)):
        if names := usual_position(panel.frame):
            position = panel.frame[names].groupby(numbers[panel.series]).first().astype(float)
            return position.reindex(range(len(real.keys)))
    return None


def without_rare_labels(tables: list[Records]) -> list[Records]:
    """With one label in place of all that few of the first table's series have. An
    attribute that has no other, such as a name, is left out."""
    real, merged = tables[0], []
    common = {}
    for name, labels in real.categories.items():
        seen = ~np.isnan(codes := real.columns[name])
        common[name] = owners(codes[seen].astype(int), real.series[seen], len(labels)) >= CROWD
    categories = {
        name: [*np.where(common[name], labels, RARE).tolist(), RARE]
        for name, labels in real.categories.items()
    }
    counts = {name: cells.value_counts() for name, cells in real.attributes.items()}
    for table in tables:
        columns, attributes = dict(table.columns), table.attributes.copy()
        for name, kept in common.items():
            rare = np.isin(columns[name], np.flatnonzero(~kept))
            columns[name] = np.where(rare, len(kept), columns[name])
        for name, cells in table.attributes.select_dtypes(exclude="number").items():
            known = cells.map(counts[name]) >= CROWD
            attributes[name] = cells.where(known | cells.isna(), RARE)
            if not (counts[name] >= CROWD).any():
                del attributes[name]
        merged.append(replace(table, columns=columns, attributes=attributes, categories=categories))
    return merged
