"""Runs every metric on the evidence, and again on its reference."""

import copy
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from tsgen_lightning import metrics
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation import conditional
from tsgen_lightning.evaluation.catalogue import ENSEMBLE, RESERVED_KEYS, Entry
from tsgen_lightning.evaluation.evidence import Evidence, Trial
from tsgen_lightning.evaluation.features import Features
from tsgen_lightning.evaluation.results import Results, Score
from tsgen_lightning.evaluation.sliding import places_of, some
from tsgen_lightning.evaluation.threads import side_by_side
from tsgen_lightning.evaluation.verdict import CRITERIA, window_findings
from tsgen_lightning.io.raw import free_name
from tsgen_lightning.metrics.collector import Comparison, NotScorable
from tsgen_lightning.metrics.copies import Neighbours, find_neighbours
from tsgen_lightning.metrics.missing import share_gaps
from tsgen_lightning.metrics.places import separate_windows
from tsgen_lightning.metrics.values import zero_share

_HALVINGS, _JUDGED_HALVINGS = 8, 2
"""Further ones, for cheap scores and for those that train."""
_JUDGES, _SURE = ("discriminative", "tree"), 0.45
"""A discriminator that is right 95% of the time needs no second look."""
_SEARCH_PRODUCTS = 4e10
"""Cells compared in the search for copies, for each of the two sets."""


def run_suite(
    evidence: Evidence,
    names: list[str],
    judge_steps: int | None = None,
    seed: int = 0,
    announce: Callable[[str], None] = lambda name: None,
    own: Sequence[Metric] = (),
) -> Results:
    suite = _Suite(evidence, judge_steps, seed)
    results = suite.results
    names = list(names)
    for metric in own:
        words = re.sub("(?<=[a-z])(?=[A-Z])", "_", type(metric).__name__).lower()
        names.append(name := free_name(words, [*results.entries, *RESERVED_KEYS]))
        ideal = {True: "high", False: "low", None: "as real"}[metric.higher_is_better]
        results.entries[name] = Entry(
            (type(metric).__doc__ or "").strip().partition("\n")[0], ideal
        )
        suite.scorers[name] = partial(suite.own, metric)
    for name in names:
        announce(name)
        try:
            score = suite.scorers[name]()
            if score is not None and not math.isfinite(score.value):
                raise NotScorable("too few values vary, or are present in both sets")
        except NotScorable as reason:
            results.skipped[name] = str(reason)
        else:
            if score is not None:
                results.scores[name] = score
    if evidence.trial.dealt_again:
        _look_again(evidence, results, judge_steps, seed)
    return results


def _look_again(evidence: Evidence, results: Results, steps: int | None, seed: int) -> None:
    """One halving is one sample of chance. A score that fails it must fail further ones too, and
    keeps the highest of their references."""
    for turn in range(_HALVINGS):
        failed = [
            name
            for name in dict.fromkeys(finding.score for finding in window_findings(results))
            if name in (*CRITERIA, "adherence")
            or (name in _JUDGES and turn < _JUDGED_HALVINGS and results.scores[name].value < _SURE)
        ]
        if not failed:
            return
        long = evidence.long.again(turn) if evidence.long and "persistence" in failed else None
        again = replace(evidence, trial=evidence.trial.again(turn), long=long)
        suite = _Suite(again, steps, seed, only_references=True)
        for name in failed:
            with suppress(NotScorable):
                results.scores[name] = _lenient(results.scores[name], suite.scorers[name]())


def _lenient(score: Score, other: Score | None) -> Score:
    if other is None:
        return score
    parts = {name: _lenient(part, other.parts.get(name)) for name, part in score.parts.items()}
    return replace(score, reference=float(np.fmax(score.reference, other.reference)), parts=parts)


