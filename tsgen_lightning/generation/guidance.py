"""Makes the sketch of a gap agree with what was observed: at the same time in other series, and
before and after it in its own."""

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.series.kriging import correction, interval_means
from tsgen_lightning.series.levels import BAND_OF_LEVEL
from tsgen_lightning.series.pyramid import CONSTANT

_NEIGHBOURS = 10
_LEAST_CORRELATION = 0.1
_RIDGE = 0.03


class Guidance:
    """`observed` has each segment's (row, feature), NaN where blank."""

    def __init__(self, plan: Plan, observed: list[np.ndarray]) -> None:
        self.plan, self.observed, self.sketcher = plan, observed, plan.sketcher
        self.unit_root = np.array(plan.spec.unit_root)
        self.informed = np.array([not np.isnan(rows).all() for rows in observed])

    def around(self, segment: int, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Edges of intervals that grow with their distance from the rows in `gaps`, and (row,
        feature) which observed cells count. A feature whose mean only the network knows has none."""
        spec, rows = self.plan.spec, np.arange(len(gaps))
        before = np.maximum.accumulate(np.where(gaps, rows, -2 * len(rows)))
        after = np.minimum.accumulate(np.where(gaps, rows, 3 * len(rows))[::-1])[::-1]
        distance = np.minimum(rows - before, after - rows)
        octave = np.where(
            gaps, -1, np.log2(1 + (distance - 1).clip(0) / max(1, spec.window // 8)) // 1
        )
        edges = np.flatnonzero(np.diff(octave, prepend=-2, append=-2))
        counted = ~np.isnan(self.observed[segment]) & ~gaps[:, None] & spec.features_of(Continuous)
        return edges, counted

    def from_itself(self, segment: int, gaps: np.ndarray, sketch: np.ndarray) -> np.ndarray:
        """The change to the segment's `sketch` (path, row, feature) for its own observed rows."""
        edges, counted = self.around(segment, gaps)
        misses = np.where(counted, self._anomalies(segment) - self._mixed(sketch), np.nan)
        return self.correction(edges, interval_means(misses, edges)) * counted.any(0)

    def correction(self, edges: np.ndarray, misses: np.ndarray) -> np.ndarray:
        return correction(
            self.sketcher.variances, self.sketcher.mixing, self.unit_root, edges, misses
        )

    def from_neighbours(self, segment: int, sample: np.ndarray) -> np.ndarray | float:
        """The change to the segment's sketch for these samples: at each step, the kriged gap
        between its neighbours' observations and their own sketches."""
        plan, length = self.plan, len(self.observed[segment])
        near, correlation = self._neighbours(segment)
        if not len(near):
            return 0.0
        first, features = plan.request.segments.first, len(correlation)
        misses = np.full((len(near), len(sample), length, features), np.nan, np.float32)
        for place, other in enumerate(near):
            lag = first[other] - first[segment]
            begin, end = max(0, lag), min(length, lag + len(self.observed[other]))
            sketch = plan.sketch(sample, np.full(len(sample), other), begin - lag, end - begin)
            anomalies = self._anomalies(other)[begin - lag : end - lag]
            misses[place, :, begin:end] = anomalies - self._mixed(sketch)
        misses[..., self.unit_root] = np.diff(misses[..., self.unit_root], axis=2, prepend=np.nan)
        kriged = np.zeros(misses.shape[1:], np.float32)
        for feature, matrix in enumerate(correlation):
            codes = 2 ** np.arange(len(near)) @ ~np.isnan(misses[:, 0, :, feature])
            codes, pattern = np.unique(codes, return_inverse=True)
            seen = codes[:, None] >> np.arange(len(near)) & 1
            among = np.where(
                np.eye(len(near)), 1 + _RIDGE, matrix[1:, 1:] * seen[:, None] * seen[..., None]
            )
            weights = np.linalg.solve(among, (matrix[0, 1:] * seen)[..., None])[pattern, :, 0]
            kriged[..., feature] = np.einsum(
                "rn,npr->pr", weights, np.nan_to_num(misses[..., feature])
            )
        kriged[..., self.unit_root] = kriged[..., self.unit_root].cumsum(1)
        return kriged @ np.linalg.pinv(self.sketcher.mixing, 0.1).T

    def _neighbours(self, segment: int) -> tuple[np.ndarray, np.ndarray]:
        """The observed segments that go most with this one, and the correlations (feature, series,
        series) among it and them."""
        segments, sharing = self.plan.request.segments, self.plan.sharing
        first, ends = segments.first, segments.first + segments.lengths
        overlapping = (first < ends[segment]) & (ends > first[segment]) & self.informed
        others = np.flatnonzero(overlapping & (segments.series != segments.series[segment]))
        if sharing is None or not len(others):
            return others[:0], np.empty(0)
        loadings = sharing.loadings(np.arange(len(self.plan.named))).numpy()
        shares = self.sketcher.variances[:CONSTANT].copy()
        shares[:, self.unit_root] /= 4.0 ** np.arange(CONSTANT)[:, None]  # of their steps
        bands = np.eye(len(loadings))[BAND_OF_LEVEL[:CONSTANT]]
        shares = bands.T @ (shares / shares.sum(0))

        def among(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            own, theirs = (loadings[:, :, segments.series[part]] for part in (one, other))
            return np.einsum("bf,bfst->fst", shares, own @ theirs.mT)

        strength = abs(among(np.array([segment]), others)[:, 0])
        best = (-strength.mean(0)).argsort(kind="stable")[:_NEIGHBOURS]
        chosen = np.r_[segment, others[best[strength.max(0)[best] > _LEAST_CORRELATION]]]
        return chosen[1:], among(chosen, chosen)

    def _anomalies(self, segment: int) -> np.ndarray:
        rows, center = np.arange(len(self.observed[segment])), self.sketcher.center
        dynamic = self.plan.timeline(np.full(len(rows), segment), rows)[:, : len(center) - 1]
        mean = center[0] + dynamic @ center[1:] + rows[:, None] * self.sketcher.drift
        return (self.observed[segment] - mean).astype(np.float32)

    def _mixed(self, sketch: np.ndarray) -> np.ndarray:
        return sketch @ self.sketcher.mixing.T.astype(np.float32)
