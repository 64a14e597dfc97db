"""What each part of the default network is worth: the loss after a short run without it.

The runs of a seed see the same batches and noise, which tells them apart more finely than a score.
"""

import argparse
from collections.abc import Callable, Iterator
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
    "innovations",
    "decay",
    "muon",
)


@contextmanager
def model_without(part: str, data: Table, seed: int) -> Iterator[Diffusion]:
    model = Diffusion(
        data.spec,
        Mixer(outline=0 if part == "outline" else None, ends=part != "ends"),
        optimizer="adam" if part == "muon" else "muon",
        seed=seed,
    )
    for name, weight in model.network.named_parameters():
        if name.endswith(f"by_{part}"):
            weight.requires_grad_(False).zero_()
    if part in ("tanh", "gates"):
        head: Any = model.network.head
        head.register_forward_hook(_first_outputs(2 if part == "tanh" else 1, data))

    posterior = Blocks.posterior

    def plain(blocks: Blocks, mask: torch.Tensor) -> Any:
        found = posterior(blocks, mask)
        return found._replace(innovations=found.basis)

    with (
        patch.object(Blocks, "posterior", plain if part == "innovations" else posterior),
        patch.object(muon, "_DECAY", 0.0 if part == "decay" else muon._DECAY),
    ):
        yield model


def _first_outputs(count: int, data: Table) -> Callable[..., torch.Tensor]:
    """Of the head's three for each cell."""
    features = data.spec.shape.features
    return lambda _, __, output: output * (torch.arange(output.shape[-1]) // features % 3 < count)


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
