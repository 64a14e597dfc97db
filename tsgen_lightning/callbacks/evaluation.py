"""`test`: every score, the verdict and the report, after one pass of sampling."""

from pathlib import Path
from typing import Any

import lightning as L
from torch import Tensor
from torchmetrics import Metric

from tsgen_lightning.callbacks.collecting import Collecting, board_of
from tsgen_lightning.evaluation.case import require_label
from tsgen_lightning.evaluation.catalogue import ENSEMBLE, choose, require_positive
from tsgen_lightning.evaluation.sampled import Drawn, needs_stand_in, sampled_case
from tsgen_lightning.ranks import waiting_for_all
from tsgen_lightning.report.evaluate import Scoring, check_folder, evaluate
from tsgen_lightning.training.wiring import dataset_of

_ENSEMBLES = 500


class Evaluation(Collecting):
    """Scores the windows and the whole series that a model draws in `test`. Afterwards `summary`
    holds metrics.json.

    Args:
        output: The folder for metrics.json, report.html and figures. Default: the run's folder.
        metrics: The scores to compute, by name. Default: all.
        literature: Add the discriminative score by the literature's protocol.
        draws: Draws of each window. Default: 8 if a chosen score needs several, and then of only
            about 500 windows if whole series are drawn too.
        judge_steps: Training steps of each GRU, in place of the defaults.
        report: Whether to draw the report and figures.
        seed: Decides which reference windows are taken, and how the GRUs start.
        quiet: Print nothing.
        own_metrics: Further torchmetrics, whose `update` takes real and generated windows.
        label: An attribute to predict, by training on generated series and testing on real ones.
    """

    def __init__(
        self,
        output: str | Path | None = None,
        metrics: list[str] | None = None,
        literature: bool = False,
        draws: int | None = None,
        judge_steps: int | None = None,
        report: bool = True,
        seed: int = 0,
        quiet: bool = False,
        own_metrics: list[Metric] | None = None,
        label: str | None = None,
    ) -> None:
        require_positive(draws=draws, judge_steps=judge_steps)
        names = choose(metrics, literature, label)
        self.scoring = Scoring(names, judge_steps, report, seed, quiet, own_metrics or (), label)
        self.output, self.draws = output, draws
        self.summary: dict[str, Any] = {}
        super().__init__("test")

    def on_test_start(self, trainer: L.Trainer, pl_module: Any) -> None:
        data = dataset_of(trainer)
        if self.scoring.label is not None:
            require_label(self.scoring.label, list(data.given.static))
        self._folder = check_folder(self.output or trainer.default_root_dir)
        self._usual_draws = pl_module.test_draws
        needs_many = any(name in ENSEMBLE for name in self.scoring.names)
        self._many = self.draws or (self._usual_draws if needs_many else 1)
        self._share = 1.0
        if (
            self.draws is None
            and not data.spec.layout.events
            and needs_stand_in(self.scoring.names)
        ):
            self._share = min(_ENSEMBLES / len(data.chosen("test")), 1)
        pl_module.test_draws = self._many if self._share == 1 else 1
        self._draws.reset()

    def on_test_batch_end(self, trainer: L.Trainer, pl_module: Any, *results: Any) -> None:
        outputs, batch = results[:2]
        if outputs is None or not self._share < 1 < self._many:
            self.collect(trainer, outputs, batch)
            return
        draws = self.decoded(trainer, outputs["draws"], batch.key).repeat(1, self._many, 1, 1)
        chosen = self._have_ensembles(batch.key.cpu())
        some = type(batch)(*(part[chosen.to(part.device)] for part in batch))
        draws[chosen] = self.decoded(trainer, pl_module.draw_afresh(some, self._many), some.key).to(
            draws
        )
        self._draws.update(batch.key, draws)

    def _have_ensembles(self, keys: Tensor) -> Tensor:
        """By key, so that any number of ranks choose alike, and in step with no cycle."""
        return keys.double() * (5**0.5 - 1) / 2 % 1 < self._share

    def on_test_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        pl_module.test_draws = self._usual_draws
        drawn, scoring = None, self.scoring
        if collected := self.collected(trainer):
            real, draws, keys = collected
            drawn = Drawn(real, draws, self._have_ensembles(keys).nonzero()[:, 0])
        with waiting_for_all():
            if trainer.is_global_zero:
                case = sampled_case(
                    pl_module, trainer.datamodule, drawn, scoring.names, scoring.seed
                )
                board, step = board_of(trainer), trainer.global_step
                self.summary = evaluate(case, scoring, self._folder, board, step)
        shared = trainer.strategy.broadcast(self.summary)
        self.summary = self.summary if trainer.is_global_zero else shared
        scores = {f"test/{name}": self.summary[name] for name in self.summary["details"]}
        pl_module.log_dict(scores, sync_dist=True)
