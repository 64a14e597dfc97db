"""The scores that need to know what each window was drawn for."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning import metrics
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.evidence import Ensemble, Evidence
from tsgen_lightning.evaluation.features import Features
from tsgen_lightning.evaluation.groupings import Grouping, groupings, targets
from tsgen_lightning.evaluation.results import Score
from tsgen_lightning.evaluation.threads import side_by_side
from tsgen_lightning.metrics.adherence import Response
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.ensemble import PLAIN, EnsembleMetric, Ruler
from tsgen_lightning.metrics.missing import moments, share_gaps

_ENSEMBLE: dict[str, type[EnsembleMetric]] = {
    "mae": metrics.MeanAbsoluteError,
    "crps": metrics.CRPS,
    "spread": metrics.Spread,
    "coverage": metrics.Coverage,
}


def response(grouping: Grouping, real: Excerpt, other: Excerpt) -> Response:
    features, metric = Features(real), metrics.Adherence()
    sets = share_gaps(features(real.values), features(other.values))
    metric.update(*sets, grouping.of(real), grouping.of(other))
    return metric.response()


def adherence_score(evidence: Evidence) -> Score | None:
    trial, parts = evidence.trial, {}
    for grouping in groupings(evidence):
        found = response(grouping, trial.real, trial.generated)
        reference = response(grouping, *trial.reference).gap.item() if trial.reference else math.nan
        if found.gap.isfinite():
            facts = {"effect": found.effect.item()}
            parts[grouping.name] = Score(found.gap.item(), reference, facts=facts)
    return _averaged(parts, [1] * len(parts)) if parts else None


def cps_score(evidence: Evidence, steps: int | None, seed: int) -> Score | None:
    trial, features = evidence.trial, Features(evidence.trial.real)
    tested = trial.reference[0] if trial.reference else trial.real
    wanted = targets(evidence, tested)
    if not wanted:
        return None
    truths = [torch.tensor(numbers) for numbers in wanted.values()]
    widths = [truth.shape[1] for truth in truths]
    unit = torch.stack([moments(truth)[1].norm() for truth in truths])
    if not unit.any():
        raise NotScorable("the real windows all have the same conditions")
    unit = unit.where(torch.tensor(widths) == 1, unit.sign())

    def errors(trained_on: Excerpt) -> Tensor:
        """(run, window, condition). A category's error is 1 if the wrong label is told."""
        metric = metrics.ConditionalPredictiveScore(steps, seed)
        given = torch.tensor(np.hstack([*targets(evidence, trained_on).values()]))
        sets = (features(tested.values), features(trained_on.values))
        metric.update(*sets, torch.cat(truths, 1), given)
        misses = [
            miss[..., 0].abs() if width == 1 else (miss + truth).argmax(2) != truth.argmax(1)
            for miss, truth, width in zip(
                metric.parts().split(widths, 2), truths, widths, strict=True
            )
        ]
        return torch.stack([miss.double() for miss in misses], 2)

    if (real := trial.reference) is not None:
        found, reference = side_by_side(lambda: errors(trial.generated), lambda: errors(real[1]))
    else:
        found = errors(trial.generated)
        reference = found * math.nan
    runs = found.nanmean(1)
    parts = {
        name: Score(
            runs[:, at].mean().item(),
            reference[..., at].nanmean().item(),
            runs[:, at].std().item(),
            facts={"window_std": moments(found[..., at, None])[1].item()},
        )
        for at, name in enumerate(wanted)
    }
    overall = _averaged(parts, unit.tolist())
    spread = (runs / unit)[:, unit > 0].mean(1).std().item()
    return Score(overall.value, overall.reference, spread, parts)


def statistics_score(evidence: Evidence) -> Score | None:
    """Each part is in its column's units; `relative` is in standard deviations of that column."""
    trial = evidence.trial
    deviations = moments(torch.tensor(trial.real.values))[1].tolist()
    parts, units = {}, []
    for at, column in enumerate(trial.real.names):
        for statistic in evidence.statistics:
            name = f"{column}_{statistic}"
            if name not in trial.generated.conditions:
                continue
            wanted = torch.tensor(trial.generated.conditions[[name]].to_numpy(float))
            metric = metrics.StatisticError(statistic)
            metric.update(torch.tensor(trial.generated.values[..., at, None]), wanted)
            error, unit = metric.parts().item(), deviations[at]
            parts[name] = Score(error, 0.0, facts={"relative": error / unit if unit else math.nan})
            units.append(unit)
    return _averaged(parts, units) if parts else None


def ensemble_score(evidence: Evidence, name: str) -> Score:
    """Parts are in each column's units; angles also get their sine and cosine."""
    ensemble = evidence.ensemble
    if ensemble is None:
        raise NotScorable(evidence.absent["ensemble"])
    truth, features = ensemble.truth, Features(ensemble.truth)
    parts = _ensemble_parts(ensemble, name, truth.names, features.ruler, torch.tensor)
    units = [1.0] * len(parts)
    if name in ("mae", "crps"):
        deviations = moments(torch.tensor(truth.values))[1].tolist()
        units = [1 if n in truth.categories else d for n, d in zip(parts, deviations, strict=True)]
    overall = _averaged(dict(parts), units)
    circular = [truth.names[column] in truth.periods for column in features.owner]
    if name == "mae" and any(circular):
        names = np.array(features.names)[circular].tolist()
        parts |= _ensemble_parts(ensemble, name, names, PLAIN, lambda v: features(v)[..., circular])
    return Score(overall.value, overall.reference, parts=parts)


def _ensemble_parts(
    ensemble: Ensemble,
    name: str,
    columns: list[str],
    ruler: Ruler,
    convert: Callable[[np.ndarray], Tensor],
) -> dict[str, Score]:
    truth = convert(ensemble.truth.values)

    def measure(draws: Tensor) -> list[float]:
        metric = _ENSEMBLE[name](ruler)
        metric.update(truth, draws)
        return metric.parts().tolist()

    draws = convert(ensemble.draws)
    found = measure(draws)
    reference = [math.nan] * len(found)
    if ensemble.baseline is not None:
        reference = measure(convert(ensemble.baseline))
    facts: list[dict[str, float]] = [{} for _ in found]
    if name == "mae":
        facts = [{"cell_std": std} for std in moments(ruler(draws, truth[:, None]))[1].tolist()]
    return {c: Score(found[at], reference[at], facts=facts[at]) for at, c in enumerate(columns)}


def _averaged(parts: dict[str, Score], units: Sequence[float]) -> Score:
    """The mean of the parts, each in its own unit. A part with no unit is left out."""
    pairs = torch.tensor([(part.value, part.reference) for part in parts.values()])
    unit = torch.tensor(units, dtype=torch.float64)[:, None]
    value, reference = (pairs / unit.where(unit > 0, torch.nan)).nanmean(0).tolist()
    return Score(value, reference, parts=parts)
