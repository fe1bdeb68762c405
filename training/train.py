"""Trains the learned matcher on generated scenes, and writes its weights."""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from .data import COUNT, Pool, Source
from .form import WEIGHTS
from .loss import FIGURES, loss_of
from .network import Tensors
from .optimizer import Optimizer
from .weights import Weights

SEED_BITS = 24  # of the scenes in one run. Run 0 is held out, to choose checkpoints.
WARM_UP = 200  # steps
COOL_DOWN = 0.65  # the last share of the time, in which the rate falls to zero


@dataclass(frozen=True)
class Recipe:
    device: str = "cuda"
    compiled: bool = True
    width: int = 576
    height: int = 320
    batch: int = 12
    portion: int = 32  # scenes that are made at once
    portions: int = 192  # in the pool
    uses: int = 5  # of a scene, on average
    held_out: int = 32  # batches
    checkpoints: int = 10


def replayed(work: Callable[[], None], device: str) -> Callable[[], None]:
    """On a GPU, the work as one CUDA graph, since launching its kernels would take longer than they run."""
    if device != "cuda":
        return work
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
        work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    replay: Callable[[], None] = graph.replay
    return replay


class Trainer:
    def __init__(self, recipe: Recipe, seed: int, start: Path | None) -> None:
        self.recipe, source = recipe, Source(recipe.width, recipe.height, recipe.device)
        torch.manual_seed(0)
        self.held_out = [source.batch(i * recipe.batch, recipe.batch) for i in range(recipe.held_out)]
        torch.manual_seed(seed)
        self.pool = Pool(source, seed << SEED_BITS, recipe.portion, recipe.portions)
        for _ in range(math.ceil(recipe.portions / 8)):
            self.pool.add()
        self.weights = Weights(recipe.device, start)
        self.optimizer = Optimizer(self.weights)
        self.batch = {name: plane.contiguous().clone() for name, plane in self.held_out[0].items()}
        self.pool.draw(self.batch)
        self.figures = torch.zeros(len(FIGURES), device=recipe.device)
        judge = torch.compile(loss_of, dynamic=False) if recipe.compiled else loss_of

        def measure() -> None:
            loss, figures = judge(self.weights.parameters, self.batch, COUNT)
            self.optimizer.take(loss)
            self.figures.copy_(figures.detach())

        self.measure = replayed(measure, recipe.device)
        self.move = replayed(self.optimizer.step, recipe.device)
        self.steps = 0

    def step(self, rate: float) -> None:
        self.steps += 1
        if self.pool.made * self.recipe.uses < self.steps * self.recipe.batch:
            self.pool.add()
        self.pool.draw(self.batch)
        self.optimizer.rate.fill_(rate)
        self.measure()
        self.move()

    def figures_of(self, batch: Tensors) -> torch.Tensor:
        for name, plane in batch.items():
            self.batch[name].copy_(plane)
        self.measure()
        return self.figures.clone()

    def validate(self) -> dict[str, float]:
        means = torch.stack([self.figures_of(batch) for batch in self.held_out]).mean(0)
        return dict(zip(FIGURES, means.tolist(), strict=True))

    def run(self, seconds: float, rate: float, out: Path) -> None:
        """`out` always holds the best checkpoint so far."""
        began, least = time.monotonic(), math.inf
        for checkpoint in range(self.recipe.checkpoints + 1):
            while (done := (time.monotonic() - began) / seconds) < checkpoint / self.recipe.checkpoints:
                self.step(rate * min((self.steps + 1) / WARM_UP, 1) * min((1 - done) / COOL_DOWN, 1))
            figures = self.validate()
            if best := figures["loss"] < least:
                least = figures["loss"]
                self.weights.export(out)
            shown = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
            print(f"{done * seconds:.0f} s, step {self.steps}: {shown}{', written' * best}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="of training, after the compilers")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--rate", type=float, default=0.005)
    parser.add_argument("--seed", type=int, default=1, help="1 to 127; another one gives new scenes")
    parser.add_argument("--eager", action="store_true", help="start at once, but take slower steps")
    args = parser.parse_args()
    if not 0 < args.seed < 1 << (31 - SEED_BITS) or args.seconds <= 0:
        parser.error("--seed must be from 1 to 127, and --seconds above 0")
    if not torch.cuda.is_available():
        parser.error("torch finds no CUDA device, and training needs one")
    torch.backends.cudnn.benchmark = True
    Trainer(Recipe(compiled=not args.eager), args.seed, args.start).run(args.seconds, args.rate, args.out)


if __name__ == "__main__":
    main()
