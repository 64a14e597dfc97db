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
from tsgen_lightning.encoding.occasions import identities, occasions, waits_of
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation.frames import frame_of
from tsgen_lightning.generation.plan import Advance, Plan
from tsgen_lightning.networks.autoregression import Autoregression
from tsgen_lightning.population.history import History
from tsgen_lightning.population.marginal import Marginal, chosen
from tsgen_lightning.seeding import keyed_uniforms, subkeys


def autoregression_for(spec: SeriesSpec) -> Autoregression:
    assert spec.census is not None
    one, marginals = np.zeros(1, np.int64), spec.census.readings
    inputs = (
        History(1, marginals).inputs(one, one, one),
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
        return self.sampling.batch_size or 2048

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, request = self.spec, self.request
        parts = [np.concatenate(part) for part in zip(*self._turns(sample, segment), strict=True)]
        path, position, values = (part[parts[0].argsort(kind="stable")] for part in parts)
        advance(int(request.segments.lengths[segment].sum()))
        sample, segment, blank = sample[path], segment[path], np.isnan(values)
        if spec.columns:
            counters = [rule.column for rule in spec.rules_of(Counter)]
            usual = [column.mean * (column.name not in counters) for column in spec.columns]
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
        assert spec.census is not None
        assert self.model.autoregression is not None
        # In double precision, a draw does not depend on which others share its batch.
        network = copy.deepcopy(self.model.autoregression).cpu().double().requires_grad_(False)
        history, waits = History(len(segment), spec.census.readings), waits_of(spec)
        table = self.request.series.take(segments.series[segment])
        static = identities(spec, numbers_of(spec.static, table, ""))
        keys, on = self.path_keys(sample, segment), np.arange(len(segment))
        age, turn = np.zeros(len(on), np.int64), 0
        while len(on):
            steps = segments.first[segment[on]] + age
            left = segments.lengths[segment[on]] - 1 - age
            inputs = np.c_[history.inputs(on, age, left), occasions(spec, steps), static[on]]
            last, choices = history.bins[on], waits.after(steps, left)
            parts = (inputs.astype(float), last, 0 * last, last < 0, choices.offsets())
            turns = Turns(*map(torch.from_numpy, (*parts, waits.bins(left), 0 * left)))
            uniform = keyed_uniforms(subkeys(keys[on], turn), 3 * len(network.sizes))
            uniform = uniform.reshape(len(on), -1, 3).swapaxes(0, 1)
            slots, values = network.in_turn(turns), history.values[on]
            for place, marginal in enumerate(history.columns):
                cell = _cell(network, next(slots), turns, place, marginal, uniform[place])
                fresh = spec.columns[place].rounded(cell)
                values[:, place] = np.where(turns.repeats[:, place], values[:, place], fresh)
            odds = network.wait_odds(next(slots), turns)
            choice = chosen(odds.softmax(1).numpy(), uniform[-1, :, 0])
            wait = choices.drawn(choice, uniform[-1, :, 1])
            yield on, age, values
            history.add(on, age, values, turns.bins.numpy(), wait.clip(0))
            on, age, turn = on[wait >= 0], (age + wait)[wait >= 0], turn + 1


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
