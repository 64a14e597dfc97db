import pytest
import torch

from tsgen_lightning.networks.narrow_gru import run_gru


@pytest.mark.parametrize(("batch", "time", "layers"), [(5, 7, 3), (1, 1, 1), (0, 3, 2)])
@pytest.mark.parametrize("frozen", [False, True])
def test_states_and_gradients_equal_pytorchs(batch, time, layers, frozen):
    torch.manual_seed(0)
    gru = torch.nn.GRU(3, 4, layers, batch_first=True).double()
    inputs = torch.randn(batch, time, 3, dtype=torch.float64, requires_grad=True)
    upstream = torch.randn(batch, time, 4, dtype=torch.float64)
    wanted = [inputs] if frozen else [inputs, *gru.parameters()]
    ours, theirs = run_gru(gru, inputs, frozen), gru(inputs)[0]
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, wanted, upstream), torch.autograd.grad(theirs, wanted, upstream)
    )
