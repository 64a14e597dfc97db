"""Series that meet `--targets`.

The sketch is moved until the windows drawn from it nearly have the totals, so that the other
columns respond as the network has learned. What is left is shared out among the period's rows.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.encoding.column import slices
from tsgen_lightning.encoding.features import encode_rows
from tsgen_lightning.encoding.rules.order import Order
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.canvas import Canvas
from tsgen_lightning.generation.filling import Filling, by_segment
from tsgen_lightning.generation.gaps import Tiling
from tsgen_lightning.generation.guidance import change_for, intervals_around
from tsgen_lightning.generation.incomplete import Incomplete
from tsgen_lightning.generation.plan import Drawer, Sampling
from tsgen_lightning.generation.targets import Targets, read_targets
from tsgen_lightning.generation.totals import Totals
from tsgen_lightning.io.sources import Source
from tsgen_lightning.timeaxis.segments import Segments

_BENDS = 2
"""How often the continuous features are bent, after the last draw."""
_TAIL = 0.15
"""The share of its range by which a scaled value may pass the data's, if its mean allows."""


class Aiming(Filling):
    state_cells, draws = 2**21, 3

    def __init__(
        self, model: Drawer, table: Incomplete, sampling: Sampling, source: Source
    ) -> None:
        super().__init__(model, table, sampling)
        targets = read_targets(self.spec, self.request, source)
        self.source = targets.source
        self.totals = [self._totals(targets, own) for own in range(len(self.request.segments))]
        for place in {place for place, _ in targets.values}:
            means = [totals[place].means for totals in self.totals if place in totals]
            self.spec.columns[place].warn_if_far(np.concatenate([[], *means]))
        chains = self.spec.order + [rule.names for rule in self.spec.rules_of(Order)]
        names = self.spec.names
        self.order = [
            (names.index(low), names.index(high))
            for chain in chains
            for low, high in combinations(chain, 2)
            if low in names and high in names
        ]

    def _check_model(self) -> None:
        self._require_completion("meet targets")

    def _totals(self, targets: Targets, segment: int) -> dict[int, Totals]:
        """By column. Refuses those that no values can meet."""
        request, found = self.request, {}
        own = slice(*np.searchsorted(targets.segment, [segment, segment + 1]))
        places = slice(*request.segments.offsets[segment : segment + 2])
        counted = np.ones(places.stop - places.start, bool)
        if request.source_rows is not None:
            counted = request.source_rows[places] >= 0
        for place in sorted({place for place, _ in targets.values}):
            kinds = [kind for column, kind in targets.values if column == place]
            values = np.stack([targets.values[place, kind][targets.row[own]] for kind in kinds])
            kind, pair = np.nonzero(~np.isnan(values))
            if not len(pair):
                continue
            column = self.spec.columns[place]
            periods = targets.begin[own][pair], targets.end[own][pair]
            of_mean = np.array(kinds)[kind] == "mean"
            found[place] = totals = Totals(
                column, *periods, values[kind, pair], of_mean, counted, self.given[places, place]
            )
            if (wrong := totals.out_of_bounds()).any():
                which, at = kind[wrong.argmax()], pair[wrong.argmax()]
                raise InputError(
                    f"{self.source}: {column.name}_{kinds[which]} is {values[which, at]:g} in row "
                    f"{targets.row[own][at] + 1}, which cannot be met: the column lies from "
                    f"{column.low:g} to {column.high:g}, and observed cells do not change."
                )
            if totals.are_contradictory():
                raise InputError(
                    f"{self.source}: targets of {column.name} for periods that overlap contradict "
                    f"each other or the column's bounds{self._for_series(segment)}."
                )
        return found

    def _for_series(self, segment: int) -> str:
        if (name := self.request.id_name) is None:
            return ""
        series = self.request.segments.series[segment]
        return f", for {name} {str(self.request.series[name].iloc[series])!r}"

    def _is_sketched(self, tiling: Tiling) -> bool:
        return True

    def _completed(self, canvas: Canvas, written: Segments) -> Callable[[np.ndarray], np.ndarray]:
        assert canvas.sketch is not None
        smooth, places = self.spec.features_of(Continuous), np.arange(written.size)
        inside = np.arange(canvas.state.shape[1]) < written.lengths[:, None]
        for turn in range(self.draws + _BENDS):
            if turn < self.draws:
                features = self._features(canvas, written)
            if turn + 1 < self.draws:
                canvas.sketch += self._change(canvas, written, features, np.ones_like(smooth))
            elif turn >= self.draws:
                bend = self._change(canvas, written, features, smooth) @ self.sketcher.mixing.T
                features += (bend * smooth * np.isnan(canvas.state))[inside][:, : features.shape[1]]
        numbers = self._decoded(canvas, written, features, places)
        met = self._met(canvas, written, features, numbers, final=True)
        # The other columns are decoded again, to keep their rules with these.
        given = np.where(np.isnan(met), self.given[self._places(canvas, written)], met)
        return self._decoded(canvas, written, features, places, given).__getitem__

    def _change(
        self, canvas: Canvas, written: Segments, features: np.ndarray, aimed: np.ndarray
    ) -> np.ndarray:
        """What to add to the sketch, for the targets of the `aimed` features."""
        numbers = self._decoded(canvas, written, features, np.arange(written.size))
        on, position = written.locate(np.arange(written.size))
        rows = self._rows(canvas.sample[on], canvas.segment[on], position)
        spec = replace(self.spec, mean_range=[])  # no value is set aside as an extreme
        met = self._met(canvas, written, features, numbers)
        misses = np.full(canvas.state.shape, np.nan, np.float32)
        wanted, drawn = (encode_rows(spec, part, rows) for part in (met, numbers))
        misses[on, position, : features.shape[1]] = wanted - drawn
        misses[..., ~aimed] = np.nan
        change = np.zeros_like(misses)
        for segment, paths in by_segment(canvas.segment):
            if totals := self.totals[segment]:
                # Observed cells, and the level at which a unit root begins, stay as they are.
                observed = ~np.isnan(self.observed[segment])
                edges = intervals_around(~observed.all(1), self.spec.window)
                edges = np.unique(np.concatenate([[1], edges, *(t.edges for t in totals.values())]))
                observed[0] |= self.spec.unit_root
                own = misses[paths, : len(observed)]
                own = np.where(observed & np.isnan(own) & ~np.isnan(own).all((0, 1)), 0, own)
                change[paths, : len(observed)] = change_for(self, edges, own)
        return change

    def _met(
        self,
        canvas: Canvas,
        written: Segments,
        features: np.ndarray,
        numbers: np.ndarray,
        final: bool = False,
    ) -> np.ndarray:
        """Like `numbers`: values that meet the targets, and NaN in cells that have none."""
        spec, met = self.spec, np.full_like(numbers, np.nan)
        given, parts = self.given[self._places(canvas, written)], slices(self.spec.columns)
        for segment, (begin, end) in zip(canvas.segment, pairwise(written.offsets), strict=True):
            own, fixed = slice(begin, end), given[begin:end].copy()
            for place, totals in self.totals[segment].items():
                column, values = spec.columns[place], numbers[own, place]
                most = max(
                    column.most + _TAIL * (column.most - column.least), 3 * totals.means.max()
                )
                most = column.rounded(np.fmax(most, values), np.ceil)
                low, high = np.full(end - begin, column.low), np.minimum(column.high, most)
                for lower, upper in self.order * final:
                    low = np.fmax(low, fixed[:, lower]) if upper == place else low
                    high = np.fmin(high, fixed[:, upper]) if lower == place else high
                values = totals.met(values, low, high, features[own, parts[place].start])
                if final and not totals.is_met(values):
                    raise InputError(
                        f"{self.source}: the targets of {column.name} cannot be met in the order "
                        f"of the columns{self._for_series(segment)}."
                    )
                met[own, place] = np.where(totals.covered, values, np.nan)
                fixed[:, place] = np.where(totals.covered, values, fixed[:, place])
        return met
