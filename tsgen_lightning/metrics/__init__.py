"""Scores for generated windows. Each is a function and a `torchmetrics.Metric`."""

from tsgen_lightning.metrics.adherence import Adherence
from tsgen_lightning.metrics.copies import Copies, Diversity
from tsgen_lightning.metrics.discriminative import DiscriminativeScore, TreeScore
from tsgen_lightning.metrics.dynamics import AutocorrelationDifference, PersistenceGap, TextureGap
from tsgen_lightning.metrics.ensemble import CRPS, Coverage, MeanAbsoluteError, Spread
from tsgen_lightning.metrics.predictive import ConditionalPredictiveScore, PredictiveScore
from tsgen_lightning.metrics.statistics import StatisticError
from tsgen_lightning.metrics.values import CorrelationGap, MarginalDifference, TailGap, ZeroGap

__all__ = [
    "CRPS",
    "Adherence",
    "AutocorrelationDifference",
    "ConditionalPredictiveScore",
    "Copies",
    "CorrelationGap",
    "Coverage",
    "DiscriminativeScore",
    "Diversity",
    "MarginalDifference",
    "MeanAbsoluteError",
    "PersistenceGap",
    "PredictiveScore",
    "Spread",
    "StatisticError",
    "TailGap",
    "TextureGap",
    "TreeScore",
    "ZeroGap",
]
