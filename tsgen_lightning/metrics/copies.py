"""Scores by nearest neighbours: windows that replay a real one, and variety among windows."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Comparison, NotScorable
from tsgen_lightning.metrics.missing import carried, moments, share_gaps, standardise, thinned
from tsgen_lightning.metrics.places import apart, as_places, share_rows

CLOSER = 2
"""A copy is this many times closer to one real window than to any other."""
MOVES = 8
"""Changes that two windows must share for a match to be more than chance: any dry day matches."""


class Searchable(Protocol):
    """A tensor of (window, time, feature), or anything that cuts such windows on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: Tensor, /) -> Tensor: ...


class Neighbours(NamedTuple):
    """For each window that was looked up, the real window nearest to it."""

    position: Tensor
    distance: Tensor
    """Relative to how much the two move: 0 if identical, about 1 if unrelated.
    NaN if they move too little to tell."""
    copied: Tensor


def copy_share(real: Tensor, generated: Tensor, series: Tensor, start: Tensor) -> float:
    """Share of generated windows whose increments lie twice as close to one real window as to any
    real window that does not overlap that one.

    Both sets are (window, time, feature) and may hold NaN. `series` and `start` place the real
    windows. Smooth data with few degrees of freedom has such matches by chance, so compare with
    the share that held-out windows get.
    """
    if not len(real) or not len(generated):
        return 0.0
    places = as_places(series.cpu(), start.cpu())
    return find_neighbours(real.cpu(), places, generated.cpu()).copied.double().mean().item()


def find_neighbours(
    real: Searchable, places: Tensor, queries: Tensor, own: Tensor | None = None
) -> Neighbours:
    """Search all of `real`. Queries that are real windows give their `own` places, to skip them."""
    time = queries.shape[1]
    size = min(max(2**21 // queries[0].numel(), 64), 2048)
    sample = real[thinned(len(real), size)]
    unit, weight = _scales(sample, queries)

    def describe(windows: Tensor) -> Tensor:
        # The root keeps one storm or crash from deciding the match alone.
        steps = (windows.diff(dim=1) / unit).float()
        return (steps * (steps.square() + 4).rsqrt().sqrt() * weight).flatten(1)

    def chunks() -> Iterator[tuple[Tensor, Tensor]]:
        for index in torch.arange(len(real)).split(size):
            yield index, describe(real[index]).nan_to_num()

    described = describe(queries)
    wanted = described.nan_to_num()
    best = torch.full((len(queries),), torch.inf)
    position = torch.zeros(len(queries), dtype=torch.long)
    for index, chunk in chunks():
        distance = torch.addmm(chunk.square().sum(1), wanted, chunk.T, alpha=-2)
        if own is not None:
            _exclude(distance, own, places[index], time)
        nearest = torch.from_numpy(distance.numpy().argmin(1))
        least = distance.gather(1, nearest[:, None])[:, 0]
        position = torch.where(least < best, index[nearest], position)
        best = best.minimum(least)

    # Rivals compete on the cells that the query and its neighbour both have.
    neighbour = describe(real[position])
    shared = ~(described + neighbour).isnan()
    wanted, neighbour = described.where(shared, 0), neighbour.where(shared, 0)
    gap = (wanted - neighbour).square().sum(1)
    energy = wanted.square().sum(1) + neighbour.square().sum(1)
    enough = min(MOVES, max((time - 1) * int((weight > 0).sum()) // 2, 3))
    telling = ((wanted * neighbour != 0).sum(1) >= enough) & best.isfinite()
    limit = CLOSER**2 * gap + 1e-4 * energy - wanted.square().sum(1)
    suspects = telling.nonzero()[:, 0]
    contested = torch.zeros_like(telling)
    for index, chunk in chunks():
        if not len(suspects):
            break
        distance = shared[suspects].float() @ chunk.square().T - 2 * wanted[suspects] @ chunk.T
        _exclude(distance, places[position[suspects]], places[index], time)
        if own is not None:
            _exclude(distance, own[suspects], places[index], time)
        rival = distance.amin(1)
        contested[suspects] |= rival.isfinite()
        suspects = suspects[rival > limit[suspects]]
    copied = torch.zeros_like(telling)
    # With no rival at all, an unrelated window stands in for one.
    copied[suspects] = (contested | (CLOSER**2 * gap < energy / 4))[suspects]
    return Neighbours(position, (gap / energy).sqrt().where(telling, torch.nan), copied)


def _scales(real: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's usual increment, and a weight that falls where noise was added to it."""
    usual, seen = (moments(windows.double().diff(dim=1))[1] for windows in (real, queries))
    unit = usual.where(usual > 0, 1)
    noise = ((seen / unit).square() - 1.1).clamp(min=0)
    return unit, ((usual > 0) / (1 + 8 * noise)).float()


def _exclude(distance: Tensor, rows: Tensor, columns: Tensor, time: int) -> None:
    """Set the distance between overlapping windows to infinity."""
    low, high = columns.aminmax(dim=0)
    reach = torch.tensor([0, time])
    near = ((rows >= low - reach) & (rows <= high + reach)).all(1).nonzero()[:, 0]
    distance[near] = distance[near].masked_fill(share_rows(rows[near], columns, time), torch.inf)


class Copies(Comparison):
    """`copy_share`. Give it the training windows as the real ones."""

    def parts(self) -> Tensor:
        real, generated = self.sets()
        return find_neighbours(real, self.places()[0], generated).copied.double()


def diversity(
    real: Tensor, generated: Tensor, places: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """Mean distance from a window to the nearest separate one of its set, generated over real.

    A model that has collapsed onto a few windows, or onto the average, scores near 0.
    """
    count = min(len(real), len(generated), 1000)
    sets = share_gaps(*standardise(real, generated))
    distances = []
    for windows, where in zip(sets, places or apart(len(real), len(generated)), strict=True):
        kept = thinned(len(windows), count)
        points = carried(windows[kept]).flatten(1).double()
        shared = share_rows(where[kept], where[kept], real.shape[1])
        nearest = torch.cdist(points, points).masked_fill(shared, torch.inf).amin(1)
        distances.append(nearest[nearest.isfinite()].mean())
    if not distances[0] > 1e-4 or distances[1].isnan():
        raise NotScorable("there are no two separate windows that differ")
    return distances[1] / distances[0]


class Diversity(Comparison):
    """`diversity`. 1 is best."""

    higher_is_better = None

    def parts(self) -> Tensor:
        return diversity(*self.sets(), self.places())[None]
