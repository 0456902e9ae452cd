"""The speed study's clock, its cases at tiny sizes, and its table."""

import json
import math
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import Reading
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.geometry import k_medoids
from workflow_lib.models.catalogue import compose
from workflow_lib.models.latent_space import LatentSpace, calibrate
from workflow_lib.models.precision import fit_precision, save_precision
from workflow_lib.models.settings import CalibrationSettings, ModelSettings, PrecisionSettings
from workflow_lib.models.storage import save_codes, save_model
from workflow_lib.models.vae import VAE
from workflow_lib.pipeline.config import Config, ConfigError
from workflow_lib.studies.speed import measure as timing
from workflow_lib.studies.speed.cases import Case, Clocked, Inputs, Peer
from workflow_lib.studies.speed.catalogue import FEATURES
from workflow_lib.studies.speed.features import models
from workflow_lib.studies.speed.speed_plan import STUDY
from workflow_lib.studies.speed.speed_report import main as summarise
from workflow_lib.studies.speed.training_race import Lap, negative_likelihood, our_lap

# A size, and the largest error of ours there.
TINY = {
    "PCA": (200, 1e-9),
    "noisy ICA": (500, 30),
    "energy prior": (20, 0.6),
    "likelihood": (1, 0.05),
    "RBF fit": (100, 1.5),
    "geodesics, conformal": (3, 1e-3),
    "distance with gradients": (3, 1e-2),
    "parallel transport": (3, 1e-2),
    "neighbour graph": (300, 0.2),
    "Exp": (5, 1e-4),
    "Fréchet mean": (5, 1e-3),
    "k-medoids": (40, 0),
    "DenseNet": (1, 0.7),
    "cohort study": (20, 0.5),
    "reading a table": (30, 0),
}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """Random images, and the latent space of an untrained VAE, in one folder."""
    folder, parts = tmp_path_factory.mktemp("speed"), tmp_path_factory.mktemp("parts")
    samples = Samples(np.random.default_rng(0).random((200, 8, 8), np.float32), np.arange(200) % 2)
    Splits(samples, samples).save(folder)
    model = VAE(ModelSettings(hidden=(8, 8), prior="energy"), (8, 8)).requires_grad_(False)
    codes = model.codes(torch.from_numpy(samples.x))
    settings = PrecisionSettings(centres=5, bandwidth_scale=2.5)
    deviation = fit_precision(codes, model.decoder(codes).chunk(2, -1)[1], settings, 0)
    save_model(model, parts)
    save_codes(model, samples, parts)
    save_precision(deviation, parts)
    calibration = calibrate(model, deviation, codes, CalibrationSettings())
    LatentSpace.save(folder, parts, parts, calibration)
    return folder


def test_every_feature_has_a_case():
    assert all(callable(timing.builder(name)) for name in FEATURES)


@pytest.mark.parametrize("name", TINY)
def test_a_case_is_accurate_and_its_plain_peers_can_be_judged(name, upstream, tmp_path):
    size, limit = TINY[name]
    case = timing.builder(name)(Inputs(upstream, tmp_path, size, 0))
    assert 0 <= case.error(timing.clocked(case.ours).value) <= limit
    for peer in (peer for peer in case.peers.values() if not peer.needs):
        value = timing.clocked(peer.call).value
        assert 0 < peer.share <= 1
        assert value is None or math.isfinite(case.error(value))


