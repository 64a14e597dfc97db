import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tsgen_lightning.callbacks.evaluation import Evaluation
from tsgen_lightning.callbacks.monitor import Monitor
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.encoding.scaling import with_scaling
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.sampled import Drawn, sampled_case
from tsgen_lightning.generation.rollout import Rollout
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.models.diffusion import Diffusion


class Replay(SeriesModel):
    """Hands back training windows, whatever it is asked for."""

    can_complete = False

    def draw(self, batch, noise):
        windows = self.trainer.datamodule.dataset_for(self.spec).windows("train")
        return windows.batch(noise.keys % len(windows)).values


@pytest.fixture
def table(weather, stations):
    def make(rows=weather, **options):
        usual = {"metadata": stations, "window": 12, "circular": {"wind_direction": 360}}
        return Table(rows, "time", "station", test_windows=300, **usual | options)

    return make


@pytest.fixture
def tested(quiet_trainer, tmp_path):
    def run(data, model=None, logger=False, **options):
        torch.manual_seed(0)
        evaluation = Evaluation(**{"judge_steps": 1, "draws": 2, "report": False} | options)
        trainer = quiet_trainer(callbacks=[evaluation], default_root_dir=tmp_path, logger=logger)
        logged = trainer.test(
            model or Diffusion(data.spec, sampler=Multistep(1)), data, verbose=False
        )[0]
        assert logged["test/mdd"] == pytest.approx(evaluation.summary["mdd"])
        return json.loads((tmp_path / "metrics.json").read_text())

    return run


def tags(logger):
    return EventAccumulator(logger.log_dir).Reload().Tags()


def test_test_writes_every_score_with_its_reference_and_the_figures(tested, table, tmp_path):
    logger = TensorBoardLogger(tmp_path)
    summary = tested(table(), logger=logger, report=True)
    assert summary["skipped"] == {}
    assert all(number is not None for number in summary["reference"].values())
    assert summary["copies"] == 0
    assert {"latitude", "altitude"} <= set(summary["details"]["cps"]["parts"])
    assert {"rain", "wind_direction (sin)"} <= set(summary["details"]["mae"]["parts"])
    assert (tmp_path / "report.html").exists()
    assert {"test/pca", "test/tsne"} <= set(tags(logger)["images"])


def test_a_model_that_replays_training_rows_blind_to_conditions_is_caught(tested, table):
    data = table()
    model = Replay(with_scaling(data.spec, "standard"))
    summary = tested(data, model, metrics=["mdd", "copies", "adherence", "persistence"])
    assert summary["verdict"]["grade"] == "copies"
    assert summary["copies"] > 0.99
    assert any("altitude" in finding["text"] for finding in summary["verdict"]["findings"])
    assert "nothing longer" in summary["skipped"]["persistence"]


def test_long_draws_are_compared_with_their_own_station(table, weather, monkeypatch):
    data = table(weather.iloc[::-1], metadata=None, static=["station"])
    model, real = Diffusion(data.spec), data.dataset.excerpt("test")
    monkeypatch.setattr(Rollout, "table", lambda *_, **__: weather)
    drawn = Drawn(real, real.values[:, None], torch.arange(len(real.values)))
    long = sampled_case(model, data, drawn, ["persistence"], 0).windows.long
    np.testing.assert_array_equal(long.generated.values, long.real.values)


def test_statistics_and_covariates_are_scored_as_conditions(tested, table):
    data = table(statistics=["mean", "max"], covariates=["humidity"], split="none")
    summary = tested(data, metrics=["mdd", "statistics", "adherence"], draws=None)
    assert summary["data"]["draws"] == 1
    assert summary["details"]["statistics"]["parts"]["temperature_max"]["relative"] < 0.05
    assert "humidity" in summary["details"]["adherence"]["parts"]
    assert "No rows were held out" in summary["data"]["setting"]


@pytest.mark.parametrize("rows", [12, 80])
def test_tiny_data_gets_the_scores_that_it_can_and_no_verdict(tested, table, weather, rows):
    summary = tested(table(weather.head(rows), metadata=None), report=True)
    assert {"discriminative", "tree"} <= set(summary["skipped"])
    assert summary["verdict"]["grade"] in ("unknown", "copies")


