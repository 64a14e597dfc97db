import numpy as np
import pandas as pd
import torch

import tsgen_lightning as tsgen
from tsgen_lightning.networks.dense import Dense
from tsgen_lightning.networks.mixer import Mixer


def test_the_fast_linear_kernel_agrees_with_the_plain_one():
    layer, inputs = Dense(12, 5), torch.randn(3, 12, 7).mT
    with torch.no_grad():
        fast = layer(inputs)
    torch.testing.assert_close(fast, layer(inputs))


def test_a_wide_table_learns_how_its_levels_go_together_sooner_with_an_outline(quiet_trainer):
    random = np.random.default_rng(0)
    levels = (random.normal(size=(1500, 4)) @ random.normal(size=(4, 16))).repeat(8, 0)
    frame = pd.DataFrame(levels + random.normal(0, 0.5, levels.shape)).add_prefix("sensor_")
    data = tsgen.Table(frame.assign(id=frame.index // 8), id="id", split="none", batch_size=32)

    def gap(outline):
        model = tsgen.Diffusion(data.spec, Mixer(16, 1, outline=outline), guard=False)
        quiet_trainer(max_steps=150, limit_val_batches=0).fit(model, data)
        drawn = model.generate(samples=1000).groupby("sample")[list(frame)].mean()
        return np.abs(drawn.corr().to_numpy() - np.corrcoef(levels.T)).mean()

    assert gap(None) < 0.6 * gap(0)
