"""A linear layer that takes the fastest float32 kernel when no gradient is needed."""

import torch
from torch import Tensor, nn

from tsgen_lightning.internals.torch_ops import HAS_ONEDNN, onednn_linear


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if (
            HAS_ONEDNN
            and torch.backends.mkldnn.enabled
            and input.device.type == "cpu"
            and input.dtype == self.weight.dtype == torch.float32
            and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        ):
            return onednn_linear(input, self.weight, self.bias)
        return super().forward(input)
