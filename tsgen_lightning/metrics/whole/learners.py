"""Forests on the summaries of whole series: a discriminator, and a predictor of a label."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from tsgen_lightning.metrics.collector import NotScorable

FEWEST_LEARNT = 20
"""Series of each kind, below which a forest's score is only noise."""
_JUDGED, _TRAINED = 1500, 5000
"""The most series of each kind that a discriminator and a predictor learn from."""
_RESAMPLES = 50


class Judgement(NamedTuple):
    auc: float
    error: float
    """The standard error of an AUC of 0.5."""
    clue: str
    """The summary that the forest relies on most."""


class Skill(NamedTuple):
    """AUC for a category, and R² for a number."""

    generated: float
    real: float
    error: float
    """The standard error of their difference."""


def auc_of(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive case scores above a negative one, with ties split."""
    count, others = int(positive.sum()), int((~positive).sum())
    if not count or not others:
        return np.nan
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[positive].sum() - count * (count + 1) / 2) / (count * others))


def auc_error(count: int, others: int) -> float:
    return float(np.sqrt((count + others + 1) / (12 * count * others)))


def _forest(classes: bool, seed: int, out_of_bag: bool) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    return (RandomForestClassifier if classes else RandomForestRegressor)(
        n_estimators=80,
        min_samples_leaf=3,
        max_features="sqrt",
        max_samples=0.6,
        oob_score=out_of_bag,
        n_jobs=torch.get_num_threads(),
        random_state=seed % 2**32,
    )


def _filled(table: pd.DataFrame, like: pd.DataFrame) -> np.ndarray:
    """A blank lies below all values, where one split can set it apart."""
    return table.fillna(like.min().fillna(0) - like.std().fillna(0) - 1).to_numpy(np.float32)


def judge_series(real: pd.DataFrame, generated: pd.DataFrame, seed: int = 0) -> Judgement:
    """The out-of-bag AUC of a forest that tells (series, summary) apart. 0.5 is best."""
    count = min(len(real), len(generated), _JUDGED)
    if count < FEWEST_LEARNT // 2:
        raise NotScorable(f"a discriminator needs {FEWEST_LEARNT} series of each kind")
    both = pd.concat([part.sample(count, random_state=seed % 2**32) for part in (real, generated)])
    is_generated = np.arange(2 * count) >= count
    forest = _forest(True, seed, True).fit(_filled(both, real), is_generated)
    auc = auc_of(forest.oob_decision_function_[:, 1], is_generated)
    return Judgement(
        auc, auc_error(count, count), real.columns[forest.feature_importances_.argmax()]
    )


def is_category(labels: pd.Series) -> bool:
    return labels.dtype != float or labels.nunique() <= 2


def label_skill(
    real: tuple[pd.DataFrame, pd.Series],
    generated: tuple[pd.DataFrame, pd.Series],
    tested: tuple[pd.DataFrame, pd.Series] | None,
    seed: int = 0,
) -> Skill:
    """Train on generated and on real summaries and labels, and test on real ones. Without
    `tested`, those are the real ones themselves, each left out of the real forest's trees."""
    classes = is_category(real[1])

    def known(table: pd.DataFrame, labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        rows = labels.dropna().sample(frac=1, random_state=seed % 2**32).index[:_TRAINED]
        if len(rows) < FEWEST_LEARNT:
            raise NotScorable(
                f"a predictor needs {FEWEST_LEARNT} series with a label, of each kind"
            )
        return _filled(table.loc[rows], real[0]), labels[rows].to_numpy(str if classes else float)

    cases, truth = known(*tested or real)
    kinds = np.unique(truth)
    if len(kinds) < 2:
        raise NotScorable("the real series that are tested all have the same label")
    answers = []
    for part in (generated, real):
        own = part is real and tested is None
        forest = _forest(classes, seed, own).fit(*known(*part))
        if classes:
            found = forest.oob_decision_function_ if own else forest.predict_proba(cases)
            shares = pd.DataFrame(found, columns=forest.classes_)
            answers.append(shares.reindex(columns=kinds, fill_value=0).to_numpy())
        else:
            answers.append(forest.oob_prediction_ if own else forest.predict(cases))

    def skill(answer: np.ndarray, truth: np.ndarray) -> float:
        if not classes:
            return float(1 - np.square(answer - truth).mean() / (truth.var() or np.nan))
        aucs = pd.Series([auc_of(answer[:, at], truth == kind) for at, kind in enumerate(kinds)])
        weights = pd.Series([np.mean(truth == kind) for kind in kinds])
        return float((aucs * weights).sum())

    draws = np.random.default_rng(seed).integers(len(truth), size=(_RESAMPLES, len(truth)))
    gaps = [skill(answers[0][at], truth[at]) - skill(answers[1][at], truth[at]) for at in draws]
    return Skill(skill(answers[0], truth), skill(answers[1], truth), float(np.nanstd(gaps)))
