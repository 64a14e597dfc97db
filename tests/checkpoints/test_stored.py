"""Checkpoints of every format must go on giving tables like those that are stored beside them.

A single window is drawn exactly as it was. Longer series and gaps take other noise, so there the
stored values must be as likely as any new draw.
"""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tsgen_lightning import load
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.errors import InputError
from tsgen_lightning.formats import FORMAT

HERE = Path(__file__).parent
SITE = pd.DataFrame({"station": ["X"], "latitude": [46.5], "altitude": [900]})


@pytest.mark.filterwarnings("ignore:TimeGAN ignores")
@pytest.mark.parametrize("name", ["diffusion", "tsdiff", "timegan"])
def test_a_stored_checkpoint_still_generates_the_same_window(name):
    stored = HERE / "format_1" / name
    expected = pd.read_csv(stored.with_suffix(".csv"), parse_dates=["time"])
    model = load(stored.with_suffix(".ckpt"))
    expected = expected.groupby("sample").head(model.spec.window).reset_index(drop=True)
    table = model.generate(SITE, "2021-04-01", samples=2, seed=1)

    values = ["temperature", "rain", "humidity", "wind_direction"]
    pd.testing.assert_frame_equal(table.drop(columns=values), expected.drop(columns=values))
    # Another processor may round the odd cell the other way.
    assert np.isclose(table[values], expected[values]).mean() > 0.97


@pytest.mark.parametrize(
    ("task", "given", "result"),
    [("generate", "conditions", "generated"), ("fill", "gaps", "filled")],
)
@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*/*.ckpt")), ids=lambda p: "/".join(p.parts[-3:])
)
def test_every_kind_of_column_and_fit_is_still_drawn_like_it_was(path, task, given, result):
    table = getattr(load(path), task)(path.with_name(f"{given}.csv"), samples=60, seed=1)
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    expected = pd.read_csv(path.with_suffix(f".{result}.csv"))
    assert table.dtypes.equals(expected.dtypes)
    for name, cells in table.drop(columns="sample").items():
        draws, stored = cells.to_numpy().reshape(60, -1), expected[name].to_numpy().reshape(2, -1)
        if cells.dtype.kind in "if":
            gaps = (stored - draws.mean(0)) / (draws.std(0) + 1e-9)
            assert (abs(gaps) < 3).mean() > 0.9, name
            assert abs(gaps).mean() >= 0.3 * (draws.std(0) > 1e-9).mean(), name
        else:
            assert (stored[:, None] == draws).any(1).mean() > 0.95, name


@pytest.fixture
def stored_run(monkeypatch):
    """A copy of the stored run, and the flags that point it to its data."""
    monkeypatch.setattr("tsgen_lightning.models.diffusion.training_dtype", lambda _: torch.float32)
    shutil.copytree(HERE / "format_1/sites", "run")
    return "--data.path run/hourly.csv --data.metadata run/stations.csv"


def test_a_stored_run_is_finished_is_tested_and_its_config_runs(tsgen, stored_run):
    fit = f"fit --config run/config.yaml {stored_run}"
    assert "finished already" in tsgen(fit, "--run run").out
    result = tsgen("test --run run --evaluation.metrics crps --evaluation.report false", stored_run)
    assert ("crps" in result.out, result.err) == (True, "")
    assert "Finished at step 3" in tsgen(fit, "--run new --trainer.max_steps 3").out
    assert "tsgen_lightning" not in Path("new/config.yaml").read_text()
    assert b"tsgen_lightning" not in Path("new/last.ckpt").read_bytes()


def test_an_unfinished_run_resumes_says_how_and_ends_near_where_it_would_have(tsgen, stored_run):
    finished = load(Path("run/model.ckpt").rename("finished.ckpt"))
    begun = load("run/last.ckpt")
    assert (
        "from step 130, as a warm start"
        in tsgen("fit --config run/config.yaml --run run", stored_run).out
    )
    assert torch.load("run/model.ckpt")["tsgen"]["format"] == FORMAT
    models = (begun, load("run/model.ckpt"), finished)
    begun, ended, wanted = (torch.cat([*map(torch.ravel, m.network.parameters())]) for m in models)
    assert (ended - wanted).norm() < 0.4 * (begun - wanted).norm()


def test_a_stored_model_is_fine_tuned_with_the_layers_that_it_has(tsgen, stored_run):
    tsgen(
        "fit --init run/model.ckpt --data.time time --data.id station",
        stored_run,
        "--run new --trainer.max_steps 1",
    )
    network = load("new/model.ckpt").network
    assert (network.ends, network.filters) == (False, False)


def test_a_stored_run_keeps_its_network_if_the_config_names_none(tsgen, stored_run):
    fit = "fit --config run/config.yaml --model.network null --run run"
    assert "finished already" in tsgen(fit, stored_run).out


def test_a_trainer_takes_a_stored_checkpoint_but_not_for_another_model(quiet_trainer):
    folder, trainer = HERE / "format_1/sites", quiet_trainer(limit_test_batches=1)
    data = Table(
        folder / "hourly.csv", "time", "station", metadata=folder / "stations.csv", window=8
    )
    model = load(folder / "last.ckpt")
    trainer.test(model, data, ckpt_path=folder / "model.ckpt", verbose=False)
    torch.testing.assert_close(model.state_dict(), load(folder / "model.ckpt").state_dict())
    with pytest.raises(InputError, match="encodes its columns otherwise"):
        trainer.test(model, data, ckpt_path=HERE / "format_1/diffusion.ckpt")
