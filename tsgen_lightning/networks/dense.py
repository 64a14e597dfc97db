"""A linear layer that takes the fastest float32 kernel when no gradient is needed."""

import platform

import torch
from torch import Tensor, nn

# The default matrix product leaves AVX-512 unused on AMD processors; oneDNN's uses it.
_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if (
            _ONEDNN
            and torch.backends.mkldnn.enabled
            and input.device.type == "cpu"
            and input.dtype == self.weight.dtype == torch.float32
            and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        ):
            linear = torch.ops.mkldnn._linear_pointwise
            return linear(input.contiguous(), self.weight, self.bias, "none", [], "")
        return super().forward(input)
