"""From a VAE to its two metrics, and the measuring of solvers on them."""

import sys

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares
from torch.testing import assert_close

from workflow_lib import geometry
from workflow_lib.evaluation import magnification
from workflow_lib.evaluation.curves import TIMES, Solution, choose_pairs, score
from workflow_lib.evaluation.rows import Rows, read_rows
from workflow_lib.evaluation.settings import Entry, PairSettings
from workflow_lib.evaluation.solvers import solve_scipy
from workflow_lib.geometry._rbf_fit import fit_weights
from workflow_lib.models.latent_space import build_metrics, calibrate
from workflow_lib.models.precision import fit_precision
from workflow_lib.models.settings import CalibrationSettings, ModelSettings, PrecisionSettings
from workflow_lib.models.vae import VAE
from workflow_lib.studies.geodesics.race import HalfPlane, pose, race

F64 = torch.float64


def test_rbf_weights_reach_the_least_squares_optimum():
    kernels = torch.exp(-4 * (torch.rand(80, 1, dtype=F64) * 4 - torch.arange(5)) ** 2)
    target = (kernels @ torch.tensor([1, 3, 2, 5, 1], dtype=F64)).log() + 0.2 * torch.randn(80)
    best = least_squares(
        lambda w: np.log(kernels.numpy() @ w + 0.01) - target.numpy(), np.ones(5), bounds=(0, 99)
    )
    np.testing.assert_allclose(
        fit_weights(kernels, target[:, None], 0.01, 200, 1e-12)[0], best.x, rtol=1e-4
    )
    np.testing.assert_allclose(
        fit_weights(kernels, target[:, None], 0.01, 10**9)[0], best.x, rtol=1e-2
    )


def test_the_variance_follows_the_decoder_and_is_capped_far_away():
    codes = torch.cat([torch.randn(600, 2), torch.tensor([[30.0, 30]])])  # one cluster of one
    log_variance = torch.stack([0.3 * codes[:, 0].tanh(), codes[:, 1] * 0 - 2], 1)
    deviation = fit_precision(codes, log_variance, PrecisionSettings(centres=20), seed=0)
    assert deviation.bandwidths.isfinite().all()
    assert (2 * deviation(codes).log() - log_variance).mean(0).abs().max() < 0.05
    far = deviation(torch.tensor([[-50.0, 0]])).square()
    assert_close(far, 1000 * log_variance.exp().mean().expand(1, 2), rtol=1e-3, atol=0)


@pytest.mark.parametrize("quantile", [1.0, 0.9])
def test_calibration_follows_appendix_b(quantile):
    model = (
        VAE(ModelSettings(latent_dim=3, hidden=(8, 8), prior="energy"), (6,))
        .double()
        .requires_grad_(False)
    )
    codes = torch.randn(101, 3, dtype=F64)
    deviation = geometry.RBFDeviation(
        codes[:5], torch.ones(5, dtype=F64), torch.rand(6, 5, dtype=F64), 0.01
    )
    calibration = calibrate(model, deviation, codes, CalibrationSettings(quantile=quantile))
    conformal, pullback = build_metrics(model, deviation, calibration)
    for metric in (conformal, pullback):
        assert metric.matrix(codes).det().sqrt().quantile(quantile).item() == pytest.approx(1)
    assert conformal.matrix(codes[:1] + 50).det().sqrt().item() == pytest.approx(100)
    density = torch.exp(model.prior.energy(codes)[:, 0] - codes.square().sum(1) / 2)
    alpha = (1 / conformal.matrix(codes).det().sqrt() - 0.01) / density
    assert_close(alpha, alpha[:1].expand(101))
    assert_close(pullback.embed(codes)[:, :6], calibration.scale * model.decode(codes))


def test_two_modes_are_told_from_one():
    normal = np.random.default_rng(0).normal(size=2000)
    assert magnification.mode_separation(normal + 6 * (np.arange(2000) % 2), 0) == pytest.approx(
        6, rel=0.05
    )
    assert magnification.mode_separation(normal, 0) < 2


