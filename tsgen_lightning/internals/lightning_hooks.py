"""Private hooks of Lightning. A minor release may change them: they need lightning>=2.6,<2.7."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import lightning as L
import torch
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loops import _TrainingEpochLoop
from lightning.pytorch.loops.fetchers import _DataFetcher
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from lightning.pytorch.trainer.connectors.signal_connector import _SignalConnector


class BareCLI(LightningCLI):
    """Leaves the checkpoint and the seed to its subclass, whose methods are the commands."""

    def _parse_ckpt_path(self) -> None:
        """Lightning lets a checkpoint's options beat the flags."""

    def _set_seed(self) -> None:
        """Lightning expects every command to have --seed_everything."""

    def _run_subcommand(self, subcommand: str) -> None:
        getattr(self, subcommand)()


def spawns(trainer: L.Trainer) -> bool:
    """Whether its processes are spawned or forked, instead of each running the command."""
    return isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)


def leave_signals_alone(trainer: L.Trainer) -> None:
    trainer._signal_connector = _NoSignals(trainer)


def call_between_steps(trainer: L.Trainer, hook: Callable[[L.Trainer], None]) -> None:
    trainer.fit_loop.epoch_loop = _Steps(trainer, hook)


def leave_buffers_unsynced(trainer: L.Trainer) -> None:
    if isinstance(trainer.strategy, DDPStrategy):
        option = "forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers"
        trainer.strategy._ddp_kwargs.setdefault(option, False)


def batch_within_step(trainer: L.Trainer) -> int:
    """Which of the batches that share an optimiser step this is."""
    return trainer.fit_loop.batch_idx % trainer.accumulate_grad_batches


def launch(trainer: L.Trainer, model: L.LightningModule) -> None:
    """Start and connect the Trainer's processes, each with the model on its device."""
    strategy = trainer.strategy
    strategy.connect(model)
    if strategy.launcher is None:
        strategy.setup_environment()
    else:
        strategy.launcher.launch(strategy.setup_environment, trainer=trainer)
    model.to(strategy.root_device)


@contextmanager
def supervising(trainer: L.Trainer) -> Iterator[None]:
    """If this process fails, end those that it started: they would wait for it in vain."""
    try:
        yield
    except BaseException:
        workers = getattr(trainer.strategy.launcher, "procs", [])
        while workers:  # emptied, or Lightning's watchdog would kill this process in turn
            worker = workers.pop()
            worker.kill()
        raise


class _NoSignals(_SignalConnector):
    def register_signal_handlers(self) -> None:
        """Lightning's handlers save in the middle of a step, and exit with status 0."""


class _Steps(_TrainingEpochLoop):
    """Adds the hook that Lightning lacks: after a step, all its hooks and its validation."""

    def __init__(self, trainer: L.Trainer, between_steps: Callable[[L.Trainer], None]) -> None:
        super().__init__(trainer, trainer.min_steps, trainer.max_steps)
        self.between_steps = between_steps

    def on_advance_end(self, data_fetcher: _DataFetcher) -> None:
        super().on_advance_end(data_fetcher)
        # Lightning miscounts batches when it resumes from an epoch's last one.
        if not (self._is_training_done or self.trainer.should_stop or self._should_accumulate()):
            self.between_steps(self.trainer)

    def _broadcast_sigterm_tensor(self) -> None:
        """Lightning's vote on SIGTERM makes every step wait for the device."""


def ignore_idle_warnings() -> None:
    """Those of Lightning's warnings that do not apply to our models and loaders."""
    for message in (".*LeafSpec", "`max_epochs` was not set", ".*your dataloader is not resumable"):
        warnings.filterwarnings("ignore", message, module="lightning|typing_extensions")
