"""Classes that the tests name on the command line."""

import os
import signal

import lightning as L
import torch

from tsgen_lightning.datamodules.table import Table


class SignalAt(L.Callback):
    """Sends this process a signal in the middle of a step."""

    def __init__(self, step: int, name: str = "SIGTERM", rank: int = 0):
        self.step, self.name, self.rank = step, name, rank

    def on_train_batch_start(self, trainer, *_):
        if (trainer.global_step, trainer.global_rank) == (self.step, self.rank):
            os.kill(os.getpid(), signal.Signals[self.name])


class CrashAt(L.Callback):
    def __init__(self, step: int):
        self.step = step

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == self.step:
            raise RuntimeError("crash")


class Witness(L.Callback):
    """Saves what each rank saw and ended with, as witness-RANK.pt in the run folder."""

    def __init__(self):
        self.seen = {"validations": []}

    def on_train_batch_start(self, trainer, model, batch, index):
        noise = torch.rand(4, generator=model.training_generator(), device=model.device)
        self.seen |= {"batch": batch.values, "noise": noise}

    def on_validation_start(self, trainer, model):
        self.seen["validations"].append(trainer.global_step)

    def on_train_end(self, trainer, model):
        self.seen |= {
            "weights": dict(model.named_parameters()),
            "spec": model.spec.to_dict(),
            "callbacks": [type(callback).__name__ for callback in trainer.callbacks],
        }
        torch.save(self.seen, f"{trainer.default_root_dir}/witness-{trainer.global_rank}.pt")


class OwnTable(Table):
    pass
