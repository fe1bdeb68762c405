"""The weights: exact copies that training moves, their 8-bit form that the network runs, and the file."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from .curves import tables
from .form import LAYERS, ONE, RECTIFIED
from .network import Tensors

MOST_SHIFT = 14  # finer steps would not show in a result, and the bias must fit 32 bits
SHAPES = {name: (one.outputs, one.size, one.size, one.inputs) for name, one in LAYERS.items()}


def quantized(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers within 127, and for each row the power of two that they are to be divided by."""
    shift = (127 / matrices.abs().amax(-1, True)).log2().floor().clamp(0, MOST_SHIFT)
    return (matrices * shift.exp2()).round().clamp(-127, 127), shift


def views(matrices: Tensor, biases: Tensor) -> Tensors:
    """Each layer's part of the two padded stacks."""
    parts = {}
    for matrix, bias, (name, shape) in zip(matrices, biases, SHAPES.items(), strict=True):
        parts[f"{name}.weights"] = matrix[: shape[0], : math.prod(shape[1:])].unflatten(1, shape[1:])
        parts[f"{name}.bias"] = bias[: shape[0]]
    return parts


class Weights:
    """All layers lie in one stack of matrices, padded with zeros, so that a step takes few kernels."""

    def __init__(self, device: str, start: Path | None = None) -> None:
        rows = max(shape[0] for shape in SHAPES.values())
        columns = max(math.prod(shape[1:]) for shape in SHAPES.values())
        self.matrices = torch.zeros(len(LAYERS), rows, columns, device=device)
        self.biases = torch.zeros(len(LAYERS), rows, device=device)
        exact = views(self.matrices, self.biases)
        for name, value in (_read(start) if start else _drawn()).items():
            exact[name].copy_(value)
        # bfloat16 holds every 8-bit weight and activation exactly.
        short = torch.bfloat16 if device == "cuda" else torch.float32
        self.parameters = {
            name: torch.empty(
                part.shape, dtype=short if part.ndim > 1 else None, device=device
            ).requires_grad_()
            for name, part in exact.items()
        }
        self.publish()

    def publish(self) -> None:
        """Rounds the exact copies into the parameters."""
        whole, shift = quantized(self.matrices)
        for name, value in views(whole * (-shift).exp2(), self.biases).items():
            self.parameters[name].detach().copy_(value)

    def export(self, path: Path) -> None:
        whole, shifts = quantized(self.matrices.cpu())
        shifts, arrays = shifts[..., 0], tables()
        biases = (self.biases.cpu() * ONE * shifts.exp2()).round()
        arrays |= {
            name: part.int() if part.ndim == 1 else part.char() for name, part in views(whole, biases).items()
        }
        for shift, (name, layer) in zip(shifts, LAYERS.items(), strict=True):
            arrays[f"{name}.shift"] = shift[: layer.outputs].byte()
        partial = path.with_suffix(".partial")
        partial.write_bytes(save({name: array.contiguous() for name, array in arrays.items()}))
        partial.replace(path)


def _drawn() -> Tensors:
    """Activations start at a deviation of about 1, and the heads near indifference."""
    drawn = {}
    for name, layer in LAYERS.items():
        plain = layer.limits == RECTIFIED and layer.size > 1 and ".up" not in name and layer.inputs > 4
        gain = 0.05 if name.endswith("head") else math.sqrt(2) if plain else 0.7
        drawn[f"{name}.weights"] = torch.randn(SHAPES[name]) * gain / math.sqrt(math.prod(SHAPES[name][1:]))
    return drawn


def _read(path: Path) -> Tensors:
    arrays, values = load_file(path), {}
    for name in LAYERS:
        scale = (-arrays[f"{name}.shift"].float()).exp2()
        values[f"{name}.weights"] = arrays[f"{name}.weights"] * scale.view(-1, 1, 1, 1)
        values[f"{name}.bias"] = arrays[f"{name}.bias"] * scale / ONE
    return values
