import torch

from tsgen_lightning.training.muon import Muon


def test_muon_takes_an_orthogonal_step_of_any_shape():
    torch.manual_seed(0)
    matrices = [torch.zeros(shape, requires_grad=True) for shape in ((8, 32), (32, 8))]
    optimizer = Muon(matrices, [torch.zeros(1, requires_grad=True)], 32**-0.5, torch.device("cpu"))
    gradients = [torch.randn_like(matrix) for matrix in matrices]
    for matrix, gradient in zip(matrices, gradients, strict=True):
        matrix.grad = gradient
    optimizer.step()
    for matrix, gradient in zip(matrices, gradients, strict=True):
        assert (torch.linalg.svdvals(matrix) - 1).abs().max() < 0.35
        assert (matrix * gradient).sum() < 0


def test_muon_takes_no_longer_a_step_when_the_gradient_has_one_direction():
    matrix = torch.zeros(64, 64, requires_grad=True)
    optimizer = Muon([matrix], [torch.zeros(1, requires_grad=True)], 64**-0.5, torch.device("cpu"))
    matrix.grad = torch.outer(*torch.randn(2, 64, generator=torch.Generator().manual_seed(0)))
    optimizer.step()
    assert 0.6 < torch.linalg.svdvals(matrix)[0] < 1.3
