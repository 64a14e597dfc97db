"""Static conditions: one row for each series."""

import numpy as np
import pandas as pd

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import find_column
from tsgen_lightning.timeaxis.panel import Panel
from tsgen_lightning.timeaxis.wide import TOTAL


def per_series(panel: Panel, names: list[str]) -> pd.DataFrame:
    """Columns that are constant in each series, apart from blanks. The id may be among them."""
    static = pd.DataFrame(index=panel.keys.index)
    for name in names:
        if name in panel.keys:
            static[name] = panel.keys[name].astype("category")
            continue
        cells = panel.frame[name]
        static[name] = cells.groupby(panel.series).first()
        usual = static[name].take(panel.series).reset_index(drop=True)
        differs = np.flatnonzero((cells.notna() & (cells != usual)).fillna(False))
        if len(differs):
            row = int(differs[0])
            raise InputError(
                f"{panel.where(row)}: the static condition {name!r} changes from {usual[row]} to "
                f"{cells[row]} within a series. A condition that varies is a covariate."
            )
    return static


def find_attributes(panel: Panel, names: list[str]) -> list[str]:
    """The columns that differ between series, but repeat one value in each. A reading that most
    series have only once, or in few of their rows, is none."""
    found, several = [], (sizes := np.bincount(panel.series)) > 1
    for name in names if len(panel.keys) > 1 else ():
        cells = panel.frame[name]
        series, codes = panel.series[seen := cells.notna().to_numpy()], cells[seen].array
        if ((np.diff(series) == 0) & np.asarray(codes[1:] != codes[:-1], bool)).any():
            continue
        counts = np.bincount(series, minlength=len(several))[several]
        filled = (counts > 1) & (2 * counts >= sizes[several])
        if 2 * filled.sum() > (counts > 0).sum() and (cells.nunique() > 1 or not counts.all()):
            found.append(name)
    return found


def without_total(table: pd.DataFrame, id_name: str, source: str, notes: list[str]) -> pd.DataFrame:
    """Without a last row that is called Total, and holds only sums and blanks."""
    if id_name not in table or len(table) < 2 or table.shape[1] < 2:
        return table
    name, rest = str(table[id_name].iloc[-1]), table.iloc[:-1]
    if not TOTAL.fullmatch(name):
        return table
    for column, cell in table.drop(columns=id_name).iloc[-1].dropna().items():
        numeric = pd.api.types.is_numeric_dtype(rest[column])
        if not (numeric and np.isclose(cell, rest[column].sum(), rtol=1e-3)):
            return table
    notes.append(f"Dropped the row {name!r} of {source}, which sums up the others.")
    return rest


def join_by_id(table: pd.DataFrame, keys: pd.DataFrame, id_name: str, source: str) -> pd.DataFrame:
    """The row of `table` for each series in `keys`, without the id."""
    header = find_column(id_name, list(table), source)
    table = table[table[header].isin(keys[id_name].astype(str))].drop_duplicates()
    ids = pd.Index(table[header].astype(str))
    if ids.has_duplicates:
        raise InputError(f"{source}: {id_name} {ids[ids.duplicated()][0]!r} has several rows.")
    rows = ids.get_indexer(keys[id_name].astype(str))
    if (rows < 0).any():
        raise InputError(f"{source} has no row for {id_name} {keys[id_name][rows.argmin()]!r}.")
    return table.drop(columns=header).take(rows).reset_index(drop=True)


def require_complete(static: pd.DataFrame, keys: pd.DataFrame, source: str) -> None:
    for name in static:
        blank = np.flatnonzero(static[name].isna())
        if len(blank):
            named = [f"{key} {str(keys[key].iloc[blank[0]])!r}" for key in keys]
            series = ", ".join(named) or f"series {blank[0] + 1}"
            raise InputError(f"{source}: the condition {name!r} is blank for {series}.")