def test_pairs_stay_within_a_class():
    labels = np.arange(90) % 3
    start, end = choose_pairs(
        torch.arange(90)[:, None], labels, PairSettings(points_per_class=10), seed=0
    )
    assert (
        len({(a, b) for a, b in zip(start.flatten().tolist(), end.flatten().tolist(), strict=True)})
        == 135
    )
    assert (start % 3 == end % 3).all() and (start != end).all()


def test_the_scorer_ignores_what_a_solver_says_of_its_curves():
    def solution(*curves):
        flags = np.ones(len(curves), bool)
        return Solution(
            np.stack(curves), np.zeros((len(curves), 2)), flags, flags, ~flags, flags * 0.002
        )

    angle = np.pi / 4 + np.pi / 2 * TIMES
    arc = np.sqrt(2) * np.stack([np.cos(angle), np.sin(angle)], 1)
    line = np.linspace(arc[0], arc[-1], len(TIMES))
    scores = score(
        HalfPlane(),
        {"good": solution(arc, arc), "lazy": solution(line), "nan": solution(arc * np.nan, arc)},
    )
    assert [scores[name]["within 1%"] for name in ("good", "lazy", "nan")] == [1, 0, 0.5]
    assert scores["lazy"]["median excess"] == pytest.approx(2 / np.arccosh(3) - 1, rel=1e-5)
    assert scores["lazy"]["ms a pair"] == pytest.approx(2)


def test_the_published_method_restarts_from_the_graph_and_reports_failure():
    # The straight line meets the pole of this flat cylinder; the codes lead around it.
    cylinder = geometry.ConformalMetric(lambda z: 1 / z.square().sum(-1))
    angles = torch.linspace(0, torch.pi, 60, dtype=F64)
    codes = torch.stack([angles.cos(), angles.sin()], 1).round(decimals=9)
    alone, helped = (
        solve_scipy(cylinder, codes[:1], codes[-1:], 1e-3, graph) for graph in (None, codes)
    )
    assert not alone.converged[0] and np.isnan(alone.log).all()
    assert helped.restarted[0] and helped.converged[0]
    np.testing.assert_allclose(helped.log[0], [0, np.pi], atol=1e-3)


def run_race(folder, *entries):
    rows = Rows({"dataset": "simulated", "seed": 0})
    race(pose(None, "half-plane", PairSettings(points_per_class=2, count=3), 0), entries, rows)
    rows.save(folder)
    return read_rows([folder]).set_index("measure")


@pytest.mark.parametrize(
    ("solver", "options", "miss"),
    [
        ("latentbench", {"tolerance": 1e-3}, 1e-5),
        ("SciPy", {"tolerance": 1e-3}, 1e-3),
        ("stochman", {"nodes": 5, "grid": 20, "steps": 150}, 0.2),
        ("geomstats", {"nodes": 25}, 0.2),
    ],
)
def test_each_solver_finds_hyperbolic_geodesics(tmp_path, solver, options, miss):
    dtype = "float32" if solver == "stochman" else "float64"
    rows = run_race(tmp_path, Entry(solver=solver, setting="", options=options, dtype=dtype))
    if "not run" in rows.index:
        pytest.skip(f"{solver} is not installed")
    assert rows.loc["median miss", "value"] < miss
    assert torch.get_default_dtype() == torch.float32


def test_a_missing_peer_is_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if "site-packages" not in path])
    for name in [name for name in sys.modules if name.startswith("stochman")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr("workflow_lib.evaluation.rows.describe_versions", str)
    absent = Entry(solver="stochman", setting="", options={"nodes": 5, "grid": 20, "steps": 1})
    rows = run_race(tmp_path, absent, Entry(solver="SciPy", setting="", options={"tolerance": 0.1}))
    assert "not installed" in rows.loc["not run", "reason"]
    assert rows.loc["failed", "method"] == "SciPy"