class _Suite:
    """A scorer returns None where its score has no meaning, as CPS has without conditions."""

    def __init__(
        self, evidence: Evidence, steps: int | None, seed: int, only_references: bool = False
    ) -> None:
        self.evidence, self.trial, self.seed = evidence, evidence.trial, seed
        self.only_references = only_references
        self.features = Features(evidence.trial.real)
        separate = separate_windows(places_of(self.trial.real), evidence.source.time)
        self.results = Results(separate, self.trial.reference is not None)
        discriminator = metrics.DiscriminativeScore
        self.scorers: dict[str, Callable[[], Score | None]] = {
            "discriminative": lambda: self.by_run(discriminator("paper", steps, seed)),
            "discriminative_literature": lambda: self.by_run(
                discriminator("literature", steps, seed)
            ),
            "tree": lambda: self.by_run(metrics.TreeScore(seed)),
            "predictive": lambda: self.by_run(metrics.PredictiveScore(steps, seed), same_test=True),
            "copies": self.copies,
            "nearest": self.nearest,
            "diversity": lambda: self.by_run(metrics.Diversity()),
            "mdd": lambda: self.by_column(metrics.MarginalDifference(), self.trial),
            "tails": lambda: self.by_column(metrics.TailGap(), self.trial, self.features.plain),
            "zeros": self.zeros,
            "acd": lambda: self.by_column(metrics.AutocorrelationDifference(), self.trial),
            "texture": lambda: self.by_column(metrics.TextureGap(), self.trial),
            "correlation": self.correlation,
            "persistence": self.persistence,
            "adherence": lambda: conditional.adherence_score(evidence),
            "cps": lambda: conditional.cps_score(evidence, steps, seed),
            "statistics": lambda: conditional.statistics_score(evidence),
        }
        self.scorers |= {n: partial(conditional.ensemble_score, evidence, n) for n in ENSEMBLE}

    def measure(self, metric: Comparison, real: Excerpt, other: Excerpt) -> Tensor:
        features = Features(real)
        sets = share_gaps(features(real.values), features(other.values))
        metric = copy.deepcopy(metric)
        metric.update(*sets, places_of(real), places_of(other))
        return metric.parts()

    def with_reference(self, metric: Comparison, trial: Trial) -> tuple[Tensor, Tensor]:
        def reference() -> Tensor:
            with suppress(NotScorable):
                if trial.reference is not None:
                    return self.measure(metric, *trial.reference)
            return torch.tensor(torch.nan)

        if self.only_references and trial.reference is not None:
            return (found := self.measure(metric, *trial.reference)), found
        score = partial(self.measure, metric, trial.real, trial.generated)
        trains = isinstance(metric, metrics.DiscriminativeScore | metrics.PredictiveScore)
        found, other = side_by_side(score, reference) if trains else (score(), reference())
        return found, other.expand_as(found)

    def by_run(self, metric: Comparison, same_test: bool = False) -> Score:
        trial = self.trial
        if same_test and trial.reference is not None:
            trial = Trial(trial.reference[0], trial.generated, trial.reference)
        runs, reference = self.with_reference(metric, trial)
        if len(runs) == 1:
            return Score(runs.item(), reference.item())
        facts = {"reference_std": reference.std().item()}
        return Score(runs.mean().item(), reference.mean().item(), runs.std().item(), facts=facts)

    def by_column(
        self, metric: Comparison, trial: Trial, only: list[str] | None = None
    ) -> Score | None:
        features = Features(trial.real)
        names = features.columns
        kept = [at for at, name in enumerate(names) if only is None or name in only]
        if not kept:
            return None
        found, reference = (features.by_column(part) for part in self.with_reference(metric, trial))
        parts = {names[at]: Score(found[at].item(), reference[at].item()) for at in kept}
        return Score(found[kept].nanmean().item(), reference[kept].nanmean().item(), parts=parts)

    def own(self, metric: Metric) -> Score:
        def measured(real: Excerpt, other: Excerpt) -> float:
            fresh = copy.deepcopy(metric)
            fresh.reset()
            fresh.distributed_available_fn = bool  # only this process scores
            fresh.update(*(torch.tensor(part.values).float() for part in (real, other)))
            return torch.as_tensor(fresh.compute()).double().nanmean().item()

        trial = self.trial
        reference = math.nan if trial.reference is None else measured(*trial.reference)
        return Score(measured(trial.real, trial.generated), reference)

    def zeros(self) -> Score | None:
        score = self.by_column(metrics.ZeroGap(), self.trial, self.features.plain)
        sets = (torch.tensor(part.values) for part in (self.trial.real, self.trial.generated))
        real, generated = (zero_share(part).tolist() for part in share_gaps(*sets))
        for at, name in enumerate(self.features.columns):
            if score is not None and name in score.parts:
                score.parts[name].facts.update(real=real[at], generated=generated[at])
        return score

    def correlation(self) -> Score | None:
        if len(self.features.columns) < 2:
            return None
        return self.by_column(metrics.CorrelationGap(), self.trial)

    def persistence(self) -> Score | None:
        if self.evidence.long is None:
            raise NotScorable(self.evidence.absent["long"])
        long = self.evidence.long
        # In a column that is mostly blank, a window's mean is a reading or two.
        blank = np.isnan(long.real.values).mean((0, 1))
        dense = [name for name, share in zip(long.real.names, blank, strict=True) if share < 0.75]
        return self.by_column(metrics.PersistenceGap(self.evidence.source.time), long, dense)

    @cached_property
    def neighbours(self) -> tuple[Neighbours, Neighbours]:
        source, real = self.evidence.source, self.trial.real
        if not len(source):
            raise NotScorable("there are no training windows to search")
        limit = max(500, int(_SEARCH_PRODUCTS / len(source) / real.values[0].size))
        searched = some(len(real.values), limit, self.seed, "searched")
        sets = [torch.tensor(part.values)[searched] for part in (self.trial.generated, real)]
        own = places_of(real)[searched]
        own = torch.cat([torch.full_like(own, -1), own])
        found = find_neighbours(source, source.places, torch.cat(sets), own)
        generated, unseen = (Neighbours(*(part.chunk(2)[at] for part in found)) for at in (0, 1))
        self.results.neighbours, self.results.searched = (generated, unseen), searched.tolist()
        return generated, unseen

    def copies(self) -> Score:
        found, reference = (part.copied.double().mean().item() for part in self.neighbours)
        telling = self.neighbours[0].distance.isfinite().double().mean().item()
        facts = {"searched": len(self.results.searched), "checkable": telling}
        return Score(found, reference, facts=facts)

    def nearest(self) -> Score:
        found, reference = (part.distance.nanmedian().item() for part in self.neighbours)
        return Score(found, reference)
