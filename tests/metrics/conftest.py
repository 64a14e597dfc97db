import pytest
import torch


@pytest.fixture
def process():
    """Independent windows of a stationary AR(1) process with unit variance."""

    def draw(count=400, time=12, features=2, seed=0, memory=0.9):
        random = torch.Generator().manual_seed(seed)
        values = torch.randn(count, time, features, generator=random, dtype=torch.float64)
        for step in range(1, time):
            values[:, step] = (
                memory * values[:, step - 1] + (1 - memory**2) ** 0.5 * values[:, step]
            )
        return values

    return draw


@pytest.fixture
def shuffled():
    def shuffle(windows):
        order = torch.rand(windows.shape[:2], generator=torch.Generator().manual_seed(9)).argsort(1)
        return windows.gather(1, order[..., None].expand_as(windows))

    return shuffle


@pytest.fixture
def with_gaps():
    def blank(windows, share=0.2):
        gaps = torch.rand(windows.shape, generator=torch.Generator().manual_seed(8)) < share
        return windows.masked_fill(gaps, torch.nan)

    return blank
