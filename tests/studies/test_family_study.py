"""Samplers, measures, users' own methods, and the family study from its plan to its section."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg

from workflow_lib.augmentation.generators import Synthetic
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation import repeats as training
from workflow_lib.evaluation.repeats import load_splits
from workflow_lib.geometry import run_chains
from workflow_lib.models.catalogue import MODELS, SAMPLERS, compose
from workflow_lib.models.own import build_model
from workflow_lib.models.samplers import PrecisionMetric, draw_latents
from workflow_lib.models.settings import ModelSettings, SamplingSettings
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.vae import VAE
from workflow_lib.pipeline.config import Config, ConfigError
from workflow_lib.pipeline.jobs import Plan
from workflow_lib.pipeline.launch import launch
from workflow_lib.pipeline.stages import Stages
from workflow_lib.planning import SCRIPTS, STUDIES
from workflow_lib.report import writer
from workflow_lib.report.section import Section
from workflow_lib.studies.family.judge import covered, frechet_distance

ROOT = Path(__file__).parents[2]
STAGES = Stages(SCRIPTS)
PAGE = (ROOT / "docs" / "family.md").read_text(encoding="utf-8")
BROKEN = {
    "crash": ("model", "def model(settings, shape, seed):\n    return 1 / 0\n"),
    "$\\nan$": (
        "prior",
        "from workflow_lib.models.priors import Prior\n"
        "class prior(Prior):\n    def log_density(self, z):\n        return z.sum(1) / 0\n",
    ),
    "short": ("sampler", "def sampler(model, codes, n, generator):\n    return codes[:2]\n"),
}


@pytest.fixture
def methods(tmp_path):
    """The manual's three examples, as the config names them."""
    found = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        for kind in re.findall(r"^(?:def|class) (prior|model|sampler)\(", block, re.MULTILINE):
            (file := tmp_path / f"{kind}.py").write_text(block)
            found[f"my {kind}"] = {"kind": kind, "file": file}
    assert len(found) == 3
    return found


def plan(study, settings, methods):
    config = Config(scale="smoke", device="cpu", methods=methods, settings={study: settings})
    planned = Plan(STAGES)
    planned.add(STUDIES[study].summary(STUDIES[study].configure(config), config))
    return planned.jobs.values()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a study's jobs in this process, on small made-up images; returns its section's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writer, "save_figure", lambda figure, *_: figure.draw_without_rendering())
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    x = (0.5 * rng.random((80, 8, 8)) + 0.5 * labels[:, None, None]).astype(np.float32)

    def run(jobs):
        for job in jobs:
            if job.rule == "prepare":
                Path(job.folder).mkdir(parents=True)
                splits = Splits(Samples(x[:50], labels[:50]), Samples(x[50:], labels[50:]))
                splits.save(Path(job.folder))
                continue
            launch(job.script, job.arguments, job.folder)
            if job.rule.startswith("summarise"):
                return Path(job.folder)
        raise AssertionError("the study has no summary")

    return run


def test_the_manual_states_each_models_settings():
    for name, parts in MODELS.items():
        (line,) = re.findall(rf"^\| `{name}` \|.*", PAGE, re.MULTILINE)
        stated = {key: value for key, value in parts.items() if key != "flow"}
        for key, value in list(stated.items())[2 * ("Likewise, `" in line) :]:
            assert f"`{key}: {value}`" in line


def test_the_frechet_distance_is_that_of_scipys_matrix_root():
    a, b = torch.randn(50, 4).double(), 1 + torch.randn(60, 4).double() @ torch.randn(4, 4).double()
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    expected += (a.mean(0) - b.mean(0)).square().sum().item()
    assert frechet_distance(a, b) == pytest.approx(expected)
    assert frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-6)  # a singular covariance


def test_a_dropped_mode_costs_recall_but_not_precision():
    real = torch.cat([torch.randn(600, 2), 20 + torch.randn(600, 2)])
    made = torch.randn(1200, 2)
    assert covered(made, real) > 0.95 and 0.45 < covered(real, made) <= 0.5


def test_development_scores_never_touch_the_test_split(tmp_path):
    Splits(*(Samples(np.arange(12.0) + start, np.zeros(12)) for start in (0, 100))).save(tmp_path)
    splits = load_splits(tmp_path, True)
    assert sorted([*splits.train.x, *splits.test.x]) == list(range(12)) and len(splits.test) == 2


