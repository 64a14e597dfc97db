"""Scores for generated windows. Each module has a function and its `torchmetrics.Metric`."""

from tsgen_lightning.metrics.acd import AutocorrelationDifference
from tsgen_lightning.metrics.adherence import Adherence
from tsgen_lightning.metrics.copies import Copies
from tsgen_lightning.metrics.correlation import CorrelationGap
from tsgen_lightning.metrics.coverage import Coverage
from tsgen_lightning.metrics.cps import ConditionalPredictiveScore
from tsgen_lightning.metrics.crps import CRPS
from tsgen_lightning.metrics.discriminative import DiscriminativeScore
from tsgen_lightning.metrics.diversity import Diversity
from tsgen_lightning.metrics.mae import MeanAbsoluteError
from tsgen_lightning.metrics.mdd import MarginalDifference
from tsgen_lightning.metrics.persistence import PersistenceGap
from tsgen_lightning.metrics.predictive import PredictiveScore
from tsgen_lightning.metrics.spread import Spread
from tsgen_lightning.metrics.statistics import StatisticError
from tsgen_lightning.metrics.tails import TailGap
from tsgen_lightning.metrics.texture import TextureGap
from tsgen_lightning.metrics.tree import TreeScore
from tsgen_lightning.metrics.zeros import ZeroGap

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
