"""rivals.rs and planes.rs for torch, with disparities in pixels."""

import torch
from torch import Tensor

from .curves import gate
from .form import GATE_BITS, LEAST_VARIANCE, LEVERAGE_BITS, STEEPEST_PX
from .operators import carry
from .planes import joined, places


def _gates(outputs: Tensor, axis: int) -> Tensor:
    return gate(outputs[..., 4 - 2 * axis : 6 - 2 * axis]).movedim(-1, 0)[..., None] / 2**GATE_BITS


def aggregate(volume: Tensor, outputs: Tensor) -> Tensor:
    for axis in (2, 1):
        gates = _gates(outputs, axis)
        own = (1 - gates) * volume
        volume = (own + gates * carry(own, gates, axis, False)).mean(0)
    return volume


def fit_planes(disparity: Tensor, weight: Tensor, outputs: Tensor, first_axis: int) -> Tensor:
    """Floats are precise enough for moments about the middle of a training image."""
    axes = first_axis, 3 - first_axis
    u, v = ((places(disparity, axis) - disparity.shape[axis] / 2).expand_as(disparity) for axis in axes)
    d = disparity
    sums = weight * joined(torch.ones_like(d), u, v, d, u * u, v * v, u * v, u * d, v * d)
    for axis in axes:
        gates = _gates(outputs, axis)
        sums = sums + (gates * carry(sums.expand(2, *sums.shape), gates, axis, False)).sum(0)
    mean_u, mean_v, d, uu, vv, uv, ud, vd = (sums[..., 1:] / sums[..., :1]).split(1, -1)
    u, v, least, most = mean_u - u, mean_v - v, LEAST_VARIANCE, STEEPEST_PX
    uu = (uu - mean_u**2 + u**2 / 2**LEVERAGE_BITS).clamp(min=0) + least
    vv = (vv - mean_v**2 + v**2 / 2**LEVERAGE_BITS).clamp(min=0) + least
    uv, ud, vd = uv - mean_u * mean_v, ud - mean_u * d, vd - mean_v * d
    slope_v = ((vd - uv / uu * ud) / (vv - uv / uu * uv).clamp(min=least)).clamp(-most, most)
    slope_u = ((ud - uv * slope_v) / uu).clamp(-most, most)
    return d - slope_u * u - slope_v * v
