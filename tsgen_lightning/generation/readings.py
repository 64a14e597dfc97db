"""Events and sparse readings, drawn row by row for many series side by side."""

import copy
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.batch import Turns
from tsgen_lightning.encoding.column import encode, numbers_of
from tsgen_lightning.encoding.decoding import lawful
from tsgen_lightning.encoding.occasions import history_of, identities, occasions, waits_of
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.balances import Balance
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.walks import Walk
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation.frames import frame_of
from tsgen_lightning.generation.plan import Advance, Plan
from tsgen_lightning.networks.autoregression import Autoregression
from tsgen_lightning.population.history import STRAND
from tsgen_lightning.population.marginal import Marginal, chosen
from tsgen_lightning.seeding import keyed_uniforms, subkeys

_AT_ONCE = 2048


def autoregression_for(spec: SeriesSpec) -> Autoregression:
    assert spec.census is not None
    one, marginals = np.zeros(1, np.int64), spec.census.readings
    inputs = (
        history_of(spec, 1).inputs(one, one, one),
        occasions(spec, one),
        identities(spec, np.zeros((1, len(spec.static)))),
    )
    ordered, width = [not c.labels for c in spec.columns], 256 if spec.rows > 50_000 else 128
    count = sum(part.shape[1] for part in inputs)
    return Autoregression(count, marginals[:-1], ordered, waits_of(spec), width)


