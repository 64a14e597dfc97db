"""Distillation: after training, a copy of the network learns to land in two to four calls where
the sampler lands in ten. It is tuned through all of its calls, so each makes up for the others."""

from typing import Any, NamedTuple

import lightning as L
import torch
from torch import Tensor

from tsgen_lightning.batch import usual_batch_size
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.diffusion.eigenbasis import Eigenbasis
from tsgen_lightning.networks.student import Student
from tsgen_lightning.seeding import generator
from tsgen_lightning.training.budget import FEWEST_STEPS, falling
from tsgen_lightning.training.early_stopping import EarlyStopping
from tsgen_lightning.training.muon import Muon
from tsgen_lightning.training.wiring import callback_of, dataset_of

FEWEST_CALLS = 2
_LESSONS, _PASSES = 16, 3
"""A round draws so many batches, with every kind of known cells, and trains on each so often."""
_STEPS_PER_ROUND, _ROUNDS = 600, (3, 8)
"""Steps of training that earn a round, so that a short fit stays short."""
_RATE = 1e-3
_UNTUNED_MISS, _TUNED_MISS = 0.25, 0.05
"""The most that a student may miss by, as a share of the variance of the windows."""


class _Lesson(NamedTuple):
    space: Eigenbasis
    static: Tensor
    dynamic: Tensor
    noise: Tensor
    landing: Tensor


class Distillation(L.Callback):
    """The model gets a `student`, if one can do with at most half of the sampler's calls."""

    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        model.student = None

    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        steps = callback_of(trainer, EarlyStopping).kept_step
        if model.distill and model.can_be_distilled and steps >= FEWEST_STEPS:
            rounds = min(max(steps // _STEPS_PER_ROUND, _ROUNDS[0]), _ROUNDS[1])
            model.student = distilled(model, dataset_of(trainer).windows("train"), rounds)
            if model.student is not None and trainer.logger is not None:
                trainer.logger.log_metrics({"check/calls": model.student.calls}, steps)


def distilled(model: Any, windows: Windows, rounds: int) -> Student | None:
    student = Student(model.network, model.teacher)
    exam = _lessons(model, windows, range(4))
    for student.calls in range(FEWEST_CALLS, model.sampler.steps // 2 + 1):
        if _mean_miss(model, student, exam) <= _UNTUNED_MISS:
            break

    network = student.network.requires_grad_(True)
    optimizer = Muon(network.hidden_matrices(), network.parameters(), _RATE, model.device)
    for number in range(rounds):
        first = len(exam) + number * _LESSONS
        lessons = _PASSES * _lessons(model, windows, range(first, first + _LESSONS))
        for step, lesson in enumerate(lessons, number * len(lessons)):
            for group in optimizer.param_groups:
                group["lr"] = _RATE * falling((step + 0.5) / (rounds * len(lessons)))
            with torch.enable_grad():
                _loss(model, student, lesson).backward()
            optimizer.step()
            optimizer.zero_grad()
    network.requires_grad_(False)
    return student if _mean_miss(model, student, exam) <= _TUNED_MISS else None


@torch.no_grad()
def _lessons(model: Any, windows: Windows, turns: range) -> list[_Lesson]:
    """The same on every rank. Real windows give only the conditions and the known cells."""
    size, device, lessons = usual_batch_size(windows.spec.shape) // 2, model.device, []
    for turn in turns:
        random = generator(model.seed, "lesson", turn, device=device)
        chosen = torch.randint(len(windows), (size,), generator=random, device=device)
        batch = windows.batch(chosen).to(device)
        space = model.noise.given(batch.values, model.training_mask(turn)[None])
        static, dynamic = model.augmentation.for_training(batch, random)
        noise = torch.randn(batch.values.shape, generator=random, device=device)
        landing = model.landing(None, space, static, dynamic, lambda draw=noise: draw)
        lessons.append(_Lesson(space, static, dynamic, noise, landing))
    return lessons


def _miss(model: Any, student: Student, lesson: _Lesson) -> Tensor:
    """Squared, in each direction of each window."""
    return (model.landing(student, *lesson[:3], lambda: lesson.noise) - lesson.landing).square()


def _loss(model: Any, student: Student, lesson: _Lesson) -> Tensor:
    """Half of it weighs all directions alike, for the texture. Half weighs them by their variance,
    or the few that hold a window's level would hardly count."""
    variance = lesson.space.axes.root**4
    return (_miss(model, student, lesson) * (1 + variance / variance.mean())).mean()


@torch.no_grad()
def _mean_miss(model: Any, student: Student, lessons: list[_Lesson]) -> float:
    misses = sum(_miss(model, student, lesson).mean() for lesson in lessons)
    return float(misses / sum(lesson.landing.square().mean() for lesson in lessons))
