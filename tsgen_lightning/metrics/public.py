"""The names that `tsgen_lightning.metrics` offers."""

from tsgen_lightning.metrics.adherence import Adherence
from tsgen_lightning.metrics.copies import Copies, Diversity
from tsgen_lightning.metrics.discriminative import DiscriminativeScore, TreeScore
from tsgen_lightning.metrics.dynamics import AutocorrelationDifference, PersistenceGap, TextureGap
from tsgen_lightning.metrics.ensemble import CRPS, Coverage, MeanAbsoluteError, Spread
from tsgen_lightning.metrics.predictive import ConditionalPredictiveScore, PredictiveScore
from tsgen_lightning.metrics.statistics import StatisticError
from tsgen_lightning.metrics.values import CorrelationGap, MarginalDifference, TailGap, ZeroGap
from tsgen_lightning.metrics.whole.classes import (
    AttributeGap,
    BlankGap,
    CloserToTraining,
    DependenceGap,
    DifferenceGap,
    DriftGap,
    ExtremeGap,
    HabitGap,
    JointPeakGap,
    LengthGap,
    Membership,
    MemoryGap,
    RuleGap,
    SeriesCopies,
    SeriesDiscriminator,
    SpellGap,
    SwingGap,
    TotalGap,
    Usefulness,
    WaitGap,
)

__all__ = [
    "CRPS",
    "Adherence",
    "AttributeGap",
    "AutocorrelationDifference",
    "BlankGap",
    "CloserToTraining",
    "ConditionalPredictiveScore",
    "Copies",
    "CorrelationGap",
    "Coverage",
    "DependenceGap",
    "DifferenceGap",
    "DiscriminativeScore",
    "Diversity",
    "DriftGap",
    "ExtremeGap",
    "HabitGap",
    "JointPeakGap",
    "LengthGap",
    "MarginalDifference",
    "MeanAbsoluteError",
    "Membership",
    "MemoryGap",
    "PersistenceGap",
    "PredictiveScore",
    "RuleGap",
    "SeriesCopies",
    "SeriesDiscriminator",
    "SpellGap",
    "Spread",
    "StatisticError",
    "SwingGap",
    "TailGap",
    "TextureGap",
    "TotalGap",
    "TreeScore",
    "Usefulness",
    "WaitGap",
    "ZeroGap",
]
