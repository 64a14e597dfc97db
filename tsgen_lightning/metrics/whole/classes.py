"""The scores of whole series as torchmetrics, which take (series, time, feature)."""

from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Collector, Comparison, NotScorable
from tsgen_lightning.metrics.whole import broken, disclosure, habits, lives, peaks, together, totals
from tsgen_lightning.metrics.whole.jackknife import Contrast, among
from tsgen_lightning.metrics.whole.learners import judge_series, label_skill
from tsgen_lightning.metrics.whole.prices import pooled_changes
from tsgen_lightning.metrics.whole.records import Records, records_of
from tsgen_lightning.metrics.whole.signals import Signals, signals_of
from tsgen_lightning.metrics.whole.study import Study
from tsgen_lightning.metrics.whole.summaries import summaries_of, traces_of
from tsgen_lightning.timeaxis.axis import TimeAxis


class WholeGap(Comparison):
    """The largest of some gaps, over the most that chance or a trifle explains: above 1 is a fault.

    Args:
        axis: Dates for the steps. Without them, nothing that needs a calendar is compared.
        events: A step that is NaN throughout is no event, rather than a blank.
    """

    of_column: ClassVar[Callable[[Signals], Iterable[Contrast]] | None] = None
    of_table: ClassVar[Callable[[Study], Iterable[Contrast]] | None] = None
    pools = False
    """Whether it also takes a table's prices together."""

    def __init__(
        self, axis: TimeAxis | None = None, events: bool = False, sync_on_compute: bool = True
    ) -> None:
        super().__init__(sync_on_compute)
        self.axis, self.events = axis, events

    def contrasts(self) -> list[Contrast]:
        """Each statistic of both sets, from the series that this process holds."""
        real, generated = records_of([p.numpy() for p in self.sets()], self.axis, self.events)
        return contrasts_of(Study(real, generated), [type(self)])[0]

    def parts(self) -> Tensor:
        return torch.tensor([contrast.strain for contrast in self.contrasts()])

    def compute(self) -> Tensor:
        if not len(strains := self.parts()):
            raise NotScorable(f"{type(self).__name__} has no meaning for these series")
        return strains.max()


@np.errstate(all="ignore")  # what overflows or is empty gives no contrast
def contrasts_of(study: Study, metrics: list[type[WholeGap]]) -> list[list[Contrast]]:
    """For each metric. They share one pass, which holds one column in memory at a time."""
    found = [[*metric.of_table(study)] if metric.of_table else [] for metric in metrics]
    changing = []
    for name in study.real.records.columns if any(m.of_column for m in metrics) else ():
        for signals in signals_of(study, name):
            changing += [name] * (signals.kind == "change")
            for contrasts, metric in zip(found, metrics, strict=True):
                contrasts += metric.of_column(signals) if metric.of_column else []
    found = [among(len(study.real.records.columns), contrasts) for contrasts in found]
    for signals in pooled_changes(study, changing):
        for contrasts, metric in zip(found, metrics, strict=True):
            contrasts += metric.of_column(signals) if metric.pools and metric.of_column else []
    return found


class TotalGap(WholeGap):
    of_column = totals.total_gaps


class SwingGap(WholeGap):
    of_column = totals.swing_gaps


class DriftGap(WholeGap):
    of_column = totals.drift_gaps


class MemoryGap(WholeGap):
    of_column = totals.memory_gaps
    pools = True


class SpellGap(WholeGap):
    of_column = peaks.spell_gaps


class ExtremeGap(WholeGap):
    of_column = peaks.extreme_gaps
    pools = True


class DifferenceGap(WholeGap):
    of_column = habits.difference_gaps


class HabitGap(WholeGap):
    of_column = habits.habit_gaps


class DependenceGap(WholeGap):
    of_column = together.dependence_gaps
    pools = True


class JointPeakGap(WholeGap):
    of_column = together.joint_peak_gaps


class AttributeGap(WholeGap):
    of_table = lives.attribute_gaps


class LengthGap(WholeGap):
    of_table = lives.length_gaps


class WaitGap(WholeGap):
    of_table = lives.wait_gaps


class BlankGap(WholeGap):
    of_table = lives.blank_gaps


class RuleGap(WholeGap):
    of_table = broken.rule_gaps


def _summaries(tables: list[Records], without: Iterable[str] = ()) -> list[pd.DataFrame]:
    return [summaries_of(table, tables[0], list(without)) for table in tables]


class SeriesDiscriminator(Comparison):
    """`judge_series`. 0.5 is best."""

    def parts(self) -> Tensor:
        real, generated = _summaries(records_of([part.numpy() for part in self.sets()]))
        return torch.tensor([judge_series(real, generated).auc])


class SeriesCopies(Comparison):
    """`series_copy_share`. Give it the training series as the real ones."""

    def parts(self) -> Tensor:
        real, generated = traces_of(records_of([part.numpy() for part in self.sets()]))
        return torch.tensor([disclosure.series_copy_share(real, generated).value])


class _WithHoldout(Collector):
    """Takes training, generated and held-out series."""

    _SETS = ("real", "generated", "holdout")

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(self._SETS, sync_on_compute)

    def update(self, real: Tensor, generated: Tensor, holdout: Tensor) -> None:
        for name, values in zip(self._SETS, (real, generated, holdout), strict=True):
            self.keep(name, values)

    def tables(self) -> list[Records]:
        return records_of([self.kept(name).numpy() for name in self._SETS])


class Usefulness(_WithHoldout):
    """`label_skill` of a predictor of the feature `label`, which is constant in each series."""

    higher_is_better = True

    def __init__(self, label: int = -1, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute)
        self.label = label

    def parts(self) -> Tensor:
        tables, name = self.tables(), str(self.label % self.kept("real").shape[2])
        if name not in tables[0].attributes:
            raise NotScorable(f"feature {name} changes within a series, so it is no label")
        labels = [table.attributes[name] for table in tables]
        real, generated, holdout = zip(_summaries(tables, [name]), labels, strict=True)
        return torch.tensor([label_skill(real, generated, holdout).generated])


class CloserToTraining(_WithHoldout):
    """`closer_share`. The training series' share of the real ones is best."""

    def parts(self) -> Tensor:
        return torch.tensor([disclosure.closer_share(spaces_of(self.tables())).value])


class Membership(_WithHoldout):
    """The highest of `membership_aucs`. 0.5 is best."""

    higher_is_better = False

    def parts(self) -> Tensor:
        attacks = disclosure.membership_aucs(spaces_of(self.tables()))
        return torch.tensor([max(attack.value for attack in attacks.values())])


def spaces_of(tables: list[Records]) -> disclosure.Spaces:
    """Each table's series as points, in two ways that an attacker might choose."""
    spaces = {"summaries": disclosure.ranked(_summaries(tables))}
    return spaces | ({"traces": traces_of(tables)} if tables[0].columns else {})
