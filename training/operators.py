"""The kernels of operators.cu as differentiable functions. Planes are [scene, row, column, channel]."""

import math
from typing import Any

import torch
from torch import Tensor

from .form import NEAR_PX
from .native import call


def _run(name: str, inputs: list[Tensor], outputs: list[Tensor], *numbers: int) -> None:
    call("operators.cu", name, [*(tensor.contiguous() for tensor in inputs), *outputs], *numbers)


def _blank(like: Tensor, *_: Any) -> Tensor:
    return like.new_empty(like.shape)


def _carry(values: Tensor, gates: Tensor, axis: int, turned: bool) -> Tensor:
    """What reaches each cell from those before it, ahead of its own gate. values[1] is walked backward."""
    out, shape = _blank(values), values.shape[1:]
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 : -1])
    _run("carry", [values, gates], [out], outer, shape[axis], inner, shape[-1], turned)
    return out


def _keep_carry(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1], output)
    ctx.axis, ctx.turned = inputs[2:]


def _carry_back(ctx: Any, pull: Tensor) -> tuple[Tensor, Tensor, None, None]:
    gates, out = ctx.saved_tensors
    to_values = carry(pull, gates, ctx.axis, not ctx.turned)
    return to_values, (to_values * out).sum(-1, True), None, None


def _cosines(left: Tensor, right: Tensor, columns: Tensor) -> Tensor:
    """Products of each left vector with the right ones at these fractional columns."""
    out = _blank(columns)
    _run("cosines", [left, right, columns], [out], math.prod(left.shape[:3]), *columns.shape[2:])
    return out


def _cosines_back(left: Tensor, right: Tensor, columns: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
    outputs = _blank(left), right.new_zeros(right.shape)
    cells = math.prod(left.shape[:3])
    _run("cosines_back", [left, right, columns, pull], list(outputs), cells, *columns.shape[2:])
    return outputs


def _pick(logits: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    out, slopes = _blank(logits[..., 0]), _blank(logits)
    _run("pick", [logits, candidates], [out, slopes], out.numel(), *logits.shape[-2:], NEAR_PX)
    return out, slopes


carry = torch.library.custom_op("training::carry", _carry, mutates_args=())
carry.register_fake(_blank)
carry.register_autograd(_carry_back, setup_context=_keep_carry)

cosines_back = torch.library.custom_op("training::cosines_back", _cosines_back, mutates_args=())
cosines_back.register_fake(lambda left, right, *_: (_blank(left), _blank(right)))
cosines = torch.library.custom_op("training::cosines", _cosines, mutates_args=())
cosines.register_fake(lambda left, right, columns: _blank(columns))
cosines.register_autograd(
    lambda ctx, pull: (*cosines_back(*ctx.saved_tensors, pull), None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)

pick_and_slopes = torch.library.custom_op("training::pick", _pick, mutates_args=())
pick_and_slopes.register_fake(lambda logits, _: (_blank(logits[..., 0]), _blank(logits)))


def pick(logits: Tensor, candidates: Tensor) -> Tensor:
    """As `pick` of arithmetic.rs, for several choosers in each cell: logits are [..., chooser, candidate]."""
    out, slopes = pick_and_slopes(logits.detach(), candidates.detach())
    return out + ((logits - logits.detach()) * slopes).sum(-1)


def most_common(candidates: Tensor) -> Tensor:
    return pick_and_slopes(torch.zeros_like(candidates).unsqueeze(-2), candidates)[0]
