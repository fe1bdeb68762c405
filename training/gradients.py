"""Steps whose gradient is not their derivative."""

from typing import Any

import torch
from torch import Tensor

from .form import ONE

HIGH = 0.75  # of an activation's limit
PRESSURE = 0.02  # on a layer's mean activation above HIGH. Without it the deep layers end up at their limits.
MOST_PULL = 16  # on one cell, where a cell's own loss pulls by about 1


class _Activation(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, value: Tensor, low: float, high: float, dtype: torch.dtype) -> Tensor:
        out = ((value.clamp(low, high) * ONE + 0.5).floor() / ONE).to(dtype)
        ctx.save_for_backward(out)
        ctx.limits = low, high
        return out

    @staticmethod
    def backward(ctx: Any, pull: Tensor) -> tuple[Tensor, None, None, None]:
        (out,), (low, high) = ctx.saved_tensors, ctx.limits
        pressure = out.sign() * (out.abs() > HIGH * high) * (PRESSURE / out.numel())
        return (pull * ((out > low) & (out < high)) + pressure).float(), None, None, None


class _Tamed(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, plane: Tensor) -> Tensor:
        return plane.clone()

    @staticmethod
    def backward(ctx: Any, pull: Tensor) -> Tensor:
        most = MOST_PULL / pull[..., 0].numel()
        return pull.clamp(-most, most)


def activation(value: Tensor, limits: tuple[int, int], dtype: torch.dtype) -> Tensor:
    """Rounds and limits a layer's sums as the engine does."""
    return _Activation.apply(value, limits[0] / ONE, limits[1] / ONE, dtype)


def tamed(plane: Tensor) -> Tensor:
    """The plane, with a bounded gradient. One cell of a plane fit can otherwise outweigh a whole batch."""
    return _Tamed.apply(plane)