@pytest.mark.parametrize("sampler", ["mixture", "flow", "geometry"])
def test_fitted_samplers_follow_curved_codes_in_any_first_part(sampler):
    model = VAE(compose("AE", hidden=[]), (2,))
    model.encoder[0].weight.data, model.encoder[0].bias.data = torch.eye(4, 2), torch.zeros(4)
    x = torch.randn(400, 2) + 50
    x[:, 1] += 3 * (x[:, 0] - 50).square()  # a parabola, which no Gaussian fits
    x[:200, 1] -= 0 if sampler == "flow" else 100
    settings = SamplingSettings(flow_steps=100, flow_width=16, transitions=20)
    z = draw_latents(model, x, 600, sampler, 1, settings)[0]
    assert torch.cdist(z, x).amin(1).quantile(0.9) < (5 if sampler == "geometry" else 0.7)
    assert 0.35 < (z[:100, 1] > x[:, 1].median()).float().mean() < 0.65
    assert len(z.unique(dim=0)) == 600


def test_lone_kernels_get_equal_mass_and_a_third_of_their_posteriors_width():
    centres, deviations = torch.tensor([[-4.0, 0], [4, 0]]), torch.tensor([[0.9, 0.3], [0.6, 0.6]])
    metric = PrecisionMetric(centres, deviations**-2, 1e-6)
    z = run_chains(metric, 2000, centres, radius=2, generator=torch.default_generator).points
    left = z[:, 0] < 0
    assert left.float().mean().item() == pytest.approx(0.5, abs=0.04)
    measured = torch.stack([z[left].std(0), z[~left].std(0)])
    torch.testing.assert_close(measured, deviations / 3, rtol=0.1, atol=0)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("name", ["VQ-VAE", "S-VAE", "IAF"])
def test_samplers_take_any_posterior_and_few_samples_and_repeat_with_their_seed(name, sampler):
    model, x = VAE(compose(name, hidden=[4], latent_dim=3), (5,)), torch.rand(3, 5)
    settings = SamplingSettings(flow_steps=2, flow_width=4, transitions=4)
    first, again = (draw_latents(model, x, 7, sampler, 2**32, settings)[0] for _ in range(2))
    assert first.equal(again) and model.decode(first).isfinite().all() and first.shape == (7, 3)


@pytest.mark.parametrize("kind", ["prior", "model"])
def test_a_saved_model_runs_a_users_file_only_if_it_is_passed(kind, methods, tmp_path):
    file, mark = methods[f"my {kind}"]["file"], tmp_path / "ran"
    settings = ModelSettings(prior="own" if kind == "prior" else "standard")
    model, x = build_model(settings, (3,), 5, {kind: file}), torch.rand(4, 3)
    save_model(model, tmp_path)
    file.write_text(f"{file.read_text()}\nopen({str(mark)!r}, 'w').close()\n")
    with pytest.raises(ValueError, match=f"pass {kind}=FILE"):
        load_model(tmp_path)
    assert not mark.exists() and file.name not in (tmp_path / "model.json").read_text()
    losses = [
        m.loss(x, torch.manual_seed(0)) for m in (model, load_model(tmp_path, **{kind: file}))
    ]
    assert mark.exists() and losses[0] == losses[1]
    assert losses[0] != VAE(ModelSettings(), (3,), 5).loss(x, torch.manual_seed(0))


@pytest.mark.parametrize(
    ("kind", "rerun"),
    [
        ("prior", ["score_family", "score_family", "train_repeats"]),
        ("sampler", ["score_family"] * 3),
    ],
)
def test_editing_a_file_reruns_only_its_jobs(kind, rerun, methods):
    before = {job.folder for job in plan("family", {}, methods)}
    methods[f"my {kind}"]["file"].write_text(f"{kind} = None\n")
    changed = [job for job in plan("family", {}, methods) if job.folder not in before]
    changed = [job for job in changed if job.rule in ("score_family", "train_repeats")]
    assert sorted(job.rule for job in changed) == rerun
    assert all(f"my-{kind}" in job.folder for job in changed)


@pytest.mark.parametrize(
    ("study", "settings", "message"),
    [
        ("family", {"models": ["WEA"]}, "did you mean 'WAE'"),
        (
            "family",
            {"changes": {"WAE": {"wieght": 3}}},
            "changes.WAE.wieght.*did you mean 'weight'",
        ),
        ("family", {"shared": {"prior": "vamp"}}, "AE.*needs the standard prior"),
        ("augmentation", {"mnist": {"family": [{"model": "AE", "sampler": "flo"}]}}, "'flow'"),
    ],
)
def test_mistakes_are_named_before_any_job(study, settings, message):
    with pytest.raises(ConfigError, match=message):
        plan(study, settings, {})


