"""Leaves cells and rows of the output out, as the real table does."""

import numpy as np

from tsgen_lightning.encoding.census_fitting import setting_of
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.lookups import Inapplicable
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.blanks import Blanks


class Blanking:
    """For consecutive blocks of rows, so that a gap goes on from one into the next."""

    def __init__(self, spec: SeriesSpec, blanks: Blanks) -> None:
        self.spec, self.blanks = spec, blanks
        self._state = np.zeros(len(blanks.gaps), bool)

    def __call__(self, numbers: np.ndarray, rows: Rows, kept: slice) -> np.ndarray:
        """(kept row, 1 + column): whether it is absent, and each cell blank. Unless the kept rows
        begin a path, the row before them is the last of the block before."""
        part = slice(max(kept.start - 1, 0), kept.stop)
        steps, begins = rows.step[part], rows.position[part] == 0
        setting = setting_of(
            self.spec,
            numbers[part],
            begins,
            steps,
            rows.static,
            rows.series[part],
            rows.timeline[part],
        )
        blank, self._state = self.blanks.drawn(setting, rows.key[part], steps, self._state)
        for rule in self.spec.rules_of(Inapplicable):
            place, term = map(self.spec.names.index, (rule.column, *rule.terms))
            blank[:, 1 + place] = rule.at(numbers[part, term]) > 0
        return blank[kept.start - part.start :]
