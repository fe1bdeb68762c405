"""Muon for the matrices, and Adam for the biases.

Muon's steps are orthogonal matrices of a set size. That keeps activations in scale with no normalizing layer,
so the network is trained in its integer form from the first step.
"""

import torch
from torch import Tensor

from .form import LAYERS
from .weights import Weights, views

MOMENTUM, SQUARES_MOMENTUM = 0.95, 0.99
DECAY = 0.06  # with no normalizing layer, this is what bounds the layers' gains
BIAS_RATE = 0.3  # as a share of the rate


def orthogonalized(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        square = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(square, square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimizer:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.rate = weights.biases.new_zeros(())
        # A wide kernel adds up like values, so the same step changes its output more.
        self.shares = self.rate.new_tensor([layer.size**-0.5 for layer in LAYERS.values()]).view(-1, 1, 1)
        self.pulls = torch.zeros_like(weights.matrices), torch.zeros_like(weights.biases)
        self.means = torch.zeros_like(weights.matrices), torch.zeros_like(weights.biases)
        self.squares = torch.full_like(weights.biases, 1e-4)

    def take(self, loss: Tensor) -> None:
        """Rounding counts as the identity, so the parameters' gradients serve for the exact copies."""
        gradients = torch.autograd.grad(loss, list(self.weights.parameters.values()))
        for part, gradient in zip(views(*self.pulls).values(), gradients, strict=True):
            part.copy_(gradient)

    def step(self) -> None:
        # Every batch gets the same say, so that an odd one cannot fill the momentum.
        length = self.pulls[0].nan_to_num_(0, 0, 0).norm() + 1e-12
        for mean, pull in zip(self.means, self.pulls, strict=True):
            mean.lerp_(pull.nan_to_num_(0, 0, 0).div_(length), 1 - MOMENTUM)
        direction = orthogonalized(self.pulls[0].lerp(self.means[0], MOMENTUM))
        self.weights.matrices.mul_(1 - self.rate * DECAY).addcmul_(direction, -self.rate * self.shares)
        self.squares.lerp_(self.pulls[1] ** 2, 1 - SQUARES_MOMENTUM)
        self.weights.biases.sub_(BIAS_RATE * self.rate * self.means[1] / (self.squares.sqrt() + 1e-9))
        self.weights.publish()