def test_own_methods_join_the_tables_and_failures_are_rows(methods, run, tmp_path, monkeypatch):
    for index, (name, (kind, source)) in enumerate(BROKEN.items()):
        (file := tmp_path / f"broken{index}.py").write_text(source)
        methods[name] = {"kind": kind, "file": file}
    methods["$\\mine$"], train_stack = methods.pop("my model"), training.train_stack

    def unlucky(models, xs, settings, seeds, **options):
        if models[0].settings.posterior == "point" and 1 in seeds:
            raise FloatingPointError("diverged")
        return train_stack(models, xs, settings, seeds, **options)

    monkeypatch.setattr(training, "train_stack", unlucky)
    settings = {"models": ["AE", "VAE", "IAF"], "samplers": ["prior"], "repeats": 2}
    folder = run(plan("family", settings | {"training": {"stack": 2}}, methods))
    distances = pd.read_csv(folder / "tables" / "family_frechet.csv", index_col="model")
    assert list(distances.index) == ["AE", "VAE", "IAF", "my prior", "$\\mine$"]
    assert (distances[["prior", "my sampler"]] > 0).all(axis=None)
    assert list(distances["prior sd"].isna()) == [True, False, False, False, False]

    section, rows = Section.load(folder), pd.read_csv(folder / "tables" / "family_rows.csv")
    reasons = "\n".join(section.failures)
    assert "crash: ZeroDivisionError: division by zero (broken0.py, line 2)" in reasons
    assert "training diverged" in reasons and "must give shape (20, 2)" in reasons
    assert section.findings[-1].startswith("Runs that failed") and "AE (1)" in section.findings[-1]
    copies = rows[(rows["method"] == "training images") & (rows["measure"] == "copies")]
    assert list(copies["value"]) == [100]
    bounds = rows[rows["measure"] == "ELBO"].groupby("method")["value"].mean()
    (claim,) = (claim for claim in section.claims if "autoregressive" in claim.claim)
    assert f"nats: {bounds['IAF'] - bounds['VAE']:.3g} " in claim.measured


def test_the_section_is_written_even_if_every_model_diverges(run):
    settings = {"models": ["VAE"], "training": {"learning_rate": 1e30, "epochs": 3}}
    section = Section.load(run(plan("family", settings, {})))
    assert len(section.failures) == 1 and {claim.verdict for claim in section.claims} == {"not run"}


def test_any_model_and_sampler_is_an_arm_of_the_augmentation_study(methods, run):
    pairs = [("WAE", "mixture"), ("my prior", "prior"), ("my model", "my sampler")]
    arms = {
        name: []
        for name in ("basic", "vae", "published", "exact", "rhvae", "warped", "warps", "morphs")
    }
    family = [{"model": model, "sampler": sampler, "counts": [5]} for model, sampler in pairs]
    settings = {"mnist": arms | {"family": family}, "longer": arms, "recipes": "tuned"}
    jobs = plan("augmentation", settings, methods)
    gains = pd.read_csv(run(jobs) / "tables" / "augmentation_gains.csv")
    assert list(gains["method"].unique()) == ["baseline", *map(", ".join, pairs)]
    assert gains["accuracy"].notna().all() and len(gains) == 7
    made = [job for job in jobs if job.rule == "synthesise"]
    assert json.loads(made[0].arguments)["settings"]["model"]["regulariser"] == "mmd"
    # Midpoints of 6 codes a class repeat, as no built-in sampler's draws would.
    assert (
        len(np.unique(np.asarray(Synthetic.load(Path(made[2].folder, "0")).samples.x), axis=0))
        <= 12
    )


def test_a_users_classifier_joins_the_robustness_study(tmp_path):
    (file := tmp_path / "mine.py").write_text("classifier = None\n")
    jobs = plan("augmentation_robustness", {}, {"mine": {"kind": "classifier", "file": file}})
    (job,) = (job for job in jobs if str(file) in job.files)
    assert [trial["classifier"] for trial in json.loads(job.arguments)["trials"]] == ["mine"]


def test_pythae_takes_a_step_with_every_counterpart_on_its_own_copy():
    pytest.importorskip("pythae")
    from workflow_lib.studies.speed.pythae_peer import Counterpart

    shared, x = {"hidden": [4], "likelihood": "bernoulli"}, torch.rand(4, 28, 28).round()
    assert [n for n in MODELS if not Counterpart.exists(n)] == ["mixture prior", "energy prior"]
    for name in filter(Counterpart.exists, MODELS):
        peer = Counterpart(name, model := VAE(compose(name, shared), (28, 28)))
        peer.step(x)
        assert not peer.weights.decoder[0].weight.equal(model.decoder[0].weight)
    for name in ("VAE", "IWAE"):  # with equal weights and noise, the losses agree
        model = VAE(compose(name, shared), (28, 28))
        ours = model.loss(x, torch.manual_seed(0))
        peer = Counterpart(name, model)
        torch.manual_seed(0)
        theirs = peer.losses(x).loss
        assert theirs.item() == pytest.approx(ours.item(), rel=1e-5 if name == "VAE" else 0.01)
