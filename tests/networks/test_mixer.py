import numpy as np
import pandas as pd
import pytest
import torch

import tsgen_lightning as tsgen
from tsgen_lightning.batch import Shape
from tsgen_lightning.networks.denoiser import Channels
from tsgen_lightning.networks.dense import Dense
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.seeding import generator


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


def test_a_wide_table_learns_sooner_with_filters_when_each_column_is_calm(quiet_trainer):
    random = np.random.default_rng(0)
    sizes = np.exp(random.normal(size=(400, 16))).repeat(16, 0)
    frame = pd.DataFrame(sizes * random.normal(size=sizes.shape)).add_prefix("sensor_")
    data = tsgen.Table(frame.assign(id=frame.index // 16), id="id", batch_size=32, protect=False)
    windows = data.dataset.windows("val")
    batch = windows.batch(torch.arange(len(windows)))

    def loss(filters):
        model = tsgen.Diffusion(data.spec, Mixer(16, 1, filters=filters), guard=False)
        quiet_trainer(max_steps=100, limit_val_batches=0).fit(model, data)
        return model.loss(batch, 0, generator(0)).item()

    assert loss(None) < loss(False) - 0.02


def _filtering(features, patch=None):
    network = Mixer(16, 1, patch, filters=True)
    network.build(Shape(10, features, 1, 0, 5), 2 * features)
    return network


def _with_any_weights(network):
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return network


def _output(network, inputs, level):
    return network(inputs, level, network.prepare(inputs[:, 0, :1], inputs[..., :0]))


@pytest.mark.parametrize("patch", [1, 4])
def test_filters_treat_each_window_as_they_would_alone(patch):
    network = _with_any_weights(_filtering(3, patch))
    inputs, level = torch.randn(5, 10, 6), torch.rand(5)
    alone = [_output(network, inputs[[i]], level[[i]]) for i in range(5)]
    torch.testing.assert_close(_output(network, inputs, level), torch.cat(alone))


def test_filters_train_in_bfloat16_with_a_float32_result():
    network = _with_any_weights(_filtering(3))
    inputs, level = torch.randn(5, 10, 6), torch.rand(5)
    with torch.autocast("cpu", torch.bfloat16):
        rough = _output(network, inputs, level)
    rough.sum().backward()
    torch.testing.assert_close(rough, _output(network, inputs, level), atol=0.1, rtol=0.1)
    assert all(weight.grad.any() for weight in network.filtering.parameters())


def test_a_network_for_other_columns_takes_over_the_filters_of_those_that_it_shares():
    def channels(names):
        return Channels([(part, name) for part in range(2) for name in names], ["s"], [], [*names])

    first, second = _with_any_weights(_filtering(2)), _filtering(3)
    second.adopt(first, channels("cba"), channels("ab"))
    inputs, level = torch.randn(5, 10, 4), torch.rand(5)
    wider = inputs[..., [0, 1, 0, 0, 3, 2]]
    found = _output(second, wider, level)
    torch.testing.assert_close(found[..., [2, 1]], _output(first, inputs, level))
    assert not found[..., 0].any()
