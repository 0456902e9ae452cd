"""The augmentation studies' plans, and their reports on made-up scores with known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workflow_lib.augmentation.draws import draw
from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    LECTURE_RHVAE,
    MORPHS,
    VAE,
    WARPS,
    DrawSettings,
)
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.pipeline.config import Config
from workflow_lib.report import writer
from workflow_lib.report.section import Section
from workflow_lib.studies.augmentation import augmentation_plan as augmentation
from workflow_lib.studies.augmentation import augmentation_report as report
from workflow_lib.studies.augmentation import (
    augmentation_robustness_plan as augmentation_robustness,
)
from workflow_lib.studies.augmentation import augmentation_robustness_report as robustness_report
from workflow_lib.studies.augmentation.exhibits import DrawRun
from workflow_lib.studies.augmentation.published import published
from workflow_lib.studies.augmentation.selection import Gain, by_repeat, chosen


def planned(module, scale="reference", **changes):
    study = module.STUDY
    config = Config(scale=scale, settings={study.about.name: changes})
    return study.summary(study.configure(config), config).arguments


@pytest.fixture
def summarised(tmp_path, monkeypatch):
    """The section of a planned study whose arms score `accuracy(context, trial, arm)`."""
    monkeypatch.setattr(writer, "save_figure", lambda *arguments: None)
    pool = Samples(np.arange(16, dtype="f").reshape(4, 2, 2), np.zeros(4, int))
    x, deal = draw(Splits(pool, pool.take([0])), DrawSettings(per_class=3), 0)
    np.save(tmp_path / "x.npy", x)
    deal.save(tmp_path)

    def summarise(module, arguments, accuracy, collapsed=()):
        runs, rng = [], np.random.default_rng(0)
        for index, run in enumerate(arguments["runs"]):
            context, folder = run["context"], tmp_path / str(index)
            rows = Rows(context)
            rows.add(LECTURE_RHVAE, {"collapsed": context["dataset"] in collapsed}, classifier="")
            for trial in run["scores"].arguments["trials"]:
                for arm in trial.arms:
                    place = {"trial": trial.name, "classifier": trial.classifier}
                    place |= {"real": arm.real, "count": arm.count}
                    if (value := accuracy(context, trial, arm)) is None:
                        rows.fail(arm.method, "diverged", **place)
                        continue
                    # Repeats differ by more than arms do, so only paired gains are clear.
                    value += 3 * context["seed"] - 6 + rng.normal(0, 0.01)
                    measures = {"validation balanced accuracy": 90, "test accuracy": value}
                    rows.add(arm.method, measures, **place)
            folder.mkdir()
            rows.save(folder)
            runs.append(DrawRun(context=context, draw=tmp_path, generators={}, scores=folder))
        module.main(tmp_path, arguments["study"], runs)
        section = Section.load(tmp_path)
        return section, dict(zip(section.study.about.claims, section.claims, strict=True))

    return summarise


def test_the_count_is_chosen_on_validation_and_never_on_test():
    scores = pd.DataFrame(
        [(0, 10, 90, 50), (0, 20, 80, 99), (1, 10, 70, 99), (1, 20, 70, 60), (1, 30, None, None)],
        columns=["seed", "count", "validation", "test"],
    ).assign(method=VAE, real=True)
    assert by_repeat(chosen(scores), VAE).to_dict() == {0: 50, 1: 60}
    with pytest.raises(ValueError, match="more than one arm"):
        by_repeat(scores, VAE)


def test_gains_are_paired_by_seed():
    before, after = pd.Series([80.0, 90, 70, 85]), pd.Series([81.0, 91.5, 70.8, 86.1])
    gain = Gain.of(after[::-1] - before)
    assert (gain.low, gain.high) == pytest.approx(
        stats.ttest_rel(after, before).confidence_interval()
    )
    readings = [Gain.of(d).reading for d in (after - before, before - after, after[:1] - 1)]
    assert readings == ["helps", "hurts", "cannot tell"]


@pytest.mark.parametrize("scale", ["reference", "paper"])
def test_every_cell_of_the_lectures_tables_is_planned(scale):
    runs = planned(augmentation, scale)["runs"]
    assert {run["context"]["dataset"] for run in runs} == set(augmentation.COLUMNS)
    for run in runs:
        column, trial = run["context"]["dataset"], run["scores"].arguments["trials"][0]
        figures = [published(column, arm.real, arm.method, arm.count)[0] for arm in trial.arms]
        assert np.isfinite(figures).sum() == 16
        assert run["draw"].arguments["settings"].per_class == 50
        assert column != "MNIST" or trial.test_size is None


def test_the_plain_vae_has_the_rhvaes_size_and_training():
    plain, ours = (augmentation.STUDY.at("reference").generator_of(m) for m in (VAE, LECTURE_RHVAE))
    assert plain.training == ours.training
    differing = {key for key, value in plain.model if getattr(ours.model, key) != value}
    assert differing == {"posterior", "objective"}


def test_the_report_says_when_warps_win_and_judges_each_claim(summarised):
    def accuracy(context, trial, arm):
        levels = {BASELINE: 90, BASIC: 93, VAE: 89, WARPS: 96, MORPHS: 96.5}
        return levels.get(arm.method, 91 + arm.count / 2000 - 5 * (not arm.real))

    section, claims = summarised(report, planned(augmentation), accuracy)
    verdicts = {key.removeprefix("plain "): claim.verdict for key, claim in claims.items()}
    for key in (
        "tuned MNIST",
        "MNIST",
        "MNIST unbalanced",
        "Fashion",
        "beats_vae",
        "more_is_better",
    ):
        assert verdicts[key] == "reproduced"
    for key in ("beats_basic", "vae_like_basic", "alone_like_real", "alone_beats_vae"):
        assert verdicts[key] == "not reproduced"
    assert verdicts["EMNIST unbalanced"] == "inconclusive"  # the same gain, on other data
    assert claims["plain EMNIST unbalanced"].stand_in == "reproduced"
    assert "not run" not in verdicts.values()
    findings = " ".join(section.findings)
    assert "Warps alone beat every VAE" in findings and "Fashion, plain +4.0 (" in findings
    assert "gain on warps alone: RHVAE + warps 89.0%" in findings


def test_a_failed_repeat_gives_no_verdict_and_a_winning_generator_is_named(summarised):
    def accuracy(context, trial, arm):
        if arm.method != LECTURE_RHVAE:
            return 90
        return None if (context["dataset"], context["seed"]) == ("Fashion", 1) else 95

    section, claims = summarised(report, planned(augmentation), accuracy)
    assert section.failures == [f"{LECTURE_RHVAE}: diverged"]
    assert claims["plain MNIST"].verdict == "reproduced"
    assert claims["plain Fashion"].verdict == claims["plain beats_vae"].verdict == "inconclusive"
    findings = " ".join(section.findings)
    assert f"{LECTURE_RHVAE} in 1 of 3 repeats (column: Fashion, plain)" in findings
    assert "A generator matches or beats the warps" in findings and "Warps alone" not in findings


def test_a_collapsed_generator_is_named_and_settles_no_claim(summarised):
    def accuracy(context, trial, arm):
        return 90 + 5 * (arm.method == LECTURE_RHVAE)

    section, claims = summarised(report, planned(augmentation), accuracy, ["Fashion"])
    assert claims["tuned MNIST"].verdict == "reproduced"
    assert claims["tuned Fashion"].verdict == claims["tuned beats_vae"].verdict == "inconclusive"
    assert f"settle no claim: {LECTURE_RHVAE} (dataset: Fashion)" in " ".join(section.findings)


def test_claims_about_arms_left_out_are_not_run(summarised):
    none = {
        name: []
        for name in ("basic", "vae", "published", "exact", "rhvae", "warped", "warps", "morphs")
    }
    arguments = planned(augmentation, columns=["Fashion"], others=none)
    _, claims = summarised(report, arguments, lambda *_: 80)
    assert {claim.verdict for claim in claims.values()} == {"not run"}


def test_each_classifier_and_the_smallest_size_get_their_own_verdict(summarised):
    def accuracy(context, trial, arm):
        helped = trial.classifier == "SVM" or context["per class"] == 10
        return 80 + (arm.method == LECTURE_RHVAE) * (2 if helped else -2)

    _, claims = summarised(robustness_report, planned(augmentation_robustness), accuracy)
    verdicts = {key: claim.verdict for key, claim in claims.items()}
    assert verdicts.pop("SVM") == verdicts.pop("few_samples") == "reproduced"
    assert set(verdicts.values()) == {"not reproduced"}