class ReadingPlan(Plan):
    """Each series has a row at the first and at the last step of its segment."""

    def _check_model(self) -> None:
        """Only a model that has the network gets this plan."""

    def _paths_at_once(self) -> int:
        most = self._strands(self.request.segments.lengths).max()
        return self.sampling.batch_size or max(1, _AT_ONCE // int(most))

    def _strands(self, lengths: np.ndarray) -> np.ndarray:
        """How many stretches of series of these lengths are drawn side by side."""
        census = self.spec.census
        assert census is not None
        rows = census.usual_rows * lengths / (census.cohort.last - census.cohort.first + 1)
        return (census.forks * rows // STRAND).clip(1, _AT_ONCE).astype(int)

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, request = self.spec, self.request
        parts = [np.concatenate(part) for part in zip(*self._turns(sample, segment), strict=True)]
        path, position, values = (part[np.lexsort(parts[1::-1])] for part in parts)
        advance(int(request.segments.lengths[segment].sum()))
        sample, segment, blank = sample[path], segment[path], np.isnan(values)
        if spec.columns:
            added = [rule.column for rule in spec.rules if isinstance(rule, Counter | Walk)]
            added += [name for rule in spec.rules_of(Balance) for name in rule.flows]
            usual = [column.mean * (column.name not in added) for column in spec.columns]
            values = np.where(blank, usual, values)
            steps, series = (
                self.steps_at(segment, position, sample),
                request.segments.series[segment],
            )
            turn = np.arange(len(path)) - np.searchsorted(path, path)
            key, none = self.path_keys(sample, segment).numpy(), np.empty((len(path), 0))
            rows = Rows(steps, turn, series, request.static, none, key, named=self.named)
            values = lawful(spec, values, encode(spec.columns, values), rows)
            values[blank] = np.nan
        yield frame_of(spec, request, sample, segment, position, values, spec.columns, blanks=True)

    def _turns(
        self, sample: np.ndarray, segment: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the paths that go on, their positions, and their next rows."""
        spec, segments = self.spec, self.request.segments
        assert self.model.autoregression is not None
        # In double precision, a draw does not depend on which others share its batch.
        network = copy.deepcopy(self.model.autoregression).cpu().double().requires_grad_(False)
        history, waits = history_of(spec, len(segment)), waits_of(spec)
        table = self.request.series.take(segments.series[segment])
        static = identities(spec, numbers_of(spec.static, table, ""))
        keys, on = self.path_keys(sample, segment), np.arange(len(segment))
        path, age, until = on, np.zeros(len(on), np.int64), segments.lengths[segment]
        turn = 0
        while len(on):
            written = np.ones(len(on), bool)
            if turn == STRAND and spec.census and spec.census.forks:
                source, rank, begins, until = self._fork(segment[on], age)
                history = history.forked(on[source], begins - age[source], rank + 1)
                path, keys = on[source], subkeys(keys[on[source]], torch.from_numpy(rank))
                on, age, written = np.arange(len(path)), begins, rank == 0
            own = segment[path[on]]
            steps, left = segments.first[own] + age, segments.lengths[own] - 1 - age
            inputs = np.c_[history.inputs(on, age, left), occasions(spec, steps), static[path[on]]]
            last, choices = history.bins[on], waits.after(steps, left)
            cells = last, 0 * last, last < 0, history.earlier[on]
            parts = inputs.astype(float), *cells, choices.offsets(), waits.bins(left), 0 * left
            turns = Turns(*map(torch.from_numpy, parts))
            uniform = keyed_uniforms(subkeys(keys[on], turn), 3 * len(network.sizes))
            uniform = uniform.reshape(len(on), -1, 3).swapaxes(0, 1)
            values, choice = _row(network, turns, history.values[on], spec, uniform)
            wait = choices.drawn(choice, uniform[-1, :, 1])
            yield path[on][written], age[written], values[written]
            history.add(on, age, values, turns.bins.numpy(), wait.clip(0))
            goes_on = (wait >= 0) & (age + wait < until[on])
            on, age, turn = on[goes_on], (age + wait)[goes_on], turn + 1

    def _fork(self, segment: np.ndarray, age: np.ndarray) -> tuple[np.ndarray, ...]:
        """Cut the rest of some paths into equally busy strands. For each: its path among these, its
        rank there, and the ages at which it begins, with an unwritten row, and the next does."""
        segments, rhythm = self.request.segments, waits_of(self.spec).rhythm
        counts = self._strands(segments.lengths[segment])
        source = np.arange(len(segment)).repeat(counts)
        rank = np.arange(len(source)) - np.searchsorted(source, source)
        own, age = segment[source], age[source]
        first, lengths = segments.first[own], segments.lengths[own]
        now, end = rhythm.elapsed(first + age), rhythm.elapsed(first + lengths - 1)
        begins = rhythm.steps(now + (end - now) * rank / counts[source]) - first
        begins = np.where(rank > 0, begins.clip(age), age)
        return (
            source,
            rank,
            begins,
            np.where(rank + 1 < counts[source], np.roll(begins, -1), lengths),
        )


def _row(
    network: Autoregression, turns: Turns, values: np.ndarray, spec: SeriesSpec, uniform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw into `turns`. Gives the `values` that follow the last ones, and the choice of wait."""
    assert spec.census is not None
    slots, before = network.in_turn(turns), values.copy()
    for place, (column, marginal) in enumerate(
        zip(spec.columns, spec.census.readings, strict=False)
    ):
        fresh = column.rounded(_cell(network, next(slots), turns, place, marginal, uniform[place]))
        values[:, place] = np.where(turns.repeats[:, place], values[:, place], fresh)
    for rule in spec.rules_of(Balance):
        column = spec.columns[place := spec.names.index(rule.column)]
        level = before[:, place] + rule.change(dict(zip(spec.names, values.T, strict=True)))
        level = column.rounded(level.clip(column.low, column.high))
        values[:, place] = np.where(np.isnan(level + values[:, place]), values[:, place], level)
        turns.bins[:, place] = torch.from_numpy(spec.census.readings[place].bins(values[:, place]))
    odds = network.wait_odds(next(slots), turns)
    return values, chosen(odds.softmax(1).numpy(), uniform[-1, :, 0])


def _cell(
    network: Autoregression,
    outputs: Tensor,
    turns: Turns,
    place: int,
    marginal: Marginal,
    uniform: np.ndarray,
) -> np.ndarray:
    """Draw a column into `turns`, and give a value in each row's bin."""
    count = len(marginal)
    rows = (outputs[:, 0].sigmoid() <= torch.from_numpy(uniform[:, 0])).nonzero()[:, 0]
    odds = network.cell_odds(outputs, turns, place, rows)
    outcome = torch.from_numpy(chosen(odds.softmax(1).numpy(), uniform[rows.numpy(), 1]))
    turns.bins[:, place], turns.repeats[rows, place] = count, outcome == count
    turns.bins[rows, place] = outcome.where(outcome < count, turns.last[rows, place])
    return marginal.drawn(turns.bins[:, place].numpy(), uniform[:, 2])
