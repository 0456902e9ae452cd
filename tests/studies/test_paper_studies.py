"""Surfaces, the metric regulariser, molecules, and the prior table's arithmetic."""

import gzip

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from workflow_lib import geometry
from workflow_lib.data.smiles import alphabet_of, one_hot, to_strings
from workflow_lib.data.splits import Samples
from workflow_lib.data.surface_settings import SurfaceSettings
from workflow_lib.data.surfaces import simulate
from workflow_lib.data.zinc import read_zinc, split_strings
from workflow_lib.evaluation.repeats import Fitter, trained
from workflow_lib.evaluation.rows import Rows, read_rows
from workflow_lib.evaluation.shapes import chords, curve_distances, evenly
from workflow_lib.models.latent_space import conformal_metric
from workflow_lib.models.settings import (
    CalibrationSettings,
    Member,
    ModelSettings,
    TrainingSettings,
)
from workflow_lib.models.storage import load_model
from workflow_lib.models.terms import Pass
from workflow_lib.models.vae import VAE
from workflow_lib.pipeline.config import Config
from workflow_lib.report.section import Section
from workflow_lib.studies.molecules.paths import Judge, validity
from workflow_lib.studies.priors import priors_plan as priors
from workflow_lib.studies.priors import priors_report as report


def test_surfaces_follow_their_definitions():
    settings, rng = SurfaceSettings(noise=1e-6), np.random.default_rng(0)
    plain, hole, ball = (simulate(name, settings, rng) for name in ("plain", "hole", "ball"))
    np.testing.assert_allclose(plain.x[:, 2], np.sin(plain.x[:, 0] + np.pi) / 4, atol=1e-4)
    assert stats.kstest(plain.x[:, 1], "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    assert len(hole) == settings.points
    assert np.hypot(*hole.x[:, :2].T).min() == pytest.approx(settings.hole_radius, abs=0.02)
    volumes = (np.linalg.norm(ball.x[ball.y == 1], axis=1) / settings.ball_radius) ** 3
    assert len(volumes) == 500 and stats.kstest(volumes, "uniform").pvalue > 0.01


def test_the_curve_distance_ignores_speed_and_matches_its_closed_form():
    angles = np.pi * np.linspace(0, 1, 2000) ** 3
    arc = evenly(np.stack([-np.cos(angles), np.sin(angles)], 1)[None])
    exact = 4 / 3 - 8 / np.pi**2  # ∫ (2t − 1 + cos πt)² + sin² πt dt
    assert curve_distances(arc, chords(arc))[0] == pytest.approx(exact, rel=1e-3)


def test_the_regulariser_is_the_distance_between_both_metrics_and_ignores_padding():
    model = VAE(ModelSettings(hidden=(8,), prior="energy", regulariser="metric"), (3,)).double()
    z, present = torch.randn(7, 2).double(), torch.tensor([1.0] * 5 + [0] * 2).double()
    cost = model.regulariser(model, Pass(*[None] * 3, z, None, None, present), None)

    def immersion(z):
        mean, log_variance = model.decoder(z).chunk(2, -1)
        return torch.cat([mean, (log_variance / 2).exp()], -1)

    uncapped = CalibrationSettings(magnification_cap=1e12)
    metrics = conformal_metric(model, z, uncapped), geometry.PullbackMetric(immersion)
    matrices = (metric.matrix(z[:5]) for metric in metrics)
    first, second = (m / torch.linalg.eigvalsh(m).mean() for m in matrices)
    assert torch.allclose(cost[:5], torch.linalg.matrix_norm(first - second) ** 2, rtol=1e-3)
    cost.sum().backward()
    assert model.prior.energy[0].weight.grad.any() and model.decoder[0].weight.grad.any()
    with pytest.raises(ValueError, match="needs the energy prior"):
        VAE(ModelSettings(regulariser="metric"), (3,))


@pytest.mark.parametrize("stack", [None, 3])
def test_only_the_seed_that_diverges_is_lost(stack, tmp_path, monkeypatch):
    def build(settings, shape, seed, files):
        model = VAE(settings, shape, seed)
        model.decoder[0].bias.data += np.nan if seed == 2 else 0
        return model

    monkeypatch.setattr("workflow_lib.evaluation.repeats.build_model", build)
    samples = Samples(np.random.default_rng(0).random((20, 3), np.float32), np.zeros(20, int))
    member = Member(name="../a VAE", settings=ModelSettings(hidden=(4,), prior="vamp"))
    rows, training = Rows({"dataset": "noise"}), TrainingSettings(epochs=2, stack=stack)
    fitter = Fitter(samples, training, torch.device("cpu"), tmp_path, warm_up=1)
    fitter.fit_all([member], [10, 2, 3], tmp_path, rows)
    rows.save(tmp_path)
    saved = [("../a VAE", seed, tmp_path / f"a-VAE-seed{seed}") for seed in (10, 3)]
    assert list(trained(tmp_path)) == saved and load_model(saved[0][2]).settings == member.settings
    lost = read_rows([tmp_path]).query("measure == 'not run'")
    assert lost["seed"].tolist() == [2] and "diverged" in lost["reason"].item()


def test_the_published_table_reproduces_its_own_claims(tmp_path):
    runs = []
    for (dataset, inputs), (name, values) in priors.PUBLISHED_NLL.items():
        (folder := tmp_path / name / "training").mkdir(parents=True)
        rows = Rows({"dataset": dataset, "inputs": inputs})
        rows.save(folder)
        for seed in range(3):
            for prior, value in zip(priors.PRIORS, values, strict=True):
                rows.add(prior, {"NLL": value + 0.01 * seed}, seed=seed)
        rows.save(folder.parent)
        np.savez(folder.parent / "losses.npz", **{"vamp 0": [2.0, 1.0]})
        runs.append(
            report.PriorRun(dataset=dataset, inputs=inputs, scores=folder.parent, whitening=None)
        )
    study = priors.STUDY.summary(priors.PriorsSettings(), Config(scale="paper")).arguments["study"]
    report.main(tmp_path, study, runs)
    verdicts = [claim.verdict for claim in Section.load(tmp_path).claims]
    assert verdicts == ["reproduced"] * 10 + ["not run"] * 2
    table = pd.read_csv(tmp_path / "tables" / "priors_likelihood.csv")
    np.testing.assert_allclose(table["gain over standard"], table["published gain"], atol=1e-9)


def test_both_forms_of_the_molecules_file_give_the_same_disjoint_splits(tmp_path):
    strings = ["C" * size + "O" for size in range(1, 9)]
    (tmp_path / "file").write_text(
        "SMILES,SPLIT\nCN,train\n" + "".join(f"{string},test\n" for string in strings)
    )
    sample = tmp_path / "sample.csv.gz"
    sample.write_bytes(gzip.compress("\n".join(["smiles", *strings, "", " CO "]).encode()))
    assert read_zinc({"archive": tmp_path}) == read_zinc({"sample": sample}) == strings
    splits, alphabet = split_strings(strings, 5, 10)
    train, test = (to_strings(part.x, alphabet) for part in (splits.train, splits.test))
    assert len(train) == 5 and sorted(train + test) == sorted(strings)
    with pytest.raises(ValueError, match="leaves none of the 8 to test"):
        split_strings(strings, 8, 10)


def test_differing_characters_are_counted_to_the_nearest_molecule():
    known = ["CCCC", "CCNO"]
    alphabet = alphabet_of(known)
    x = one_hot(known, alphabet, 4)
    judge = Judge(VAE(ModelSettings(likelihood="categorical"), x.shape[1:]), x, alphabet)
    measures = judge.strings(one_hot(["CCCC", "ONNO", "CCC"], alphabet, 4))
    assert measures["differing characters"] == pytest.approx((0 + 2 + 1) / 3)


def test_validity_counts_whole_molecules_and_their_longest_valid_start():
    pytest.importorskip("rdkit")
    assert validity(["CCO", "CCc1cc", ""]) == {"valid": 1 / 3, "valid start": (3 + 2 + 0) / 3}


def test_the_molecules_study_runs_on_a_small_file(tmp_path, snakemake):
    rng = np.random.default_rng(0)
    strings = ["".join(rng.choice(list("CNO"), 20)) for _ in range(230)]
    (tmp_path / "zinc").mkdir()
    pd.DataFrame({"SMILES": strings}).to_csv(tmp_path / "zinc/moses_test_10k.csv.gz", index=False)
    snakemake(tmp_path, "--config", "scale=smoke", "studies=[molecules]", f"data_dir={tmp_path}")
    paths = pd.read_csv(tmp_path / "results/tables/molecules_strings.csv", keep_default_na=False)
    ends = paths[paths["t"].isin([0, 1])]
    assert len(ends) == 8 and ends["straight"].equals(ends["geodesic"])
    claims = pd.read_csv(tmp_path / "results/claims.csv").dropna(subset="measured")
    assert len(claims) == 3 and claims["measured"].str.contains("not the published file").all()
