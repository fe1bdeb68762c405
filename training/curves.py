"""The network's smooth functions. Training uses them as they are, and the weights file holds their tables."""

import torch
from torch import Tensor

from .form import GATE_BITS, LINEAR, ONE
from .planes import rounded


def squash(levels: Tensor) -> Tensor:
    return levels.sign() * rounded(12 * (levels.abs() / 16).log1p()).clamp(max=63)


def gate(output: Tensor) -> Tensor:
    """The gradient is the logarithm's, times the rounded gate. A shut gate may hold back a mass that is a
    million times its cell's, and the plain derivative would be as large."""
    logarithm = (2 * output).sigmoid().log()
    whole = rounded((2**GATE_BITS - 1) * logarithm.detach().exp())
    return whole * (1 + (logarithm - logarithm.detach()))


def weight(output: Tensor) -> Tensor:
    """From 2**8, which keeps the rounding of a fit's sums small, to 2**19, which keeps them in 64 bits."""
    return (13.5 + 5.5 * (output / 2).tanh()).exp2()


def tables() -> dict[str, Tensor]:
    outputs = torch.arange(LINEAR[0], LINEAR[1] + 1, dtype=torch.float64) / ONE
    return {
        "squash": squash(torch.arange(4096, dtype=torch.float64)).to(torch.uint8),
        "gate": gate(outputs).to(torch.uint8),
        "weight": rounded(weight(outputs)).int(),
        "odds": rounded(4096 * (outputs[0] - outputs).exp()).short(),
        "confidence": rounded(255 * outputs.sigmoid()).clamp(min=1).to(torch.uint8),
    }
