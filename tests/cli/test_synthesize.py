import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsgen_lightning as package

QUICK = "--trainer.max_steps 2 --evaluation.metrics mdd --evaluation.report false"


def test_named_series_come_back_as_themselves_with_shared_covariates(tsgen, fit, files):
    real = pd.read_csv(files / "hourly.csv")
    real = real.assign(sun=pd.to_datetime(real.time).dt.hour // 6 * 1.5)[
        ["rain", "time", "sun", "station"]
    ]
    real.to_csv("real.csv", index=False)
    command = "synthesize", fit[1:], "--data.path real.csv --data.covariates sun --run run", QUICK
    tsgen(*command, "--output first.csv")
    drawn = pd.read_csv("first.csv")
    assert list(drawn) == list(real)
    pd.testing.assert_frame_equal(
        drawn.drop(columns="rain"), real.drop(columns="rain"), check_dtype=False
    )
    assert not drawn.rain.equals(real.rain)
    assert "mdd" in json.loads(Path("run/metrics.json").read_text())

    assert "finished already" in tsgen(*command, "--output second.csv").out
    assert Path("second.csv").read_bytes() == Path("first.csv").read_bytes()
    assert tsgen(*command, "--output real.csv", ok=False).refuses("would overwrite the table")


def test_covariates_of_anonymous_series_are_not_handed_on():
    table = pd.DataFrame({"id": list(range(30)) * 30, "dose": range(900), "level": range(900)})
    with pytest.raises(package.InputError, match="'dose' differs between series"):
        package.synthesize(table, id="id", covariates=["dose"])


@pytest.fixture
def sparse():
    """The options of a quick fit to a table that needs both networks."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"stay": np.arange(60).repeat(12), "hour": np.tile(np.arange(12), 60)})
    table[["a", "b"]] = np.where(random.random((720, 2)) < 0.6, np.nan, random.random((720, 2)))
    table.assign(ward=table.stay % 2).round(2).to_csv("sparse.csv", index=False)
    return (
        "synthesize --data.path sparse.csv --data.time hour --data.id stay --data.window 4",
        "--model.network.width 8 --trainer.logger false --trainer.accelerator cpu",
        QUICK.replace("steps 2", "steps 70").replace("mdd", "blanks"),
    )


@pytest.mark.parametrize("events", ["true", "false"])
def test_an_interrupted_synthesis_ends_like_an_uninterrupted_one(tsgen, sparse, events):
    command = *sparse, "--data.events", events
    tsgen(*command, "--run whole --output whole.csv")
    stop = "--trainer.callbacks+ probes.SignalAt --trainer.callbacks.step 62"
    assert tsgen(*command, "--run parts --output parts.csv", stop, ok=False).status == 143
    assert "Resuming" in tsgen(*command, "--run parts --output parts.csv").out
    assert Path("parts.csv").read_text() == Path("whole.csv").read_text()


def test_two_processes_synthesize_and_draw_the_same_new_series_as_one(tsgen, python, sparse):
    result = python("-m tsgen_lightning", *sparse, "--run run --output all.csv --trainer.devices 2")
    assert result.status == 0, result.err
    assert pd.read_csv("all.csv").stay.nunique() == 60
    generate = "generate --run run --series 9 --trainer.accelerator cpu"
    result = python("-m tsgen_lightning", generate, "--output two.csv --trainer.devices 2")
    assert result.status == 0, result.err
    tsgen(generate, "--output one.csv")
    assert Path("two.csv").read_text() == Path("one.csv").read_text()
