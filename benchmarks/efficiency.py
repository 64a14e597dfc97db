"""Where the time of the default model goes, on one core or on a GPU.

Sampling is set against the device's rate for a large matrix product, and a training step against
the part of it that is the network and the optimiser.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import lightning as L
import torch
from bare_fit import bare_fit
from torch.utils.flop_counter import FlopCounterMode

from tsgen_lightning import Diffusion, Table
from tsgen_lightning.batch import usual_batch_size
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.tasks import plan_generate
from tsgen_lightning.internals.torch_ops import training_dtype
from tsgen_lightning.networks.dense import Dense
from tsgen_lightning.seeding import KeyedNoise

WINDOWS = 1024
STEPS = 400


class Clock(L.Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, *_: Any) -> None:
        self.times.append(time.perf_counter())


def seconds(work: Callable[[], Any], repeats: int = 15) -> float:
    """The median, once warm."""
    times = []
    for _ in range(5 + repeats):
        began = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[5:])


def network_and_optimiser(model: Diffusion, size: int) -> Callable[[], None]:
    """A training step without data, noise, loss, logging or Lightning."""
    network, device = model.network, model.device
    shape: Any = network.shape
    optimizer = model.configure_optimizers()
    static, dynamic, inputs = (
        torch.randn(size, *sizes, device=device)
        for sizes in ([shape.static], [shape.time, shape.dynamic], [shape.time, 2 * shape.features])
    )
    level = torch.rand(size, device=device)

    def step() -> None:
        with torch.autocast(device.type, enabled=training_dtype(device) == torch.bfloat16):
            output = network(inputs, level, network.prepare(static, dynamic))
        optimizer.zero_grad()
        output.backward(inputs[..., : shape.features])
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--time")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    data = Table(options.table, time=options.time, window=24, calendar=[], split="none")
    model, clock = Diffusion(data.spec), Clock()
    bare_fit(model, data, STEPS, options.device, clock)
    model.to(options.device)

    step = torch.tensor(clock.times, dtype=torch.float64)[STEPS // 2 :].diff().median().item()
    spare = Diffusion(data.spec).to(options.device)  # random gradients spoil its weights
    core = seconds(network_and_optimiser(spare, usual_batch_size(data.spec.shape)), 200)
    print(f"Training step: {step * 1e3:.1f} ms, {core / step:.0%} of it network and optimiser")

    size = min(
        WINDOWS,
        plan_generate(model, Sampling()).batch_size,
    )
    batch = data.dataset.windows("train").batch(torch.arange(size)).to(model.device)
    batch = batch._replace(observed=torch.zeros_like(batch.observed))
    layer = Dense(2048, 2048).to(model.device)
    with torch.inference_mode():
        with (
            FlopCounterMode(display=False) as counter,
            torch.backends.mkldnn.flags(False, allow_tf32=None),
        ):
            model.draw(batch, KeyedNoise(batch.key))
        draw = seconds(lambda: model.draw(batch, KeyedNoise(batch.key)))
        peak = 2 * 2048**3 / seconds(lambda: layer(layer.weight))
    rate = counter.get_total_flops() / draw
    print(f"Drawing {size:,} windows: {draw * 1e3:.1f} ms, {rate / 1e9:,.0f} GFLOP/s")
    print(f"Large float32 product: {peak / 1e9:,.0f} GFLOP/s; drawing is {rate / peak:.0%}")
    table = seconds(lambda: model.generate(samples=WINDOWS))
    print(f"generate(samples={WINDOWS}): {table * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
