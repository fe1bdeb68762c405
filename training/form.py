"""The network's integer form, which src/stages/learned explains. The tests hold the two together."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

WEIGHTS = Path(__file__).parent.parent / "src/stages/learned/weights.safetensors"

LEVELS = 32  # in a pixel of disparity
ONE = 16  # what 1.0 is in every activation
UNIT = 127  # the length of the features that are matched
RECTIFIED, LINEAR, EVIDENCE = (0, 127), (-128, 127), (-64, 63)
WIDTHS = 48, 64, 96, 128  # of an hourglass, from a quarter of the size to a 32nd
ROUNDS = 2

DETAIL_REACH = 3
DETAIL_AREA = (2 * DETAIL_REACH + 1) ** 2
LEAST_CONTRAST = 3 * DETAIL_AREA**2 // 2
NEAR_PX, SEAM_PX = 2, 4
PROBES_PX = -4, -2, -1, 1, 2, 4

GATE_BITS = 7
LEAST_VARIANCE = 77 / 256
LEVERAGE_BITS = 8
STEEPEST_PX = 4


class Reason(IntEnum):
    VALID = 0
    NO_TEXTURE = 2
    AMBIGUOUS = 3
    OCCLUDED = 4
    OUT_OF_RANGE = 6


TOLD_REASONS = Reason.NO_TEXTURE, Reason.AMBIGUOUS, Reason.OCCLUDED, Reason.OUT_OF_RANGE


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    size: int = 3
    stride: int = 1
    limits: tuple[int, int] = RECTIFIED


def _hourglass(name: str, inputs: int, outputs: int) -> dict[str, Layer]:
    layers = {"entry": Layer(inputs, WIDTHS[0], 1), "level0": Layer(WIDTHS[0], WIDTHS[0])}
    for level, (fine, coarse) in enumerate(zip(WIDTHS, WIDTHS[1:], strict=False), 1):
        layers[f"down{level}"] = Layer(fine, coarse, stride=2)
        layers[f"level{level}"] = Layer(coarse, coarse)
        layers[f"narrow{level}"] = Layer(coarse, fine, 1, limits=LINEAR)
        layers[f"up{level}"] = Layer(fine, fine)
    layers["head"] = Layer(WIDTHS[0], outputs, 1, limits=LINEAR)
    return {f"{name}.{part}": layer for part, layer in layers.items()}


LAYERS = {
    "halves.down": Layer(4, 16, 4, 2),
    "halves.mix": Layer(16, 16),
    "halves.match": Layer(16, 16, limits=LINEAR),
    "quarters.down": Layer(16, 32, 4, 2),
    "quarters.mix": Layer(32, 32),
    "quarters.match": Layer(32, 32, limits=LINEAR),
    "quarters.head": Layer(32, 8, 1, limits=LINEAR),
    **_hourglass("round0", 80, 24),
    **_hourglass("round1", 80 + WIDTHS[0], 16),
    "cells.context": Layer(WIDTHS[0], 16, 1, limits=EVIDENCE),
    "cells.entry": Layer(80, 32, 1),
    "cells.first": Layer(32, 32),
    "cells.second": Layer(32, 32),
    "cells.head": Layer(32, 16, 1, limits=LINEAR),
    "pixels.entry": Layer(64, 48, 1),
    "pixels.head": Layer(48, 48, 1, limits=LINEAR),
}
