"""A few steps on the CPU, and the export against the engine's reference."""

import numpy as np
import pytest
import torch

import vergence
from training import operators
from training.data import COUNT, Source
from training.form import LAYERS, LEVELS, WEIGHTS, Reason
from training.network import Frame
from training.planes import unfolded
from training.train import Recipe, Trainer
from training.weights import Weights

TINY = Recipe("cpu", False, width=96, height=32, batch=2, portion=2, portions=1, held_out=1, checkpoints=1)


def test_a_few_steps_lower_the_loss_and_the_export_loses_no_weight(tmp_path):
    trainer = Trainer(TINY, 1, None)
    batch = {name: plane.clone() for name, plane in trainer.batch.items()}
    before = trainer.figures_of(batch)[0]
    for _ in range(6):
        trainer.step(0.01)
    assert trainer.figures_of(batch)[0] < before

    trainer.weights.export(path := tmp_path / "weights.safetensors")
    exported = Weights("cpu", path).parameters
    for name in LAYERS:
        assert exported[f"{name}.weights"].equal(trainer.weights.parameters[f"{name}.weights"]), name


def test_the_embedded_weights_are_what_the_export_writes(tmp_path):
    Weights("cpu", WEIGHTS).export(path := tmp_path / "weights.safetensors")
    assert path.read_bytes() == WEIGHTS.read_bytes()
    assert path.stat().st_size < 2_000_000


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_the_reference_is_the_trained_network_but_for_rounding(seed):
    torch.manual_seed(seed)
    source = Source(192, 96, "cpu")
    pairs, _, _ = source.pairs(seed, 1)
    frame = Frame(Weights("cpu", WEIGHTS).parameters, source.inputs(pairs, seed), COUNT)
    disparity, trust = (
        unfolded(one.detach())[0, ..., 0].numpy() for one in (frame.pixels.disparity, frame.trust)
    )

    options = {"matcher": "learned", "backend": "reference", "format": "rgb8", "disparities": COUNT}
    found = vergence.Engine(outputs="disparity,reason,confidence", **options).process(*pairs[0].numpy())
    valid = np.asarray(found.reason) == Reason.VALID
    apart = np.abs(disparity - found.disparity)[valid]
    assert valid.mean() > 0.2
    assert np.median(apart) < 2 / LEVELS
    assert np.mean(apart > 1) < 0.02
    assert np.mean(np.abs(255 / (1 + np.exp(-trust)) - found.confidence)[valid]) < 8


def test_the_kernels_gradients_are_those_of_their_results():
    torch.manual_seed(0)
    columns, candidates = torch.rand(1, 2, 5, 4) * 7 - 1, torch.tensor([[0.0, 0.5, 1.5, 9]])
    cases = [
        (lambda *both: operators.carry(*both, 1, False), (2, 1, 11, 3, 2), (2, 1, 11, 3, 1)),
        (lambda *both: operators.carry(*both, 2, False), (2, 1, 3, 11, 2), (2, 1, 3, 11, 1)),
        (lambda *both: operators.cosines(*both, columns), (1, 2, 5, 16), (1, 2, 5, 16)),
        (lambda logits: operators.pick(logits, candidates), (1, 2, 4)),
    ]
    for function, *shapes in cases:
        inputs = [torch.rand(shape, requires_grad=True) for shape in shapes]
        with pytest.warns(UserWarning, match="double precision"):
            assert torch.autograd.gradcheck(function, inputs, eps=1e-2, atol=1e-3)
