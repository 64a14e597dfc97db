"""Fit each column on its own: its missing values, its rules, its extremes and its codec."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.encoding.codecs import Category, Fixed, QuantileTransform
from tsgen_lightning.encoding.column import Column, as_timestamps
from tsgen_lightning.encoding.error_codes import find_error_codes
from tsgen_lightning.encoding.extremes import are_predicted, find_extremes
from tsgen_lightning.encoding.inference import are_far, find_precision, infer_column
from tsgen_lightning.encoding.interpolated import find_knots
from tsgen_lightning.encoding.rules.clock import FromTime, TimeFields, find_second_time
from tsgen_lightning.encoding.rules.counters import find_counter
from tsgen_lightning.encoding.rules.holds import find_hold
from tsgen_lightning.encoding.rules.rule import Recoding, Rule, changes_of
from tsgen_lightning.encoding.rules.zeros import find_zero_hours
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import counted
from tsgen_lightning.population.protection import off_rare_values, without_own_repeats

_KNOT_ROWS = 500_000
"""The most that are searched for the knots of an interpolated column."""


class ColumnFitter:
    """Collects `notes`, `rules` and `extremes` as it goes. Fit the values before the covariates.

    Args:
        searched: The rows that rare extremes are taken from.
        sample: The training rows that rules are searched in.
        calendar: The cycles that rules may follow.
        plain: Leave all that varies to the network.
    """

    def __init__(
        self,
        roles: Roles,
        training: np.ndarray,
        searched: np.ndarray,
        sample: np.ndarray,
        window: int,
        calendar: list[str],
        plain: bool,
    ) -> None:
        self.roles, self.training, self.sample = roles, training, sample
        self.window, self.plain, self.panel = window, plain, roles.panel
        self.searched, self.calendar = searched, calendar
        self.notes: list[str] = []
        self.rules: list[Rule] = []
        self.extremes: dict[str, pd.Series] = {}
        self.modelled: list[np.ndarray] = []
        """Each value column in the sample, as the network sees it."""
        self._predictors: set[str] = set()
        self._some = some = sample[:: 1 + len(sample) // 100_000]
        self._fields = TimeFields(
            self.panel.axis, self.panel.steps[some], self.panel.frame.take(some)
        )

    def static(self, cells: pd.Series, trained: np.ndarray) -> Column:
        name = str(cells.name)
        if cells.dtype != "category":
            return self._inferred(cells, cells.to_numpy(float, na_value=np.nan)[trained])
        if name not in (*self.panel.keys, *self.roles.categorical) and (
            dated := as_timestamps(cells, self.panel.axis.zone)
        ):
            if len(dated) > 1:
                raise InputError(
                    f"{name!r} holds dates such as {cells.iloc[0]}, with the day or the month "
                    "first. Write them as 2030-01-31."
                )
            fitted = self._inferred(cells, dated[0].numbers(cells, self.panel.source)[trained])
            return replace(fitted, stamps=dated[0].stamps)
        column = _category(cells, limits.MANY_CATEGORIES, 0)
        if name not in self.panel.keys and len(column.labels or ()) == len(cells) > 2:
            self.notes.append(
                f"{name} has another label for every series, so no new series can be generated. "
                "Leave it out if it is only a name."
            )
        return column

    def covariate(self, cells: pd.Series) -> Column:
        if cells.dtype == "category":
            return _category(cells, limits.CATEGORIES)
        values, codes = self._usable(cells)
        values[~self.training] = np.nan
        if cells.name not in self._predictors:
            values[find_extremes(values, self.panel.series, self.window)] = np.nan
        return replace(self._inferred(cells, values), error_codes=codes)

    def value(self, cells: pd.Series) -> Column:
        name, panel = str(cells.name), self.panel
        recoding: Recoding | None = None
        if cells.dtype != "category":
            values, codes = self._usable(cells)
            column = Column(
                name,
                Fixed(),
                usable=list(self.roles.bounds.get(name, (-np.inf, np.inf))),
                error_codes=codes,
            )
        elif (
            name not in self.roles.categorical
            and (
                found := find_second_time(
                    cells.take(self.sample), panel.axis, panel.steps[self.sample]
                )
            )
            and self._keeps(found[1])
        ):
            column, recoding = found
            values = recoding.modelled(
                column.numbers(cells, panel.source), panel.axis, panel.steps, panel.series
            )
        else:
            column = self._labels(cells)
            values = (
                column.numbers(cells, panel.source)
                if column.labels
                else np.full(len(cells), np.nan)
            )
        values[~self.searched] = np.nan

        timed = self._fields.find(name, values[self._some], column.labels)
        if timed and self._keeps(timed[0], first=True):
            self.modelled.append(values[self.sample])
            return self._settled(cells, column, timed[1])
        if (
            not column.is_text
            and not self.plain
            and (counter := find_counter(name, values[self.training], panel.series[self.training]))
            and self._keeps(counter := replace(counter, events=panel.layout.events))
        ):
            recoding = counter
            level = infer_column(
                name, values[self.sample], integer=cells.dtype == "Int64", condition=True
            )
            values = counter.modelled(values, panel.axis, panel.steps, panel.series)
            values = replace(level, multiple=1).rounded(values)
        if not column.labels:
            column = self._numeric(cells, column, values, recoding)
        self.modelled.append(values[self.sample])
        return column

    def _labels(self, cells: pd.Series) -> Column:
        if not self.panel.layout.events:
            return _category(cells, limits.CATEGORIES)
        column = _category(cells, limits.MANY_CATEGORIES)
        if column.labels and len(column.labels) > limits.CATEGORIES:
            return replace(column, codec=Category(column.labels, numbered=True))
        return column

    def _settled(self, cells: pd.Series, column: Column, labels: list[str] | None) -> Column:
        """A column that follows from the time needs no feature."""
        if labels:
            return Column(column.name, Category(labels, drawn=False))
        return replace(column, integer=cells.dtype == "Int64")

    def _numeric(
        self, cells: pd.Series, column: Column, values: np.ndarray, recoding: Recoding | None
    ) -> Column:
        """Blanks the held-out `values`, and the extremes that become episodes."""
        name, panel = column.name, self.panel
        places = find_extremes(values, panel.series, self.window)
        far = (
            np.flatnonzero(are_far(values)) if self.roles.covariates and not len(places) else places
        )
        predictors = {
            n
            for n in self.roles.covariates
            if len(far) and are_predicted(far, _codes(panel.frame[n]))
        }
        self._predictors |= predictors
        if len(places) and not (predictors or self.plain or panel.layout.events):
            self.extremes[name] = pd.Series(values[places], places)
            values[places] = np.nan
        values[~self.training] = np.nan
        fresh = values if recoding or panel.layout.events else self._unless_held(name, values)
        infer = partial(
            infer_column,
            name,
            without_own_repeats(fresh, panel.series) if self.roles.protected else fresh,
            integer=cells.dtype == "Int64",
            period=self.roles.circular.get(name),
            bounds=(-np.inf, np.inf) if recoding else (column.usable[0], column.usable[1]),
            predicted=bool(predictors),
            cut=(False, False) if recoding else self.roles.cut.get(name, (False, False)),
        )
        fitted = infer()
        if fitted.is_numeric and not (recoding or panel.layout.events):
            first = slice(_KNOT_ROWS)
            if knots := find_knots(
                values[first], panel.series[first], panel.steps[first], fitted.unit
            ):
                fitted = replace(
                    infer(recorded=values[panel.steps % knots[0] == knots[1]]), knots=knots
                )
        if self.roles.protected and isinstance(codec := fitted.codec, QuantileTransform):
            moved = off_rare_values(codec.knots, values, panel.series)
            fitted = replace(fitted, codec=replace(codec, knots=moved))
        if name in self.extremes and not fitted.codec.width:
            decimals, multiple = find_precision(np.unique([*self.extremes[name], fitted.least]))
            fitted = replace(fitted, decimals=decimals, multiple=multiple)
        zero = find_zero_hours(
            name, values[self.sample], panel.axis, panel.steps[self.sample], self.calendar
        )
        if zero and fitted.is_numeric and not column.stamps:
            self._keeps(zero, first=True)
        return replace(
            fitted,
            usable=column.usable,
            error_codes=column.error_codes,
            stamps=column.stamps,
            integer=fitted.integer and not column.stamps,
        )

    def _unless_held(self, name: str, values: np.ndarray) -> np.ndarray:
        """If the column is held, each value counts once, so that none passes for a point mass."""
        rows, panel = self.sample, self.panel
        hold = find_hold(name, values[rows], panel.steps[rows], panel.series[rows], self.window)
        if hold is None or self.plain or name in self.roles.circular or not self._keeps(hold):
            return values
        return np.where(changes_of(values, panel.steps, panel.series) == 0, np.nan, values)

    def _keeps(self, rule: Rule, first: bool = False) -> bool:
        if kept := not rule.is_ignored(self.roles.ignored) and not (
            self.plain and isinstance(rule, FromTime)
        ):
            self.rules.insert(0 if first else len(self.rules), rule)
        return kept

    def _inferred(self, cells: pd.Series, values: np.ndarray) -> Column:
        name, integer = str(cells.name), cells.dtype == "Int64"
        return infer_column(
            name, values, integer=integer, period=self.roles.circular.get(name), condition=True
        )

    def _usable(self, cells: pd.Series) -> tuple[np.ndarray, list[float]]:
        """The values without error codes and broken bounds, and those codes."""
        name, values = str(cells.name), cells.to_numpy(float, na_value=np.nan, copy=True)
        low, high = bounds = self.roles.bounds.get(name, (-np.inf, np.inf))
        if (broken := (values < low) | (values > high)).any():
            values[broken] = np.nan
            if np.isnan(values[self.training]).all():
                raise InputError(
                    f"No training value of {name!r} is within its bounds {list(bounds)}."
                )
            rows = counted(int(broken.sum()), "row")
            self.notes.append(
                f"The bounds of {name} are broken in {rows}; those cells count as missing."
            )
        # Within bounds that the user has given, any value is a reading.
        codes = [code for code in find_error_codes(values) if not np.isfinite(bounds[code > 0])]
        for code in codes:
            rows = counted(int((values == code).sum()), "row")
            self.notes.append(
                f"{name} has the error code {code:g} in {rows}; those cells count as missing."
            )
            values[values == code] = np.nan
        return values, codes


def _codes(cells: pd.Series) -> np.ndarray:
    return (cells.cat.codes if cells.dtype == "category" else cells).to_numpy(
        float, na_value=np.nan
    )


def _category(cells: pd.Series, limit: int, blanks: float = 0.5) -> Column:
    """A condition must know the labels of held-out rows too, or they could not be drawn.
    A blank is a label if more than that share of the cells are."""
    name, labels = str(cells.name), sorted(cells.dropna().unique())
    remedy = "Leave it out with values, or make it the id or the time."
    limits.check(f"The number of categories in {name!r}", len(labels), limit, remedy)
    if not labels:
        return Column(name, Fixed())
    return Column(name, Category([""] * bool(cells.isna().mean() > blanks) + labels))