def test_anonymous_series_are_drawn_anew_and_tested_against_those_held_out(tested):
    from made_up import stays

    data = Table(stays(0, 150), "time", "id", window=8, test_windows=50)
    summary = tested(data, metrics=["mdd", "lengths", "membership", "real_ids"], label="died")
    assert summary["data"]["series"] == {"real": 127, "generated": 150, "holdout": 23}
    assert summary["real_ids"] == 0
    assert summary["lengths"] < 1
    assert summary["reference"]["usefulness"] > 0.8
    with pytest.raises(InputError, match="label is 'pulse'"):
        tested(data, label="pulse")


def test_events_are_validated_and_tested_without_windows(quiet_trainer, tmp_path):
    from made_up import orders

    data, evaluation = Table(orders(0), "time", "id", events=True), Evaluation(tmp_path, quiet=True)
    trainer = quiet_trainer(callbacks=[Monitor(), evaluation], max_steps=2, val_check_interval=2)
    trainer.fit(model := Diffusion(data.spec), data)
    trainer.test(model, data, verbose=False)
    assert {"waits", "lengths", "membership"} <= set(evaluation.summary["details"])
    assert evaluation.summary["data"]["windows"] == 0
    assert 'id="lives"' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_some_windows_get_an_ensemble_when_whole_series_are_drawn(tested, table, monkeypatch):
    monkeypatch.setattr("tsgen_lightning.callbacks.evaluation._ENSEMBLES", 60)
    summary = tested(table(), metrics=["mdd", "spread", "blanks"], draws=None)
    assert summary["data"]["draws"] == 8
    assert summary["spread"] > 0.7  # windows that repeat their one draw would pull it to 0.2


def test_wrong_options_are_refused_at_once():
    with pytest.raises(InputError, match="draws is 0"):
        Evaluation(draws=0)


def test_validation_logs_scores_and_plots(table, quiet_trainer, tmp_path):
    data, logger = table(), TensorBoardLogger(tmp_path)
    options = {"max_steps": 2, "val_check_interval": 2, "log_every_n_steps": 1}
    quiet_trainer(callbacks=[Monitor()], logger=logger, **options).fit(Diffusion(data.spec), data)
    assert {"val/mdd", "val/acd"} <= set(tags(logger)["scalars"])
    assert {"val/samples", "val/values"} <= set(tags(logger)["images"])


TWO_RANKS = """

import lightning as L, torch
from tsgen_lightning.callbacks.evaluation import Evaluation
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.metrics import TailGap
from tsgen_lightning.models.diffusion import Diffusion

for windows in (1, 7):
    data = Table("weather.csv", "time", "station", window=12, test_windows=windows)
    torch.manual_seed(0)
    evaluation = Evaluation(f"two{windows}", ["mdd", "crps"], draws=2, report=False, quiet=True)
    trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", callbacks=[evaluation],
                        logger=False, enable_progress_bar=False)
    trainer.test(Diffusion(data.spec), data, verbose=False)
    assert evaluation.summary["data"]["windows"] == windows

metric = TailGap()
if trainer.global_rank == 1:
    metric.update(torch.zeros(3, 2, 1), torch.ones(2, 2, 1))
assert metric.compute() == 1
trainer.strategy.barrier()  # gloo can abort a process that exits straight after a collective
torch.distributed.destroy_process_group()
"""


def test_two_ranks_score_as_one_even_if_one_has_no_window(tested, weather, tmp_path):
    weather.to_csv(tmp_path / "weather.csv", index=False)
    (tmp_path / "ranks.py").write_text(TWO_RANKS)
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "ranks.py"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, check=True, timeout=300)
    for windows in (1, 7):
        data = Table(tmp_path / "weather.csv", "time", "station", window=12, test_windows=windows)
        one = tested(data, metrics=["mdd", "crps"])
        two = json.loads((tmp_path / f"two{windows}" / "metrics.json").read_text())
        assert two["crps"] == pytest.approx(one["crps"], rel=0.01)
