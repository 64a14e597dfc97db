"""What generated series give away about the real ones that a generator was trained on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.copies import CLOSER, MOVES
from tsgen_lightning.metrics.whole.learners import auc_error, auc_of
from tsgen_lightning.population.protection import CROWD

_QUERIES = 3000
"""The most series that are looked up. They are looked up among all of the others."""
_PRODUCTS, _SPARE = 2**20, 4


Spaces = dict[str, list[np.ndarray]]
"""By name: the training, the generated and the held-out series as points."""


class Share(NamedTuple):
    value: float
    reference: float
    """What series that give nothing away would score."""
    error: float
    """The standard error of the difference."""


def ranked(tables: list[pd.DataFrame]) -> list[np.ndarray]:
    """Summaries as their ranks among all, from 0 to 1, so that no unit decides a distance."""
    ranks = pd.concat(tables, ignore_index=True).rank(pct=True).fillna(0.5).to_numpy(np.float32)
    return np.split(ranks, np.cumsum([len(table) for table in tables])[:-1])


def _some(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)[:_QUERIES]


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(query, count): distances and positions."""
    known, wanted = (torch.tensor(part, dtype=torch.float32) for part in (points, queries))
    centre = known.mean(0)
    known, wanted = known - centre, wanted - centre
    sizes, found = known.square().sum(1), []
    for some in wanted.split(max(_PRODUCTS // len(known), 16)):
        # A product in 32 bits is good enough to shortlist, but not to tell a tiny distance from 0.
        rough = torch.addmm(sizes, some, known.T, alpha=-2)
        near = rough.topk(min(count + _SPARE, len(known)), largest=False).indices
        distances, order = (known[near] - some[:, None]).norm(dim=2).topk(count, largest=False)
        found.append((distances, near.gather(1, order)))
    distances, positions = (torch.cat(parts) for parts in zip(*found, strict=True))
    return distances.double().numpy().round(4), positions.numpy()


def series_copy_share(real: np.ndarray, generated: np.ndarray, seed: int = 0) -> Share:
    """The share of traces that are twice as close to one real trace as to any other, among those
    with cells enough to tell. The reference looks up each real trace among the others."""
    shares, counts = [], []
    for own, traces in enumerate((generated, real)):
        traces = traces[np.count_nonzero(traces, axis=1) >= MOVES]
        if min(len(traces), len(real)) < CROWD:
            raise NotScorable(f"too few series have {MOVES} values that vary")
        queries = traces[_some(len(traces), seed)]
        nearest, second = _nearest(real, queries, 2 + own)[0].T[own:]
        shares.append(float((CLOSER * nearest < second).mean()))
        counts.append(len(queries))
    usual = max(shares[1], 1 / counts[1])
    error = np.sqrt(usual * (1 - usual) * (1 / counts[0] + 1 / counts[1]))
    return Share(shares[0], shares[1], error)


def closer_share(spaces: Spaces, seed: int = 0) -> Share:
    """The share of generated series whose nearest real one is a training series, in the space where
    it is highest. By chance that is the training series' share of all real ones."""
    return max(
        _closer(train, generated, holdout, seed) for train, generated, holdout in spaces.values()
    )


def _closer(train: np.ndarray, generated: np.ndarray, holdout: np.ndarray, seed: int) -> Share:
    real = np.concatenate([train, holdout])
    # Equal series count as one, which is a training series in part.
    distinct, which = np.unique(real, axis=0, return_inverse=True)
    sizes = np.bincount(which)
    trained = np.bincount(which[: len(train)], minlength=len(distinct)) / sizes
    nearest = _nearest(distinct, generated[_some(len(generated), seed)], 1)[1][:, 0]
    chance, weights = len(train) / len(real), np.bincount(nearest, minlength=len(sizes))
    error = np.sqrt(chance * (1 - chance) * (weights**2 / sizes).sum()) / len(nearest)
    return Share(float(trained[nearest].mean()), chance, float(error))


def membership_aucs(spaces: Spaces, seed: int = 0) -> dict[str, Share]:
    """In each space, two attacks that tell training from held-out series: by the distance to the
    nearest generated series, and by that over the distance to the nearest other real one, which
    allows for how unusual a series is."""
    found = {}
    for space, (train, generated, holdout) in spaces.items():
        members, others = (part[_some(len(part), seed)] for part in (train, holdout))
        queries = np.concatenate([members, others])
        is_member = np.arange(len(queries)) < len(members)
        distance = _nearest(generated, queries, 1)[0][:, 0]
        usual = _nearest(np.concatenate([train, holdout]), queries, 2)[0][:, 1]
        attacks = {"distance": distance, "relative distance": (distance + 1e-3) / (usual + 1e-3)}
        error = auc_error(len(members), len(others))
        for name, scores in attacks.items():
            found[f"{name} of {space}"] = Share(auc_of(-scores, is_member), 0.5, error)
    return found


def real_row_share(real: pd.DataFrame, generated: pd.DataFrame) -> Share:
    """The share of generated series that have all the attributes of a rare real one. The
    reference is the share of real series that have those of another."""
    keys = [pd.util.hash_pandas_object(part, index=False) for part in (real, generated)]
    counts = keys[0].value_counts()
    own, other = (part.map(counts).fillna(0) for part in keys)
    found = float(other.between(1, CROWD - 1).mean())
    chance = float(own.between(2, CROWD).mean())
    usual = max(chance, 1 / len(real))
    return Share(found, chance, np.sqrt(usual * (1 - usual) * (2 / len(real) + 1 / len(generated))))
