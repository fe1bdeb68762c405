"""Rounding, and ways to rearrange a plane. Planes are [scene, row, column, channel]."""

import torch
from torch import Tensor


def rounded(value: Tensor, steps: float = 1) -> Tensor:
    """To the nearest 1 / steps. The gradient passes as if nothing were rounded."""
    return value + ((value * steps + 0.5).floor() / steps - value).detach()


def joined(*planes: Tensor) -> Tensor:
    return torch.cat(planes, -1)


def places(plane: Tensor, axis: int) -> Tensor:
    """Each cell's index along an axis."""
    return torch.arange(plane.shape[axis], device=plane.device).view(-1, *[1] * (3 - axis))


def doubled(plane: Tensor) -> Tensor:
    return plane[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1).flatten(3, 4).flatten(1, 2)


def _blocks(plane: Tensor) -> Tensor:
    return plane.unflatten(2, (-1, 2)).unflatten(1, (-1, 2))


def folded(plane: Tensor) -> Tensor:
    return _blocks(plane).transpose(2, 3).flatten(3)


def unfolded(plane: Tensor) -> Tensor:
    return plane.unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def pooled(plane: Tensor) -> Tensor:
    return _blocks(plane).sum((2, 4))


def _nearby(plane: Tensor, taps: Tensor) -> Tensor:
    rows = (places(plane, 1) + taps // 3 - 1).clamp(0, plane.shape[1] - 1)
    columns = (places(plane, 2) + taps % 3 - 1).clamp(0, plane.shape[2] - 1)
    return plane[:, rows, columns, 0]


def window(plane: Tensor) -> Tensor:
    return _nearby(plane, torch.arange(9, device=plane.device))


def around(plane: Tensor) -> Tensor:
    taps = torch.arange(8, device=plane.device)
    return _nearby(plane, taps + taps // 4) - plane
