"""The joint distribution of a few binned variables: a tree for each, on those before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsgen_lightning.population.marginal import Marginal, chosen
from tsgen_lightning.population.protection import CROWD

_MOST_LEAVES, _MOST_BINS = 96, 256
_BY_CHANCE = 7
"""A split must explain this many series' worth of variance. Random ones explain less."""
_CLOSEST = 0.05
"""Of a variable's spread. Its bins are no finer."""
_UNSEEN = 1e-4
"""The chance of a given value in a leaf that never had it."""


@dataclass(frozen=True)
class Tree:
    splits: list[list[int]]
    """For each node, the input that it asks about and the child if that is off, and on. A leaf is
    its own child."""
    counts: list[list[int]]
    """(node, bin + 1), of the leaves."""

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        counts = np.array([row or [1] * max(map(len, self.counts)) for row in self.counts], float)
        return np.array(self.splits), counts / counts.sum(1, keepdims=True)

    def chances(self, inputs: np.ndarray) -> np.ndarray:
        """(row, bin + 1)"""
        (splits, chances), rows = self._arrays, np.arange(len(inputs))
        node = np.zeros(len(inputs), int)
        while (splits[node, 1] != node).any():
            node = splits[node, 1 + inputs[rows, splits[node, 0]]]
        return chances[node]


def _questions(bins: np.ndarray, marginal: Marginal, ordered: bool) -> np.ndarray:
    """(row, input): whether it is blank, and whether it is each label or lies above each bin."""
    each = np.arange(len(marginal) * (len(marginal) <= _MOST_BINS))
    answers = bins[:, None] > each if ordered else bins[:, None] == each
    return np.c_[bins == len(marginal), answers]


def fit_trees(bins: np.ndarray, marginals: list[Marginal], ordered: list[bool]) -> list[Tree]:
    """From (series, variable)."""
    trees, inputs = [], np.empty((len(bins), 0), bool)
    for own, marginal, is_ordered in zip(bins.T, marginals, ordered, strict=True):
        size = len(marginal) + 1
        splits, leaf = np.zeros((1, 3), int), np.zeros(len(own), int)
        if np.ptp(own) and size <= _MOST_BINS and len(own) >= 2 * CROWD and inputs.any():
            targets, scores = np.eye(size)[own], marginal.scores[own]
            if not is_ordered:
                splits, leaf = _grown(inputs, targets, targets.var(0).max())
            for _ in range(2 * is_ordered):  # a split is weighed against what the last tree left
                left = scores - (np.bincount(leaf, scores) / np.bincount(leaf).clip(1))[leaf]
                splits, leaf = _grown(inputs, np.c_[targets, scores / max(left.std(), _CLOSEST)], 1)
        counts = np.zeros((len(splits), size), int)
        np.add.at(counts, (leaf, own), 1)
        trees.append(Tree(splits.tolist(), [row.tolist() * bool(row.any()) for row in counts]))
        inputs = np.c_[inputs, _questions(own, marginal, is_ordered)]
    return trees


def _grown(inputs: np.ndarray, targets: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.tree import DecisionTreeRegressor

    model = DecisionTreeRegressor(
        min_samples_leaf=CROWD,
        max_leaf_nodes=_MOST_LEAVES,
        min_impurity_decrease=_BY_CHANCE * noise / targets.size,
        random_state=0,
    ).fit(inputs, targets)
    tree = model.tree_
    children = np.c_[tree.children_left, tree.children_right]
    children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
    return np.c_[tree.feature.clip(0), children], model.apply(inputs)


def walk_trees(
    trees: list[Tree],
    marginals: list[Marginal],
    ordered: list[bool],
    given: np.ndarray,
    filled: np.ndarray,
    uniform: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Bins (row, variable) where `given` is negative, and the likelihood of the given ones.
    A variable that is to be `filled` is blank only if it always is."""
    bins, likelihood = given.copy(), np.zeros(len(given))
    inputs = np.empty((len(given), 0), bool)
    for place, (tree, marginal) in enumerate(zip(trees, marginals, strict=True)):
        chances, free = tree.chances(inputs), given[:, place] < 0
        if filled[place]:
            usual = np.sum([row for row in tree.counts if row], 0)
            chances = (chances + 1e-9 * usual) * np.r_[np.ones(len(marginal)), 1e-20]
        bins[free, place] = chosen(chances[free], uniform[free, place])
        likelihood[~free] += np.log(chances[~free, given[~free, place]] + _UNSEEN)
        inputs = np.c_[inputs, _questions(bins[:, place], marginal, ordered[place])]
    return bins, likelihood
