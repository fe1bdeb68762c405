"""What training lowers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .network import Choice, Frame, Tensors
from .operators import most_common
from .planes import folded, places, pooled

OCCLUDED, SKY, BAR = 1, 2, 4  # the marks of scenes/scenes.cu
UNSEEN_WEIGHT = 0.3  # what the right camera does not see can only be guessed
BAR_WEIGHT = 3.0  # a level bar has few pixels, and a robot strikes it if they are wrong
FLAT = 0.125  # of a cell's side: errors below it hardly count
COVERAGE = 0.95  # of the errors, by two sigmas. The engine ignores that output, which only teaches the trust.
SHARPNESS = 20  # turns the volume's cosines into logits
FIGURES = "loss", "over 1 px", "over 3 px", "bars over 1 px"


def _distance(found: Tensor, truth: Tensor, weight: Tensor, cell_px: int) -> Tensor:
    """It is flat near zero, or the many tiny errors would drown out the few wrong choices."""
    return ((2 * ((found - truth) ** 2 + (FLAT * cell_px) ** 2).sqrt()).log1p() * weight).mean()


def _choice_loss(choice: Choice, truth: Tensor, weight: Tensor, cell_px: int) -> Tensor:
    """Picking passes no gradient to the groups that lose, so the odds are also scored as a mixture."""
    fit = (1 + (choice.candidates[..., None, :] - truth[..., None]) ** 2) ** -2
    odds = choice.logits.exp()
    surprise = odds.sum(-1).log() - (odds * fit).sum(-1).log()
    return _distance(choice.disparity, truth, weight, cell_px) + 0.5 * (surprise * weight).mean()


def _share(part: Tensor, whole: Tensor) -> Tensor:
    return (part & whole).sum() / whole.sum().clamp(min=1)


def loss_of(parameters: Tensors, batch: Tensors, count: int) -> tuple[Tensor, Tensor]:
    """The loss, and the FIGURES."""
    frame, truth, marks = Frame(parameters, batch, count), folded(batch["truth"]), folded(batch["marks"])
    occluded, sky, bar = ((marks & mark) > 0 for mark in (OCCLUDED, SKY, BAR))
    unseen = occluded | sky | folded(places(batch["truth"], 2) < batch["truth"])
    in_range, stress = truth < count - 1, torch.where(bar, BAR_WEIGHT, 1.0)
    weight = torch.where(unseen, UNSEEN_WEIGHT, stress) * in_range

    half, half_weight = most_common(truth), weight.mean(3, True)
    quarter, quarter_weight = most_common(folded(half)), pooled(half_weight) / 4
    loss = _choice_loss(frame.pixels, truth, weight, 1)
    loss = loss + 0.5 * _choice_loss(frame.cells, half, half_weight, 2)
    for choice, fit, volume in zip(frame.rounds, frame.fits, frame.volumes, strict=True):
        loss = loss + 0.25 * _choice_loss(choice, quarter, quarter_weight, 4)
        loss = loss + 0.35 * _distance(fit, quarter, quarter_weight, 4)
        target = (1 - (places(volume, 3) - 1 - quarter / 4).abs()).clamp(min=0)
        loss = loss - 0.1 * (target * quarter_weight * (SHARPNESS * volume).log_softmax(3)).sum(3).mean()

    # The sky has no surface, so no disparity there counts as right.
    error = (frame.pixels.disparity.detach() - truth).abs()
    right = (error <= 1) & in_range & ~sky
    loss = loss + 0.6 * F.binary_cross_entropy_with_logits(frame.trust, right.float(), stress)
    loss = loss + 0.15 * F.binary_cross_entropy_with_logits(frame.occluded, occluded.float())
    excess = error.clamp(min=1 / 64).log() - math.log(2) - frame.log_sigma
    loss = loss + 0.3 * ((COVERAGE * excess).maximum((COVERAGE - 1) * excess) * ~unseen).mean()

    scored = in_range & ~unseen
    shares = _share(error > 1, scored), _share(error > 3, scored), _share(error > 1, scored & bar)
    return loss, torch.stack([loss.detach(), *shares])
