import numpy as np
import pandas as pd
import pytest
import torch

import tsgen_lightning as tsgen
from tsgen_lightning.metrics.copies import copy_share
from tsgen_lightning.training.early_stopping import EarlyStopping


def test_training_on_little_data_stops_before_it_copies(quiet_trainer):
    series = np.random.default_rng(0).normal(size=(12, 16, 2))
    table = pd.DataFrame(series.reshape(-1, 2), columns=["a", "b"]).assign(id=np.arange(192) // 16)
    data = tsgen.Table(table, id="id", window=16, split="none", batch_size=64)

    def copies(guard, steps):
        model = tsgen.Diffusion(data.spec, guard=guard)
        trainer = quiet_trainer(max_steps=steps, limit_val_batches=0)
        trainer.fit(model, data)
        drawn = model.generate(samples=500)[["a", "b"]].to_numpy().reshape(-1, 16, 2)
        places = torch.arange(12), torch.zeros(12, dtype=torch.long)
        return copy_share(torch.tensor(series), torch.tensor(drawn), *places), trainer.global_step

    assert copies(guard=False, steps=400)[0] > 0.2
    with pytest.warns(tsgen.InputWarning, match="too little data.*copy"):
        share, steps = copies(guard=True, steps=-1)
    assert share <= 0.01
    assert steps < 600


def test_the_last_weights_that_are_near_the_best_are_kept():
    stopping = EarlyStopping()
    losses = [1.0, 0.8, 0.81, 0.9, 0.82, 0.9, 1.0, 1.1]
    passed = [stopping.passes(loss, 0.0, step) for step, loss in enumerate(losses, 1)]
    assert passed == [True, True, True, False, True, False, False, False]
    assert (stopping.kept_step, stopping.failures) == (5, 3)
