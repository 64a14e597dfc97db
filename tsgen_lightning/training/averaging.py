"""An exponential moving average of the weights. Lightning's own has no warm-up, and a checkpoint
of weights alone gets the raw ones from it."""

from functools import partial
from typing import Any

import lightning as L
from torch import Tensor, nn

from tsgen_lightning.internals.torch_ops import foreach_lerp_

_SLOWEST, _WARMUP = 0.01, 10
"""A step moves the average by 10 / (step + 10) of the way, and at last by a hundredth."""
Weights = dict[str, Tensor]


class Averaging(L.Callback):
    """The network holds the `trained` weights during a fit, the `average` in its validations, and
    afterwards the average that was last `kept`. Its `state_dict` always has the kept ones."""

    def __init__(self, network: nn.Module, enabled: bool) -> None:
        self.network, self.enabled = network, enabled
        self.average: Weights = {}
        self.trained: Weights = {}
        """Empty while they are in the network."""
        self._hook: Any = None

    def on_train_start(self, trainer: L.Trainer, *_: Any) -> None:
        self.weights = {name: weight.detach() for name, weight in self.network.named_parameters()}
        self.kept, self.average = self._copy(self.weights), self._copy(self.average or self.weights)
        self._step = trainer.global_step
        self._hook = self.network.register_state_dict_post_hook(partial(self._save_kept))
        self.restore()

    def on_train_batch_end(self, trainer: L.Trainer, *_: Any) -> None:
        if trainer.global_step > self._step:
            share = max(_SLOWEST, _WARMUP / (self._step + _WARMUP)) if self.enabled else 1.0
            foreach_lerp_([*self.average.values()], [*self.weights.values()], share)
            self._step = trainer.global_step

    def keep(self) -> None:
        self.kept = self._copy(self.average)

    def use_average(self) -> None:
        if self._hook:
            self._put(self.average)

    def restore(self) -> None:
        if self._hook and self.trained:
            self._put(self.trained)
            self.trained = {}

    def on_validation_start(self, *_: Any) -> None:
        self.use_average()

    def on_validation_end(self, *_: Any) -> None:
        self.restore()

    def on_train_end(self, *_: Any) -> None:
        if self._hook:
            self._put(self.kept)
            self._hook = self._hook.remove()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def state_dict(self) -> dict[str, Any]:
        return (
            {"trained": self.trained or self.weights, "average": self.average}
            if self.average
            else {}
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.trained, self.average = state_dict["trained"], state_dict["average"]

    def _copy(self, source: Weights) -> Weights:
        return {name: source[name].to(like, copy=True) for name, like in self.weights.items()}

    def _put(self, source: Weights) -> None:
        self.trained = self.trained or self._copy(self.weights)
        for name, weight in self.weights.items():
            weight.copy_(source[name])

    def _save_kept(self, network: nn.Module, state: Weights, prefix: str, _: Any) -> None:
        state.update({prefix + name: weight for name, weight in self.kept.items()})
