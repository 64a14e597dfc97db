"""A Gaussian over blocks of features, conditioned on the cells that are known.

With the covariance K, known entries k and unknown ones u:

    gain = inverse(K_kk) K_ku
    mean of x_u = mean_u + (x_k - mean_k) gain
    S = K_uu - K_uk gain = U diag(v) U'
"""

from typing import NamedTuple

import torch
from torch import Tensor

_UNPINNED = 1e3
"""Variance added to a unit-root level, so that only the known cells decide where it lies."""
_JITTER = 1e-8
"""Keeps the covariance of a feature that never moves invertible."""


class Posterior(NamedTuple):
    gain: Tensor
    """(block, cells, cells): from deviations of the known entries to those of the mean."""
    basis: Tensor
    """(block, cells, cells): eigenvectors of what stays uncertain; zero columns fill it up."""
    variance: Tensor
    """(block, cells): their eigenvalues."""
    posterior_std: Tensor
    """(block, cells): the share of each cell's standard deviation that is left."""
    innovations: Tensor
    """(block, cells, cells): R, such that U diag(v)^(1/2) R' is the Cholesky factor of S in time
    order. A cell of R z holds what earlier ones do not predict, so a jump stays in its own."""


def condition(covariance: Tensor, known: Tensor, time: int, level: Tensor) -> Posterior:
    """`covariance` is (block, entry, entry) in float64, and `known` (block, entry).

    `level` (block, entry) is the direction in which a block has a unit root, or zero.
    """
    prior = covariance.diagonal(dim1=1, dim2=2)
    gain = torch.zeros_like(covariance)
    if known.any():
        free = level * known.any(1, keepdim=True)
        covariance = covariance + _UNPINNED * free[:, :, None] * free[:, None]
        rows = covariance * known[:, :, None]
        among_known = rows * known[:, None] + torch.diag_embed((~known).double())
        gain = torch.linalg.solve(among_known, rows)
        covariance = covariance - rows.mT @ gain
    unknown = ~known
    left = covariance * unknown[:, :, None] * unknown[:, None]
    # An eigenvalue of -1 marks each known cell, and keeps it apart from the smallest true ones.
    variance, basis = torch.linalg.eigh(left - torch.diag_embed((~unknown).double()))
    active = variance > -0.5
    in_time = torch.arange(known.shape[1]).view(-1, time).T.flatten()
    root = basis * variance.abs().clamp(min=1e-12).sqrt()[:, None]
    rotation, triangle = torch.linalg.qr(root[:, in_time].mT)
    rotation = rotation * triangle.diagonal(dim1=1, dim2=2).sign()[:, None]
    return Posterior(
        gain.float(),
        (basis * active[:, None]).float(),
        (variance.clamp(min=1e-12) * active).float(),
        (left.diagonal(dim1=1, dim2=2) / prior).clamp(1e-12, 4).sqrt().float() * unknown,
        (rotation.mT[:, in_time.argsort()] * active[:, None]).float(),
    )


def cosines(time: int) -> Tensor:
    """(time, frequency) in float64: the orthonormal cosine basis, slowest first."""
    steps = torch.arange(time, dtype=torch.float64)
    waves = torch.cos(torch.pi / time * (steps[:, None] + 0.5) * steps)
    return waves / waves.norm(dim=0)


def estimate_covariance(entries: Tensor, time: int) -> Tensor:
    """The covariance of centred (block, window, cell), whose cells are whole windows of `time`
    steps, one feature after another."""
    _, count, cells = entries.shape
    covariance, size = entries.mT @ entries / count, cells // time
    # From few windows the estimate would hold their shapes, so it is drawn towards its spectrum.
    weight = min(1.0, cells / count) ** 2
    waves = torch.kron(torch.eye(size), cosines(time))
    spectrum = waves.T @ covariance @ waves * torch.eye(time).repeat(size, size)
    return covariance.lerp(waves @ spectrum @ waves.T, weight) + _JITTER * torch.eye(cells)