def test_the_samplers_judge_tells_draws_from_centroids(upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "CENTROIDS", 20)
    case = models.sampling(Inputs(upstream, tmp_path, 400, 0))
    draws = case.ours()
    assert case.error(draws) < 0.1 < 0.4 < case.error(draws.mean(0) + 0.1 * (draws - draws.mean(0)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_peak_of_memory_counts_arrays_but_not_mapped_files(tmp_path):
    np.save(path := tmp_path / "x.npy", np.ones(10**7))
    before = timing.private_mb()
    assert timing.watched(lambda: np.load(path, mmap_mode="r").sum()).peak_mb < before + 20
    assert timing.watched(lambda: np.load(path)).peak_mb > before + 60


def test_shares_missing_peers_and_shortfalls_reach_the_table(tmp_path, monkeypatch):
    def build(inputs):
        peers = {
            "slow": Peer(lambda: Clocked(100, 0)),
            "quick": Peer(lambda: Clocked(3, 0.5), share=10 / inputs.size),
            "absent": Peer(print, needs="no_such_package"),
        }
        return Case(lambda: Clocked(inputs.size**2 / 100, 0.25, 123), peers, float)

    monkeypatch.setattr(timing, "builder", lambda name: build)
    timing.measure("Exp", tmp_path, [10, 100], 2, 0).save(tmp_path)
    study = STUDY.summary(STUDY.at("smoke"), Config(scale="smoke")).arguments["study"]
    (out := tmp_path / "out").mkdir()
    summarise(out, study, [tmp_path])
    row = pd.read_csv(out / "tables" / "speed_features.csv", dtype=str).iloc[0]
    shown = row[["seconds", "growth", "peer", "times as fast", "error", "peer's error"]].tolist()
    assert shown == ["1 → 100", "100", "quick", "3 → 0.3", "0.25 → 0.25", "0.5"]
    section = json.loads((out / "section.json").read_text())
    assert "0 are at least twice as fast" in section["findings"][0]  # only at one of its sizes
    assert "Short of their targets: Exp (0.3×)" in section["findings"][1]
    assert section["failures"] == ["absent: not installed"]


def test_an_unknown_feature_is_named():
    with pytest.raises(ConfigError, match="k-medoids"):
        STUDY.at("smoke", {"features": ["k-medoid"]})


def test_k_medoids_leaves_no_better_swap_on_an_asymmetric_matrix_of_many_blocks():
    distances = torch.rand(600, 600, dtype=torch.float64)
    medoids, _, cost = k_medoids(distances, 3, starts=1)
    assert cost == pytest.approx(distances[medoids].amin(0).sum().item())
    for row in medoids:
        reach = distances[medoids[medoids != row]].amin(0)
        assert distances.minimum(reach).sum(1).min() > cost - 1e-9


@pytest.mark.parametrize(
    ("last", "words"), [("", 0), ("  ", 0), (" 1e3 ", 0), ("1\n2", 1), ("1 2", 1), ("1-", 1)]
)
def test_the_fast_path_of_numbers_keeps_gaps_and_refuses_other_cells(last, words, tmp_path):
    cells = ["", "", "", *map(str, range(100)), last]
    values, bad = Table.of(tmp_path, {"a": np.array(cells, object)}, Reading()).parse("a")
    expected = [np.nan] * 3 + list(range(100)) + [1000 if "e" in last else np.nan]
    np.testing.assert_array_equal(values, expected)
    assert bad.sum() == words


@pytest.mark.parametrize("name", ["VampPrior", "IAF", "HVAE"])
def test_what_pythae_learns_is_scored_as_a_density(name):
    pytest.importorskip("pythae")
    from workflow_lib.studies.speed.pythae_peer import Counterpart

    images = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 2).view(4, 1, 2)
    peer = Counterpart(name, VAE(compose(name, hidden=[4], likelihood="bernoulli"), (1, 2)))
    for _ in range(3):
        peer.step(images)
    scores = [negative_likelihood(peer.density_model(), x[None], 20_000) for x in images]
    assert np.exp(-np.array(scores)).sum() == pytest.approx(1, abs=0.1)


def test_the_race_ends_at_the_peers_level_or_says_that_it_never_did():
    x = torch.rand(3, 4, 4).round().repeat(100, 1, 1)

    def fresh():
        return VAE(ModelSettings(hidden=(8,), likelihood="bernoulli"), (4, 4))

    lap = our_lap(fresh, x, 0, Lap(60, fresh(), 6.0, 3000))
    assert lap.seconds < 60 and negative_likelihood(lap.model, x[:60], 10) == lap.loss <= 6
    assert our_lap(fresh, x, 0, Lap(0.02, fresh(), 0.0, 3000)).seconds == math.inf
