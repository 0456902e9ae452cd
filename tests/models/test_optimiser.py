import numpy as np
import pytest
import torch
from torch import nn

from workflow_lib.models.optimiser import SPIKE, Optimiser, scheduled
from workflow_lib.models.runs import Run
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.vae import VAE


def rotation(n):
    return torch.linalg.qr(torch.randn(n, n, dtype=torch.float64)).Q


def descend(optimiser_name, left, right, target, steps=300):
    """Minimise ‖left (W − target) right‖² from W = 0."""
    layer = nn.Linear(*target.shape[::-1], bias=False).double()
    nn.init.zeros_(layer.weight)
    settings = TrainingSettings(optimiser=optimiser_name, learning_rate=0.05, schedule="decay")
    optimiser = Optimiser([layer], settings)
    for step in range(1, steps + 1):
        loss = (left @ (layer.weight - target) @ right).square().sum()
        optimiser.step(torch.autograd.grad(loss, layer.weight), optimiser.rates(step, [steps]))
        optimiser.adapt(step)
    return loss.item(), optimiser


def test_soap_solves_a_turned_ill_conditioned_quadratic_that_adam_does_not():
    torch.manual_seed(0)
    left, right = (torch.logspace(0, -1.5, n).double()[:, None] * rotation(n) for n in (6, 9))
    problem = left, right.T, torch.randn(6, 9, dtype=torch.float64)
    (soap, optimiser), (adam, _) = descend("soap", *problem), descend("adam", *problem)
    assert soap < adam / 20
    for side in (optimiser.matrices[0].left, optimiser.matrices[0].right):
        basis = side.basis[0]
        torch.testing.assert_close(basis.T @ basis, torch.eye(len(basis), dtype=basis.dtype))


def test_the_bases_become_the_eigenvectors_of_a_steady_gradient():
    torch.manual_seed(0)
    u, v = rotation(4), rotation(4)
    gradient = u * torch.tensor([8, 4, 2, 1.0]) @ v.T
    optimiser = Optimiser([nn.Linear(4, 4, bias=False).double()], TrainingSettings())
    for step in range(1, 200):
        optimiser.step([gradient], optimiser.rates(step, [200]))
        optimiser.adapt(step)
    matrix = optimiser.matrices[0]
    for side, vectors in ((matrix.left, u), (matrix.right, v)):
        np.testing.assert_allclose((vectors.T @ side.basis[0]).abs(), np.eye(4), atol=1e-5)


def test_each_model_of_a_stack_is_clipped_to_the_norm_and_to_its_own_usual_one():
    layers = [nn.Linear(1, 1, bias=False) for _ in range(3)]
    optimiser = Optimiser(layers, TrainingSettings(clip_norm=10))
    for step, sizes in enumerate(([1.0, 1.0, 9.0], [2.0, 1e9, 30.0]), 1):
        optimiser.step([torch.tensor(sizes)[:, None, None]], optimiser.rates(step, [9] * 3))
    assert optimiser.gradient.norm(dim=1).tolist() == pytest.approx([2, SPIKE, 10])


@pytest.mark.parametrize("steps", [1, 2, 30, 5000])
def test_the_schedule_reaches_the_whole_rate_and_never_wastes_a_step(steps):
    shares = [scheduled(step, steps) for step in range(1, steps + 1)]
    assert max(shares) == 1 and min(shares) > 0 and shares[-1] <= 2 / steps


@pytest.mark.parametrize(
    ("losses", "patience", "ruined"),
    [
        ([545, 188, 1e13, 248], None, True),
        ([545, 188, 400, 600], None, True),
        ([1e7, 188, 1e5, 900], None, True),
        ([1e7, 300, 188, 189], None, False),
        ([545, 400, 1e13, 500], 2, True),
        ([545, 188, 1e13, 186], None, False),
        ([545, 188, 215, 200], None, False),
        ([545, 300, 188, 1e13], 1, False),
        ([3.0, 25, 3.1, 2.95, 3.07], None, False),  # a trained model goes on, with a new optimiser
        ([3.0, 25, 9.0, 5.0, 5.5], None, True),
        ([*[3.0, 3.1] * 20, 25, 3.1, 3.2], None, False),
        ([*[3.0, 3.1] * 20, 25, 3.6, 3.7], None, True),
    ],
)
def test_a_ruined_run_is_an_error_and_a_recovered_one_is_not(losses, patience, ruined):
    settings = TrainingSettings(epochs=len(losses), patience=patience)
    run = Run(VAE(ModelSettings(hidden=(2,)), (3,)), torch.rand(5, 3), 0, settings)
    for loss in losses[:-1]:
        run.record(loss, 5)
    if ruined:
        with pytest.raises(FloatingPointError, match="lower learning_rate"):
            run.record(losses[-1], 5)
    else:
        run.record(losses[-1], 5)
    assert run.finished != ruined
