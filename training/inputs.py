"""picture.rs and start.rs for torch, with disparities in pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .form import DETAIL_AREA, DETAIL_REACH, EVIDENCE, LEAST_CONTRAST, LEVELS, ONE, TOLD_REASONS, Reason
from .operators import most_common, pick
from .planes import folded, joined, places, pooled, rounded


def _box(plane: Tensor) -> Tensor:
    padded = F.pad(plane[:, None], [DETAIL_REACH] * 4, "replicate")
    return F.avg_pool2d(padded, 2 * DETAIL_REACH + 1, 1, divisor_override=1)[:, 0]


def picture(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.float().unbind(-1)
    gray = rounded((77 * red + 150 * green + 29 * blue) / 256)
    detail = DETAIL_AREA * gray - _box(gray)
    detail = rounded(detail * DETAIL_AREA * ONE / (_box(detail.abs()) + LEAST_CONTRAST)).clamp(*EVIDENCE)
    return joined((rgb >> 1).to(torch.int8) - 64, detail[..., None].to(torch.int8))


def _nearest_before(cells: Tensor, axis: int) -> Tensor:
    return cells.gather(axis, (places(cells, axis) * cells.isfinite()).cummax(axis).values)


def start_from(disparity: Tensor, reason: Tensor, confidence: Tensor) -> dict[str, Tensor]:
    valid = reason == Reason.VALID
    cells = pick(folded(~valid)[..., None, :] * -1e4, folded(disparity.masked_fill(~valid, 0)))
    cells = rounded(cells, LEVELS).masked_fill(pooled(valid) == 0, torch.inf)
    sides = []
    for axis in (2, 1):
        sides += [_nearest_before(cells, axis), _nearest_before(cells.flip(axis), axis).flip(axis)]
    in_row, in_column = sides[0].minimum(sides[1]), sides[2].minimum(sides[3])
    filled = in_row.where(in_row.isfinite(), in_column).nan_to_num(posinf=0)
    base, fills = rounded(most_common(folded(filled)), LEVELS), joined(*sides)[:, ::2, ::2]
    return {
        "filled": filled,
        "sure": (pooled(valid * (confidence.int() + 128)) >> 5).to(torch.int8),
        "base": base,
        "fills": fills.where(fills.isfinite(), base),
        "reasons": 2 * pooled(pooled(joined(*(reason == told for told in TOLD_REASONS)))).to(torch.int8),
    }
