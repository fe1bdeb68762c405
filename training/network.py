"""src/stages/learned for torch, with gradients. Disparities are in pixels, and the range starts at 0.

Activations are rounded as in the engine, and are its values over ONE.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from . import curves
from .form import EVIDENCE, LAYERS, LEVELS, ONE, PROBES_PX, RECTIFIED, ROUNDS, SEAM_PX, UNIT, WIDTHS
from .gradients import activation, tamed
from .operators import cosines, pick
from .planes import around, doubled, folded, joined, places, pooled, rounded, unfolded, window
from .scans import aggregate, fit_planes

Tensors = dict[str, Tensor]


@dataclass
class Choice:
    """What a stage chose from, and the result. `logits` are [..., chooser, candidate]."""

    logits: Tensor
    candidates: Tensor
    disparity: Tensor


def squash(pixels: Tensor) -> Tensor:
    return curves.squash(pixels * LEVELS)


def unit(features: Tensor) -> Tensor:
    features = features.float()
    return rounded(features * UNIT * ((features * features).sum(-1, True) + 1).rsqrt()) / 128


def volume_of(left: Tensor, right: Tensor, count: int) -> Tensor:
    """The band of all products in a row that lies from one cell below the range to one above it."""
    steps = (count - 1) // 4 + 3
    products = left @ F.pad(right, (0, 0, steps - 2, 1)).transpose(2, 3)
    skewed = F.pad(products.flatten(2), (0, left.shape[2])).unflatten(2, (left.shape[2], -1))
    return skewed[..., :steps].flip(3).float()


def peak(volume: Tensor, at: Tensor) -> Tensor:
    low, middle, high = (volume.gather(3, (at + i).clamp(0, volume.shape[3] - 1)) for i in (-1, 0, 1))
    return 4 * (at - 1) + (2 * (high - low) / (2 * middle - low - high).clamp(min=2**-13)).clamp(-2, 2)


def cover(disparity: Tensor, cell_px: int) -> list[Tensor]:
    lands = places(disparity, 2) * cell_px - disparity
    least = lands[..., 0].flip(2).cummin(2).values.flip(2)[..., None]
    return [(lands < 0) * float(ONE), squash(lands - least)]


def interpolated(disparity: Tensor) -> Tensor:
    steps = around(disparity)
    step = (steps * (steps.abs() <= SEAM_PX)).split(1, -1)
    corners = (3, 1, 0), (4, 1, 2), (3, 6, 5), (4, 6, 7)
    return unfolded(disparity + joined(*(3 * step[x] + 3 * step[y] + step[xy] for x, y, xy in corners)) / 16)


def probes(disparity: Tensor) -> Tensor:
    return joined(*(disparity + offset for offset in PROBES_PX))


class Frame:
    """A batch on its way through the network. Its sides are multiples of 32."""

    def __init__(self, parameters: Tensors, batch: Tensors, count: int) -> None:
        self.parameters, self.start, self.top = parameters, batch, count - 1
        self.dtype = parameters["halves.down.weights"].dtype
        pictures, scenes = torch.cat([batch["left"], batch["right"]]), len(batch["left"])
        halves = self.convolve("halves.mix", self.convolve("halves.down", pictures.to(self.dtype) / ONE))
        quarters = self.convolve("quarters.mix", self.convolve("quarters.down", halves))
        self.halves, self.quarters = halves[:scenes], quarters[:scenes]
        self.units = unit(self.convolve("halves.match", halves)).chunk(2)
        left, right = unit(self.convolve("quarters.match", quarters)).to(self.dtype).chunk(2)
        self.volume = volume_of(left, right, count)
        # What the loss is taken on.
        self.volumes: list[Tensor] = []
        self.rounds: list[Choice] = []
        self.fits: list[Tensor] = []
        self.cells, state = self.on_halves(*self.on_quarters())
        self.pixels, head = self.on_pixels(self.settled(self.cells.disparity), state)
        self.trust, self.log_sigma, self.occluded = head.unbind(-1)

    def convolve(self, name: str, plane: Tensor, skip: Tensor | int = 0) -> Tensor:
        layer, weights = LAYERS[name], self.parameters[f"{name}.weights"].permute(0, 3, 1, 2)
        total = F.conv2d(plane.permute(0, 3, 1, 2), weights, None, layer.stride, (layer.size - 1) // 2)
        total = total.permute(0, 2, 3, 1) + self.parameters[f"{name}.bias"] + skip
        return activation(total, layer.limits, self.dtype)

    def evidence(self, *planes: Tensor) -> list[Tensor]:
        return [(rounded(plane.float().clamp(*EVIDENCE)) / ONE).to(self.dtype) for plane in planes]

    def settled(self, disparity: Tensor) -> Tensor:
        return rounded(disparity.detach(), LEVELS).clamp(0, self.top)

    def cosines(self, disparities: Tensor) -> Tensor:
        return 64 * cosines(*self.units, places(disparities, 2) - disparities / 2)

    def mismatch(self, disparities: Tensor) -> Tensor:
        ours, theirs = self.start["left"][..., 3:], self.start["right"][..., 3:]
        lands, last = places(ours, 2) - doubled(disparities), ours.shape[2] - 1
        whole, theirs = lands.floor().long(), theirs.expand_as(lands)
        low, high = (
            theirs.gather(2, at.clamp(0, last)) * (at >= 0) * (at <= last) for at in (whole, whole + 1)
        )
        return folded((rounded(torch.lerp(low.float(), high.float(), lands - whole)) - ours).abs())

    def choose(self, head: Tensor, candidates: Tensor) -> Choice:
        count = candidates.shape[-1]
        logits, correction = head[..., None, :count], head[..., count : count + 1] * ONE / LEVELS
        return Choice(logits, candidates, pick(logits, candidates) + correction)

    def rivals(self, gates: Tensor, estimate: Tensor) -> tuple[Tensor, Tensor]:
        self.volumes.append(aggregate(self.volume, gates))
        volume = self.volumes[-1].detach()
        score, best = volume.max(3, True)
        other, second = volume.masked_fill((places(volume, 3) - best).abs() <= 1, -128).max(3, True)
        held = volume.gather(3, rounded(estimate / 4).long() + 1)
        leads = curves.squash(((score - joined(other, held)) * 1024).floor())
        return self.settled(peak(volume, joined(best, second))), joined((score * 64).floor(), leads)

    def hourglass(self, name: str, plane: Tensor) -> Tensor:
        convolve = self.convolve
        skips = [convolve(f"{name}.level0", convolve(f"{name}.entry", plane))]
        for level in range(1, len(WIDTHS)):
            skips.append(convolve(f"{name}.level{level}", convolve(f"{name}.down{level}", skips[-1])))
        plane = skips.pop()
        for level, skip in reversed(list(enumerate(skips, 1))):
            plane = (skip + doubled(convolve(f"{name}.narrow{level}", plane))).clamp(0, RECTIFIED[1] / ONE)
            plane = convolve(f"{name}.up{level}", plane, skip=plane)
        return plane

    def on_quarters(self) -> tuple[Tensor, Tensor, Tensor]:
        start = self.start
        four = folded(start["filled"])
        estimate = chosen = start["base"]
        gates = self.convolve("quarters.head", self.quarters)[..., :4].float()
        state: list[Tensor] = []
        for index in range(ROUNDS):
            rivals, scores = self.rivals(gates, estimate)
            others = joined(chosen, rivals, start["fills"])
            candidates = joined(estimate, others, four.amin(3, True), four.amax(3, True))
            seen = self.evidence(
                squash(joined(others, four) - estimate),
                squash(around(estimate)),
                pooled(self.cosines(doubled(joined(candidates, probes(estimate))))) / 4,
                scores,
                *cover(estimate, 4),
                folded(start["sure"]),
                start["reasons"],
            )
            state = [self.hourglass(f"round{index}", joined(self.quarters, *seen, *state))]
            head = tamed(self.convolve(f"round{index}.head", state[0]).float())
            self.rounds.append(choice := self.choose(head, candidates))
            chosen, middle = self.settled(choice.disparity), self.top / 2
            passing = chosen + choice.disparity - choice.disparity.detach()
            trust = curves.weight(head[..., 11:12])
            self.fits.append(fit_planes(passing - middle, trust, head[..., 12:16], 2 - index % 2) + middle)
            estimate, gates = self.settled(self.fits[-1]), head[..., 16:20]
        return estimate, chosen, state[0]

    def on_halves(self, estimate: Tensor, chosen: Tensor, state: Tensor) -> tuple[Choice, Tensor]:
        smooth, filled = rounded(interpolated(estimate), LEVELS), self.start["filled"]
        candidates = joined(smooth, filled, doubled(chosen), doubled(window(estimate)))
        seen = self.evidence(
            squash(candidates[..., 1:] - smooth),
            self.cosines(joined(candidates, probes(smooth))),
            self.mismatch(joined(smooth - 1, smooth, smooth + 1, filled)),
            *cover(smooth, 2),
            self.start["sure"],
        )
        state = joined(self.halves, doubled(self.convolve("cells.context", state)), *seen)
        for part in ("entry", "first", "second"):
            state = self.convolve(f"cells.{part}", state)
        return self.choose(self.convolve("cells.head", state).float(), candidates), state

    def on_pixels(self, disparity: Tensor, state: Tensor) -> tuple[Choice, Tensor]:
        """The results stay folded: each half has its four pixels as channels."""
        red, green, blue, _ = self.start["left"].float().split(1, -1)
        shades, nine = folded(red + 2 * green + blue), window(disparity)
        shade = shades.sum(3, True)
        seen = self.evidence(
            squash(around(disparity)),
            curves.squash(around(shade)),
            curves.squash(4 * shades - shade),
            self.mismatch(joined(disparity, nine.amin(3, True), nine.amax(3, True))),
        )
        head = self.convolve("pixels.head", self.convolve("pixels.entry", joined(state, *seen)))
        logits, judgments = head.float().unflatten(3, (4, -1)).split([9, 3], -1)
        return Choice(logits, nine, pick(logits, nine)), judgments
