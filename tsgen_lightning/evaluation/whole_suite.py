"""Runs the scores of whole series, of usefulness and of privacy on two tables."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from tsgen_lightning.evaluation.results import Results, Score
from tsgen_lightning.evaluation.tables import Tables, without_rare_labels
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.whole import classes, disclosure
from tsgen_lightning.metrics.whole.disclosure import Share
from tsgen_lightning.metrics.whole.jackknife import Contrast
from tsgen_lightning.metrics.whole.learners import (
    FEWEST_LEARNT,
    is_category,
    judge_series,
    label_skill,
)
from tsgen_lightning.metrics.whole.records import Records
from tsgen_lightning.metrics.whole.signals import signals_of
from tsgen_lightning.metrics.whole.study import Study
from tsgen_lightning.metrics.whole.summaries import LENGTHS, summaries_of, traces_of
from tsgen_lightning.metrics.whole.together import shared_swing
from tsgen_lightning.population.protection import CROWD, owners

GAPS: dict[str, type[classes.WholeGap]] = {
    "blanks": classes.BlankGap,
    "rules": classes.RuleGap,
    "lengths": classes.LengthGap,
    "totals": classes.TotalGap,
    "drift": classes.DriftGap,
    "habits": classes.HabitGap,
    "differences": classes.DifferenceGap,
    "dependence": classes.DependenceGap,
    "extremes": classes.ExtremeGap,
    "joint_peak": classes.JointPeakGap,
    "swings": classes.SwingGap,
    "memory": classes.MemoryGap,
    "spells": classes.SpellGap,
    "attributes": classes.AttributeGap,
    "waits": classes.WaitGap,
}
"""Causes before their effects, as findings are listed."""
_ROW_BY_ROW = ("blanks", "rules")
_FEWEST_ROWS = 200
"""About the eight windows from which any fault is named."""
_SHORTEST_PIECE = 100
"""Steps. Shorter pieces of a long record are windows, and are scored as such."""
_SHARED = 0.15
"""A column whose series correlate more is left out of the discriminator, which would learn the
weather of one sample by heart."""


def run_whole_suite(
    tables: Tables,
    names: list[str],
    results: Results,
    label: str | None = None,
    seed: int = 0,
    announce: Callable[[str], None] = lambda name: None,
) -> None:
    """Adds to `results`."""
    if tables.protected and tables.real.count < CROWD:
        reason = f"protection needs {CROWD} real series"
        results.skipped |= dict.fromkeys(names, reason)
        return
    if len(tables.real.steps) < _FEWEST_ROWS:
        results.skipped |= dict.fromkeys(names, f"whole series need {_FEWEST_ROWS} real rows")
        return
    suite = _Suite(tables, label, seed)
    if gaps := [name for name in GAPS if name in names]:
        announce("whole series")
        if suite.has_only_windows:
            reason = "the generated series are only short pieces of the real ones"
            results.skipped |= {name: reason for name in gaps if name not in _ROW_BY_ROW}
            gaps = [name for name in gaps if name in _ROW_BY_ROW]
        else:
            results.study = suite.study
        found = classes.contrasts_of(suite.study, [GAPS[name] for name in gaps])
        for name, contrasts in zip(gaps, found, strict=True):
            if contrasts:
                results.contrasts[name] = sorted(contrasts, key=lambda part: -part.strain)
                results.scores[name] = _score_of(results.contrasts[name])
    for name in (name for name in names if name not in GAPS):
        announce(name)
        try:
            if (score := getattr(suite, name)()) is not None:
                results.scores[name] = score
        except NotScorable as reason:
            results.skipped[name] = str(reason)


def _score_of(contrasts: list[Contrast]) -> Score:
    """The worst gap and what chance allows it, both over the gap that matters."""
    parts = {}
    for part in contrasts:
        facts = {"gap": part.gap, "chance": part.chance, "practical": part.practical}
        parts[part.what.rstrip(",")] = Score(part.generated, part.real, facts=facts)
    first = contrasts[0]
    return Score(first.gap / first.practical, first.chance / first.practical, parts=parts)


def _share(share: Share) -> Score:
    return Score(share.value, share.reference, facts={"error": share.error})


class _Suite:
    """A scorer returns None where its score has no meaning."""

    def __init__(self, tables: Tables, label: str | None, seed: int) -> None:
        self.tables, self.label, self.seed = tables, label, seed
        self.sets = [tables.real, tables.generated, *filter(None, [tables.holdout])]
        self.shown = without_rare_labels(self.sets) if tables.protected else self.sets
        self.may_be_people = tables.protected or not tables.named

    @cached_property
    def study(self) -> Study:
        tables = self.tables
        real, generated = self.shown[:2]
        return Study(real, generated, tables.named, tables.protected, tables.ids)

    @property
    def has_only_windows(self) -> bool:
        real, generated = (np.median(table.spans) for table in self.sets[:2])
        return bool(generated < min(_SHORTEST_PIECE, real / 2) and not self.study.has_lives)

    def series_discriminative(self) -> Score | None:
        study = self.study
        real, generated = (side.records for side in study.sides)
        if self.tables.named or self.has_only_windows:
            return None
        moments = [pd.unique(side.records.steps) for side in study.sides]
        elsewhen = len(np.intersect1d(*moments)) / max(map(len, moments)) < 0.8
        if study.is_cut or (study.dated and not study.has_lives and elsewhen):
            raise NotScorable("the generated series cover another period than the real ones")
        if min(real.count, generated.count) < FEWEST_LEARNT:
            raise NotScorable(f"a discriminator needs {FEWEST_LEARNT} series of each kind")
        without = [
            signals.column
            for name in (real.columns if study.dated and not study.has_lives else ())
            for signals in signals_of(study, name)
            if shared_swing(signals, signals.real).value[0] > _SHARED
        ]
        one, other = (summaries_of(table, real, without) for table in (real, generated))
        if not study.has_lives:
            one, other = (table.drop(columns=list(LENGTHS)) for table in (one, other))
        if one.empty:
            return None
        found = judge_series(one, other, self.seed)
        half = np.random.default_rng(self.seed).permutation(len(one)) % 2 == 0
        reference = judge_series(one[half], one[~half], self.seed).auc
        clue = Score(other[found.clue].median(), one[found.clue].median())
        parts = {found.clue: Score(np.nan) if self._is_private(one[found.clue]) else clue}
        return Score(found.auc, reference, parts=parts, facts={"error": found.error})

    def _is_private(self, summary: pd.Series) -> bool:
        return self.tables.protected and summary.count() < 2 * CROWD

    def usefulness(self) -> Score | None:
        if self.label is None:
            return None
        real, generated, *tested = (
            (summaries_of(table, self.shown[0], [self.label]), table.attributes[self.label])
            for table in self.shown
        )
        skill = label_skill(real, generated, tested[0] if tested else None, self.seed)
        facts = {"error": skill.error, "no_skill": 0.5 * is_category(real[1])}
        parts = {self.label: Score(skill.generated, skill.real)}
        return Score(skill.generated, skill.real, parts=parts, facts=facts)

    def series_copies(self) -> Score | None:
        if not self.may_be_people or not self.tables.real.columns:
            return None
        real, generated = traces_of(self.sets[:2])
        return _share(disclosure.series_copy_share(real, generated, self.seed))

    @cached_property
    def _spaces(self) -> dict[str, list[np.ndarray]]:
        if self.tables.holdout is None:
            raise NotScorable(self.tables.without_holdout)
        if self.tables.holdout.count < CROWD:
            raise NotScorable(f"fewer than {CROWD} series are held out")
        return classes.spaces_of(self.sets)

    @property
    def _has_members(self) -> bool:
        return self.may_be_people or self.tables.holdout is not None

    def closer_to_train(self) -> Score | None:
        if not self._has_members:
            return None
        return _share(disclosure.closer_share(self._spaces, self.seed))

    def membership(self) -> Score | None:
        if not self._has_members:
            return None
        attacks = disclosure.membership_aucs(self._spaces, self.seed)
        best = _share(max(attacks.values()))
        best.parts.update({name: _share(attack) for name, attack in attacks.items()})
        return best

    def real_ids(self) -> Score | None:
        share = self.tables.real_ids
        return Score(share, 0.0) if self.may_be_people and share is not None else None

    def real_attributes(self) -> Score | None:
        real, generated = (table.attributes for table in self.sets[:2])
        if not self.may_be_people or not (real.nunique() > 1).any():
            return None
        return _share(disclosure.real_row_share(real, generated))

    def rare_labels(self) -> Score | None:
        """How many labels that few real series have are in the output, by column."""
        real, generated = self.sets[:2]
        parts = {}
        for name, cells in real.attributes.select_dtypes(exclude="number").items():
            counts = cells.value_counts()
            rare = counts.index[counts < CROWD]
            parts[str(name)] = Score(float(rare.isin(generated.attributes[name]).sum()), 0.0)
        for name in real.categories:
            counts, used = (_series_by_label(table, name) for table in (real, generated))
            parts[name] = Score(float(((counts > 0) & (counts < CROWD) & (used > 0)).sum()), 0.0)
        if not self.may_be_people or not parts:
            return None
        return Score(sum(part.value for part in parts.values()), 0.0, parts=parts)


def _series_by_label(table: Records, name: str) -> np.ndarray:
    seen = ~np.isnan(codes := table.columns[name])
    return owners(codes[seen].astype(int), table.series[seen], len(table.categories[name]))
