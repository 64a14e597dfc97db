import json
from pathlib import Path

import pandas as pd
import pytest
import torch

from tsgen_lightning import Diffusion, Table

PRESETS = Path(__file__).parents[2] / "configs" / "trainer"
GPUS = torch.cuda.device_count()

pytestmark = pytest.mark.skipif(not GPUS, reason="needs a GPU")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("model", ["Diffusion", "TimeGAN"])
def test_a_gpu_checkpoint_gives_the_same_table_on_a_cpu(tsgen, fits, files, model, precision):
    gpu = ["--config", PRESETS / "gpu.yaml"]
    tsgen(fits[model], gpu, f"--trainer.max_steps 30 --trainer.precision {precision} --run run")
    tsgen("test --run run --evaluation.judge_steps 2", gpu)
    assert json.loads(Path("run/metrics.json").read_text())["mdd"] >= 0

    generate = ["generate", "--run", "run", "--samples", 7, "--conditions", files / "site.csv"]
    tsgen(generate, gpu, "--output gpu.csv")
    tsgen(generate, "--trainer.accelerator cpu --output cpu.csv")
    pd.testing.assert_frame_equal(pd.read_csv("gpu.csv"), pd.read_csv("cpu.csv"), atol=0.11, rtol=0)


def test_replayed_draws_equal_plain_ones_and_follow_new_weights(weather, stations, quiet_trainer):
    data = Table(weather, time="time", id="station", metadata=stations, window=12)
    model = Diffusion(data.spec)
    for steps in (220, 30):
        quiet_trainer(accelerator="cuda", devices=1, max_steps=steps).fit(model, data)
        expected = model.cpu().generate(stations, length=60, samples=3)
        for _ in range(5):
            drawn = model.cuda().generate(stations, length=60, samples=3)
            assert ((drawn.temperature - expected.temperature).abs() < 0.11).mean() > 0.99
        assert not all(isinstance(seen, int) for seen in model._graphs._seen.values())


def test_training_batches_are_cut_on_the_gpu(tsgen, fit):
    witness = "--trainer.callbacks+ probes.Witness --trainer.max_steps 3 --run run"
    tsgen(fit, "--config", PRESETS / "gpu.yaml", witness)
    seen = torch.load("run/witness-0.pt")
    assert seen["batch"].is_cuda
    assert seen["noise"].is_cuda


@pytest.mark.skipif(GPUS < 2, reason="needs two GPUs")
@pytest.mark.parametrize("model", ["Diffusion", "TimeGAN"])
def test_several_gpus_end_with_equal_weights(python, fits, model):
    witness = "--trainer.callbacks+ probes.Witness --trainer.max_steps 30 --run run"
    result = python(
        "-m tsgen_lightning", fits[model], "--config", PRESETS / "multi_gpu.yaml", witness
    )
    assert result.status == 0, result.err
    seen = [torch.load(f"run/witness-{rank}.pt", map_location="cpu") for rank in (0, 1)]
    torch.testing.assert_close(seen[0]["weights"], seen[1]["weights"], rtol=0, atol=0)
