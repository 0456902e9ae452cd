"""Measures, intervals and the choice on validation, against independent truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from workflow_lib.augmentation.measures import AUC, BALANCED, Population, by_row, overall
from workflow_lib.augmentation.results import Results, arm_of
from workflow_lib.augmentation.scoring import Outcome, Run
from workflow_lib.augmentation.settings import BASELINE, RHVAE, Arm


@pytest.mark.parametrize("classes", [2, 4])
def test_measures_equal_scikit_learn_s_with_ties_and_unequal_classes(classes):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, 90, p=special.softmax(np.arange(classes) / 2))
    scores = rng.normal(size=(9, classes))[(y + rng.integers(5, size=90)) % 9]
    shares = special.softmax(scores, 1)
    expected = roc_auc_score(y, shares if classes > 2 else shares[:, 1], multi_class="ovo")
    assert overall(AUC, scores, y) == pytest.approx(100 * expected)
    expected = balanced_accuracy_score(y, scores.argmax(1))
    assert overall(BALANCED, scores, y) == pytest.approx(100 * expected)


def folded(rng, groups, repeats, folds):
    places = np.stack([rng.permutation(groups.max() + 1)[groups] % folds for _ in range(repeats)])
    return places[:, None] == np.arange(folds)[:, None] if folds > 1 else places[:, None] == 0


@pytest.mark.parametrize(("rows_each", "folds"), [(1, 1), (1, 3), (4, 3)])
@pytest.mark.parametrize("measure", [AUC, BALANCED])
def test_intervals_cover_the_truth_when_people_and_models_both_vary(measure, rows_each, folds):
    rng, estimates = np.random.default_rng(0), []
    y, groups = np.repeat([0, 1], [45 * rows_each, 30 * rows_each]), np.arange(75).repeat(rows_each)
    for _ in range(150):
        scored, people = folded(rng, groups, 3, folds), 0.8 * rng.normal(size=75)[groups]
        values = np.zeros(scored.shape)
        for place in np.ndindex(3, folds):
            rows, skill = scored[place], 0.5 + 0.12 * rng.normal()
            odds = (skill * (2 * y - 1) + people + 0.6 * rng.normal(size=len(y)))[rows]
            values[place][rows] = by_row(measure, np.column_stack([0 * odds, odds]), y[rows])
        estimates.append(Population("test", y, groups, scored).estimate(values, measure))
    z = 1 / np.sqrt(2 + 0.24**2) if measure == AUC else 0.5 / np.sqrt(1 + 0.12**2)
    truth, means = 100 * stats.norm.cdf(z), [e.mean for e in estimates]
    assert np.mean([e.low < truth < e.high for e in estimates]) > 0.92
    assert np.mean([e.high - e.mean for e in estimates]) < 3 * np.std(means)


def results(right, validation, repeats=3, n=400):
    """Of three classes. A run gets the first `right(trial, arm)` percent of its test rows right."""
    y, groups, outcomes = np.arange(n) % 3, np.arange(n), []
    scored = folded(np.random.default_rng(0), groups, repeats, 2)
    for repeat, fold in np.ndindex(repeats, 2):
        rows = np.flatnonzero(scored[repeat, fold])
        for trial in ("SVM", "MLP"):
            for arm in (Arm(method=BASELINE), *(Arm(method=RHVAE, count=c) for c in (10, 20))):
                place = {"trial": trial, "arm": arm, "repeat": repeat, "fold": fold}
                run = Run(**place, validation=(validation(trial, arm, fold), 0))
                labels = (y[rows] + (rows >= n * right(trial, arm) / 100)) % 3
                outcomes.append(Outcome(run, {"test": np.eye(3)[labels]}))
    rows = pd.DataFrame(columns=["method", "classifier", "measure", "value", "reason"])
    return Results(Population("test", y, groups, scored), outcomes, rows, "abc")


def test_each_fold_chooses_on_its_own_validation_rows_and_ties_go_to_more_samples():
    found = results(lambda t, arm: 10 * arm.count // 2, lambda t, arm, fold: fold * -arm.count)
    right = found.values(arm_of("SVM", RHVAE), BALANCED).sum(-1) / found.population.scored.sum(-1)
    assert right.mean(0) == pytest.approx([100, 50], abs=3)


def test_lifting_a_weak_classifier_to_where_a_plain_one_starts_is_no_gain():
    def right(trial, arm, fold=0):
        return 70 if (trial, arm.method) == ("MLP", BASELINE) else 90

    found = results(right, right)
    assert found.table.set_index(["classifier", "arm"])["verdict"]["MLP", "real + RHVAE"] == "helps"
    assert (found.verdict, found.gain.mean) == ("cannot tell", 0)
    assert found.advice.startswith("Train the SVM on the real samples alone")


@pytest.mark.parametrize(("gain", "verdict"), [(10, "helps"), (-10, "hurts")])
def test_the_verdict_follows_the_interval_that_is_shown(gain, verdict):
    def right(trial, arm, fold=0):
        return 80 + gain * (arm.method == RHVAE) - 5 * (trial == "SVM")

    found, few = results(right, right), results(right, right, repeats=2)
    assert found.verdict == verdict and found.gain.mean == pytest.approx(gain, abs=0.1)
    assert ("MLP on the real samples with RHVAE" in found.advice) == (gain > 0)
    assert few.verdict == "cannot tell" and few.table["low"].isna().all()


def test_an_open_verdict_says_how_many_subjects_would_settle_it():
    def open_(n):
        return results(lambda t, arm: 80 + 2 * (arm.method == RHVAE), lambda *_: 0, n=n)

    advice = open_(100).advice
    assert open_(100).verdict == "cannot tell" and "more repeats alone would not" in advice
    assert open_(int(advice.split("about ")[1].split()[0].replace(",", ""))).verdict == "helps"
