"""What each part of the default network is worth: the loss after a short run without it.

The runs of a seed see the same batches and noise, which tells them apart more finely than a score.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from bare_fit import bare_fit

from tsgen_lightning import Diffusion, Table
from tsgen_lightning.diffusion.blocks import Blocks
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.seeding import generator
from tsgen_lightning.training import muon

PARTS = (
    "nothing",
    "lag",
    "pair",
    "tanh",
    "gates",
    "ends",
    "outline",
    "filters",
    "innovations",
    "decay",
    "muon",
)
_OPTIONS: dict[str, dict[str, Any]] = {
    "outline": {"outline": 0},
    "ends": {"ends": False},
    "filters": {"filters": False},
}


@contextmanager
def model_without(part: str, data: Table, seed: int) -> Iterator[Diffusion]:
    model = Diffusion(
        data.spec,
        Mixer(**_OPTIONS.get(part, {})),
        optimizer="adam" if part == "muon" else "muon",
        seed=seed,
    )
    for name, weight in model.network.named_parameters():
        if name.startswith("blocks.") and name.endswith(f"by_{part}"):
            weight.requires_grad_(False).zero_()
    if part in ("tanh", "gates"):
        _close_gates(model.network, [2] if part == "tanh" else [1, 2], data.spec.shape.features)

    posterior = Blocks.posterior

    def plain(blocks: Blocks, mask: torch.Tensor) -> Any:
        found = posterior(blocks, mask)
        return found._replace(innovations=found.basis)

    with (
        patch.object(Blocks, "posterior", plain if part == "innovations" else posterior),
        patch.object(muon, "_DECAY", 0.0 if part == "decay" else muon._DECAY),
    ):
        yield model


def _close_gates(network: Any, gates: list[int], features: int) -> None:
    """Those of the head's outputs for each cell begin at zero, and get no gradient."""
    kind = torch.arange(len(network.head.bias)) // features % network.gates
    closed = torch.isin(kind, torch.tensor(gates)).nonzero()[:, 0]
    for weight in network.head.parameters():
        weight.register_hook(lambda gradient: gradient.index_fill(0, closed, 0))


def final_loss(model: Diffusion, data: Table, steps: int) -> float:
    """On validation windows, without known cells and with half of them in turn."""
    bare_fit(model, data, steps)
    windows, random = data.dataset.windows("val"), generator("ablations")
    batch = windows.batch(torch.from_numpy(windows.spaced(512)))
    with torch.no_grad():
        return fmean(model.loss(batch, turn % 2, random).item() for turn in range(8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--time")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--without", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    data = Table(options.table, time=options.time, window=24, calendar=[])
    for part in options.without:
        losses = []
        for seed in range(options.seeds):
            with model_without(part, data, seed) as model:
                # Neither changes the loss, and both take time.
                model.quantile_mapping, model.distill = None, False
                losses.append(final_loss(model, data, options.steps))
        print(f"Without {part}:", *(f"{loss:.4f}" for loss in losses), flush=True)


if __name__ == "__main__":
    main()
