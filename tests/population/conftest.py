import numpy as np
import pandas as pd
import pytest

import tsgen_lightning as tsgen
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.networks.mixer import Mixer


@pytest.fixture(scope="session")
def fitted(quiet_trainer):
    def fit(table, steps=1, **options):
        data = tsgen.Table(table, batch_size=16, **options)
        model = tsgen.Diffusion(data.spec, network=Mixer(8, 1), sampler=Multistep(3), guard=False)
        quiet_trainer(max_steps=steps, limit_val_batches=0).fit(model, data)
        return model

    return fit


@pytest.fixture(scope="session")
def patients():
    """Surgical patients are younger, stay longer, have a faster pulse, and are always weighed."""

    def make(count=200, seed=0):
        random = np.random.default_rng(seed)
        surgical = random.random(count) < 0.4
        age = (70 - 25 * surgical + 6 * random.normal(size=count)).round().astype(int)
        first = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 300, count), "D")
        who = pd.DataFrame(
            {
                "patient": [f"P{number:04}" for number in range(count)],
                "ward": np.where(surgical, "surgical", "medical"),
                "age": age,
                "weight": np.where(
                    surgical | (random.random(count) < 0.5),
                    (120 - 0.7 * age + 4 * random.normal(size=count)).round(3),
                    np.nan,
                ),
                "referred": first - pd.to_timedelta(random.integers(1, 8, count), "D"),
                "time": first,
            }
        )
        table = who.loc[who.index.repeat(random.integers(10, 20, count) + 15 * surgical)]
        table = table.reset_index(drop=True)
        table["time"] += pd.to_timedelta(table.groupby("patient").cumcount(), "h")
        faster = 20 * (table.ward == "surgical")
        table["pulse"] = (70 + faster + 5 * random.normal(size=len(table))).round(2)
        table["fever"] = (37 + 0.5 * random.normal(size=len(table))).round(2)
        return table

    return make


@pytest.fixture(scope="session")
def ward_model(fitted, patients):
    return fitted(patients(), time="time", id="patient", window=8)
