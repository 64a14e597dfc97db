"""Lets a diffusion model of one table begin with the network of another."""

from itertools import product
from typing import Any

from tsgen_lightning.encoding.channels import channels_of
from tsgen_lightning.errors import InputError
from tsgen_lightning.networks.denoiser import Channels


def take_over(model: Any, first: Any) -> None:
    if model.spec.layout.events or first.spec.layout.events:
        raise InputError("A model of events cannot be fine-tuned. Leave out --init.")
    if model.spec.window != first.spec.window:
        raise InputError(
            f"The first model has a window of {first.spec.window}. Give the same --data.window."
        )
    if model.network.describe() != first.network.describe():
        raise InputError("Fine-tuning keeps the network as it is. Leave out --model.network.")
    if not set(model.spec.names) & set(first.spec.names):
        raise InputError(
            f"The table has none of the first model's columns: {', '.join(first.spec.names)}."
        )
    model.network.adopt(first.network, _channels(model), _channels(first))


def _channels(model: Any) -> Channels:
    features, static, dynamic = channels_of(model.spec)
    inputs, masks = (
        list(product(range(n), features)) for n in (model.noise.inputs, model.noise.mask_channels)
    )
    augmented = ["amount", *(("site", *site) for site in model.spec.sites)]
    return Channels(
        inputs, static + augmented[: model.augmentation.width], dynamic + masks, features
    )
