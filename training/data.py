"""Batches of generated scenes, with vergence's own SGM in the loop."""

from dataclasses import dataclass

import torch
from torch import Tensor

import vergence

from .camera import photograph
from .inputs import picture, start_from
from .native import call, library
from .network import Tensors

COUNT = 128  # disparities
SCENES = "scenes/scenes.cu"
FAST_EVERY = 6  # one scene in so many starts from `sgm fast`, and the others from `sgm balanced`


def render(seed: int, scenes: int, width: int, height: int, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """The light in both eyes, and the left eye's disparity and marks. Scene i depends on seed + i alone."""
    worlds = torch.empty(scenes, library(SCENES, device).scene_bytes(), dtype=torch.uint8, device=device)
    light = torch.empty(scenes, 2, 3, height, width, device=device)
    truth = torch.empty(scenes, height, width, 1, device=device)
    marks = torch.empty_like(truth, dtype=torch.uint8)
    call(SCENES, "render", [worlds, light, truth, marks], seed, scenes, width, height)
    return light.nan_to_num_(0, 0, 0).clamp_(min=0), truth.nan_to_num_(0, 0, 0), marks


@dataclass
class Source:
    width: int
    height: int
    device: str

    def __post_init__(self) -> None:
        self.engines = [
            vergence.Engine(
                outputs="disparity,reason,confidence",
                format="rgb8",
                disparities=COUNT,
                preset=preset,
                backend=self.device,
            )
            for preset in ("balanced", "fast")
        ]

    def pairs(self, seed: int, scenes: int) -> tuple[Tensor, Tensor, Tensor]:
        """As `render`, but photographed: [scene, eye, row, column, color]."""
        light, truth, marks = render(seed, scenes, self.width, self.height, self.device)
        return photograph(light).permute(0, 1, 3, 4, 2).contiguous(), truth, marks

    def inputs(self, pairs: Tensor, seed: int) -> Tensors:
        found = [
            self.engines[index % FAST_EVERY == 1].process(*(pair if pair.is_cuda else pair.numpy()))
            for index, pair in enumerate(pairs, seed)
        ]
        disparity, reason, confidence = (
            torch.stack([torch.as_tensor(getattr(one, name)) for one in found])[..., None]
            for name in ("disparity", "reason", "confidence")
        )
        pictures = {"left": picture(pairs[:, 0]), "right": picture(pairs[:, 1])}
        return pictures | start_from(disparity, reason, confidence)

    def batch(self, seed: int, scenes: int) -> Tensors:
        pairs, truth, marks = self.pairs(seed, scenes)
        return self.inputs(pairs, seed) | {"truth": truth, "marks": marks}


class Pool:
    """The latest scenes. Making one costs more than learning from it, so each is drawn a few times."""

    def __init__(self, source: Source, seed: int, portion: int, portions: int) -> None:
        self.source, self.seed, self.portion, self.size = source, seed, portion, portion * portions
        self.made = 0
        self.planes: Tensors = {}

    def add(self) -> None:
        at = self.made % self.size
        for name, plane in self.source.batch(self.seed + self.made, self.portion).items():
            if name not in self.planes:
                self.planes[name] = plane.new_empty(self.size, *plane.shape[1:])
            self.planes[name][at : at + self.portion] = plane
        self.made += self.portion

    def draw(self, batch: Tensors) -> None:
        """Fills the batch in place."""
        chosen = torch.randint(min(self.made, self.size), (len(batch["left"]),), device=self.source.device)
        for name, plane in batch.items():
            torch.index_select(self.planes[name], 0, chosen, out=plane)
