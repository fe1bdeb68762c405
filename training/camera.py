"""What two real cameras make of a scene's light. Images are [scene, eye, color, row, column]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def _uniform(images: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """One number for each scene, or more along the next axes."""
    return low + (high - low) * torch.rand(len(images), *shape, *[1] * (4 - len(shape)), device=images.device)


def _chance(images: Tensor, share: float) -> Tensor:
    return _uniform(images, 0, 1) < share


def _haze(images: Tensor, rows: int, columns: int) -> Tensor:
    coarse = torch.randn(len(images), 2, rows, columns, device=images.device)
    return F.interpolate(coarse, images.shape[-2:], mode="bicubic")[:, :, None]


def _blurred(images: Tensor, sigma: Tensor) -> Tensor:
    sigma = sigma.expand(-1, 2, 3, 1, 1).reshape(-1, 1)
    taps = (-0.5 * (torch.arange(-3, 4, device=images.device) / sigma) ** 2).exp()
    taps = (taps / taps.sum(1, True))[:, None, None]
    flat = F.pad(images.flatten(0, 2)[None], (3, 3, 3, 3), "replicate")
    return F.conv2d(F.conv2d(flat, taps, groups=len(taps)), taps.mT, groups=len(taps)).view_as(images)


def _smudged(x: Tensor) -> Tensor:
    """Drops or dirt on the lenses."""
    smear = F.interpolate(F.avg_pool2d(x.flatten(0, 1), 16), x.shape[-2:], mode="bilinear").view_as(x)
    return torch.lerp(x, smear * _uniform(x, 0.1, 1.5), ((_haze(x, 5, 8) - 1.4) * 5).clamp(0, 1))


def _compressed(x: Tensor) -> Tensor:
    """As by JPEG."""
    waves = torch.arange(8, device=x.device)
    cosines = F.normalize(((waves + 0.5) * waves[:, None] * math.pi / 8).cos(), dim=1)
    blocks = x.unflatten(4, (-1, 8)).unflatten(3, (-1, 8)).transpose(4, 5)
    steps = (2 + waves + waves[:, None]) * _uniform(x, 0.3, 2.5)[..., None, None]
    blocks = cosines.T @ ((cosines @ blocks @ cosines.T / steps).round() * steps) @ cosines
    return blocks.transpose(4, 5).flatten(5).flatten(3, 4)


def photograph(light: Tensor) -> Tensor:
    """Bytes, after exposure, blur, noise, gamma and sharpening that differ a little between the eyes."""
    x, few = light.contiguous(), len(light) // 32
    unequal = _uniform(x, 0, 1) ** 3
    exposure = torch.where(_chance(x, 0.15), _uniform(x, -0.9, 0), _uniform(x, -3.1, -0.8))
    balance = _uniform(x, -0.15, 0.15, 1, 3) + _uniform(x, -0.04, 0.04, 2, 3)
    shading = _haze(x, 3, 4) * 0.3 * unequal + _haze(x, 8, 12) * 0.4 * _chance(x, 0.05)
    metered = x.sqrt().mean((1, 2, 3, 4), True) ** 2  # by which a bright sky does not darken the street
    gain = (exposure + balance + _uniform(x, -0.8, 0.8, 2) * unequal).exp() / metered
    x = _blurred(x * gain * shading.exp(), _uniform(x, 0.2, 0.95) * _uniform(x, 0.8, 1.25, 2))
    if few:
        x[:few] = _smudged(x[:few])
    grain = torch.randn_like(x[:, :, :1]) + torch.randn_like(x) * _uniform(x, 0, 1)
    x = x + _blurred(grain, _uniform(x, 0.2, 0.8)) * _uniform(x, -7.2, -3.4).exp() * (x + 0.02).sqrt()
    x = x.clamp(0, 1) ** (1 / (_uniform(x, 1.1, 2.5) + _uniform(x, -0.2, 0.2, 2) * unequal))
    x = 255 * (x + (x - _blurred(x, _uniform(x, 0.8, 1.5))) * _uniform(x, -1.5, 1.2).clamp(min=0))
    if few:
        x[-2 * few :] = _compressed(x[-2 * few :])
    x = torch.where(_chance(x, 0.3), x.mean(2, True), x)
    return x.nan_to_num(0).round().clamp(0, 255).byte()
