"""Private operators of torch, all for speed. They need torch>=2.10,<3.

The two that depend on the build are used only where they exist.
"""

import platform
from functools import cache

import torch
from torch import Tensor

foreach_lerp_, foreach_mul_ = torch._foreach_lerp_, torch._foreach_mul_
sigmoid_slope, tanh_slope = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward

HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The default matrix product leaves AVX-512 unused on AMD processors; oneDNN's uses it."""
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


@cache
def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively, several times faster than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32
