"""Splits, guards, classifiers and intervals of the studies on one cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from workflow_lib.augmentation import arms, dealing, generators, scoring, views
from workflow_lib.augmentation.arms import mixes, training_set
from workflow_lib.augmentation.cnn import CNN
from workflow_lib.augmentation.dealing import SMALL, TEST, TRAIN, VALIDATION, read_people
from workflow_lib.augmentation.design import SHORT_TRAINING
from workflow_lib.augmentation.fitting import fit_network
from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.generators import stored, synthesise
from workflow_lib.augmentation.measures import BALANCED, Population
from workflow_lib.augmentation.prediction import load_classifier
from workflow_lib.augmentation.provenance import LeakError
from workflow_lib.augmentation.results import Results, arm_of
from workflow_lib.augmentation.scoring import Scorer
from workflow_lib.augmentation.search import inner_folds
from workflow_lib.augmentation.settings import (
    BASELINE,
    COVARIATES,
    RHVAE,
    SHUFFLED,
    VAE,
    WARPS,
    Arm,
    Changes,
    NetworkSettings,
    SplitSettings,
    Trial,
)
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.studies.mri.mri_plan import STUDY
from workflow_lib.studies.speed.plain_cnn import plain_cnn

CPU = torch.device("cpu")
TINY = NetworkSettings(
    steps=40,
    batch_size=8,
    checks=4,
    balanced=True,
    cnn={"widths": [4], "dense": [], "dropout": 0.2},
)


def cohort(folder, sizes=(20, 15), shape=(6, 5), **columns):
    """Class B is brighter than class A."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    n = len(y)
    table = {"participant": [f"p{i}" for i in range(n)], "label": np.array(list("ABC"))[y]}
    table |= {"age": rng.normal(74, 7, n).round(), "sex": rng.choice(["F", "M"], n)}
    pd.DataFrame(table | {"site": rng.integers(8, size=n)} | columns).to_csv(
        folder / "participants.csv", index=False
    )
    x = 0.3 * rng.random((n, *shape)) + 0.35 * y.reshape(-1, *[1] * len(shape))
    np.save(folder / "x.npy", x.astype(np.float32))
    return folder


def deal(folder, seeds=(0, 1), **settings):
    x = np.load(folder / "x.npy")
    dealt = dealing.deal(read_people(folder), x, SplitSettings(**settings), list(seeds))
    dealt.save(folder)
    return dealt


def load_folds(folder, repeat=0, **more):
    return Place(cohort=folder, deal=folder, repeat=repeat, **more).folds()


def test_adni_s_numbers_give_the_lecture_s_splits_and_they_are_balanced(tmp_path):
    dealt = deal(cohort(tmp_path, (403, 362), (1,)))
    people, parts = read_people(tmp_path), dealt.parts[0, 0]
    assert dealt.parts.shape[1] == 1 and (dealt.parts[1, 0] == parts).all()
    splits = [parts == TEST, parts == VALIDATION, parts >= TRAIN, parts == SMALL]
    counts = [np.bincount(dealt.y[rows]).tolist() for rows in splits]
    assert counts == [[100, 100], [61, 52], [242, 210], [50, 50]]
    for label in (0, 1):
        test, rest = (people[(dealt.y == label) & rows] for rows in (splits[0], ~splits[0]))
        assert stats.ttest_ind(test["age"].astype(float), rest["age"].astype(float)).pvalue > 0.8
        assert abs((test["sex"] == "F").mean() - (rest["sex"] == "F").mean()) < 0.03
        expected = pd.concat([test, rest])["site"].value_counts() * 100 / (dealt.y == label).sum()
        assert (test["site"].value_counts() - expected).abs().max() <= 1.01


def test_a_small_cohort_is_cross_validated_and_a_participant_s_rows_stay_together(tmp_path):
    cohort(tmp_path, (24, 16, 12), participant=[f"p{i // 2}" for i in range(52)])
    x = np.load(tmp_path / "x.npy")
    x[5] = x[0]  # the same sample under another name
    np.save(tmp_path / "x.npy", x)
    parts = deal(tmp_path).parts
    assert parts.shape == (2, 5, 52) and ((parts == TEST).sum(1) == 1).all()
    assert (parts[..., ::2] == parts[..., 1::2]).all() and (parts[..., 0] == parts[..., 5]).all()
    assert (parts[0] != parts[1]).any() and (deal(tmp_path, [1]).parts[0] == parts[1]).all()


def test_imported_splits_are_kept_and_a_validation_set_is_added(tmp_path):
    split = np.where(np.arange(35) % 5 == 0, "test", "train")
    split[1] = ""
    parts = deal(cohort(tmp_path, split=split)).parts[0, 0]
    assert ((parts == TEST) == (split == "test")).all() and parts[1] == dealing.UNUSED
    assert (parts == VALIDATION).sum() == 5


@pytest.mark.parametrize("same", ["participant", "scan"])
def test_a_participant_or_scan_in_two_imported_splits_is_refused(tmp_path, same):
    names = ["p0" if i == 1 and same == "participant" else f"p{i}" for i in range(35)]
    cohort(tmp_path, participant=names, split=np.where(np.arange(35) % 5 == 0, "test", "train"))
    if same == "scan":
        np.save(tmp_path / "x.npy", np.load(tmp_path / "x.npy")[[0, 0, *range(2, 35)]])
    with pytest.raises(LeakError, match="p0"):
        deal(tmp_path)


@pytest.mark.parametrize(
    ("sizes", "message"), [((20, 2), "class 'B' has 2 distinct"), ((20,), "two classes")]
)
def test_too_few_participants_are_named(tmp_path, sizes, message):
    with pytest.raises(ValueError, match=message):
        deal(cohort(tmp_path, sizes))


def test_tables_are_filled_and_scaled_from_training_rows_alone(tmp_path):
    deal(cohort(tmp_path, shape=(3,)), standardise=True)
    x, test = np.load(tmp_path / "x.npy"), load_folds(tmp_path)[0].rows(TEST)
    x[test] += 1000
    x[::7, 0], x[:, 2] = np.nan, 4
    np.save(tmp_path / "x.npy", x)
    train = np.asarray(load_folds(tmp_path)[0].samples(TRAIN).x)
    np.testing.assert_allclose(train.mean(0), 0, atol=1e-5)
    np.testing.assert_allclose(train.std(0)[1:], [1], atol=1e-5)


def test_the_search_sees_only_training_participants(tmp_path):
    deal(cohort(tmp_path))
    fold = load_folds(tmp_path)[0]
    inner = inner_folds(fold, 3, 0)
    assert sorted(np.concatenate([f.rows(VALIDATION) for f in inner])) == list(fold.rows(TRAIN))
    assert all(set(f.rows(TRAIN)) < set(fold.rows(TRAIN)) for f in inner)


def test_the_search_has_no_more_folds_than_the_least_cohort_allows(tmp_path):
    deal(cohort(tmp_path, (5, 5)))
    inner = inner_folds(load_folds(tmp_path)[0], 5, 0)
    assert [sorted(fold.y[fold.rows(VALIDATION)]) for fold in inner] == [[0, 1]] * 3


def test_the_baseline_cnn_is_conv5_fc3():
    count = sum(p.numel() for p in CNN((84, 104, 89), 2, NetworkSettings()).parameters())
    assert count == 1_916_697 - sum(NetworkSettings().cnn.widths)  # without the idle biases
    settings, x = NetworkSettings(cnn={"dropout": 0}), torch.rand(3, 21, 26, 23).double()
    ours, plain = (build(x.shape[1:], 2, settings).double() for build in (CNN, plain_cnn))
    for layer in plain:
        if isinstance(layer, torch.nn.Conv3d):
            layer.bias = None
    for mine, theirs in zip(ours.parameters(), plain.parameters(), strict=True):
        mine.data.add_(0.5 * torch.randn_like(mine))  # some scales turn negative
        theirs.data.copy_(mine)
    for network in (ours, plain):
        network(x).square().sum().backward()
    torch.testing.assert_close(*([p.grad for p in net.parameters()] for net in (ours, plain)))
    torch.testing.assert_close(list(ours.buffers()), list(plain.buffers()))
    torch.testing.assert_close(ours.eval()(x), plain.eval()(x))


def test_mixes_lie_between_two_samples_of_their_class():
    train = Samples(np.array([[0], [1], [10], [12]], np.float32), np.array([0, 0, 1, 1]))
    made = mixes(train, 500, 0)
    x = np.asarray(made.x)[:, 0]
    assert x[made.y == 0].max() <= 1 and x[made.y == 1].min() >= 10
    assert x[made.y == 1].mean() == pytest.approx(11, abs=0.1) and len(set(x)) > 400


def test_smote_blends_only_near_samples():
    x = np.r_[np.arange(6), 100 + np.arange(6)].astype(np.float32)[:, None]
    made = np.asarray(mixes(Samples(x, np.zeros(12, int)), 300, 0, 5).x)
    assert not ((made > 5) & (made < 100)).any() and len(np.unique(made)) > 250


def test_a_classifier_resumes_to_the_same_weights(tmp_path):
    class Fatal(Checkpoint):
        def save(self, task, state):
            super().save(task, state)
            if state["done"] == 25:
                raise KeyboardInterrupt

    deal(cohort(tmp_path))
    fold = load_folds(tmp_path)[0]

    def fit(checkpoint):
        data = training_set(Arm(method=WARPS, count=30), fold.samples(TRAIN), {}, Changes(), 0)
        return fit_network(CNN, data, TINY, 0, CPU, fold.samples(VALIDATION), checkpoint).network

    with pytest.raises(KeyboardInterrupt):
        fit(Fatal(tmp_path / "c", 0))
    resumed, whole = fit(Fatal(tmp_path / "c", 0)), fit(None)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


RECIPE = STUDY.at("smoke", {"generator": {"scores": 8}}).generator_of(RHVAE)


def generate(folder, count):
    """Stored as for large scans: only the models and their latents."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generators, "HELD_VALUES", 0)
        made = synthesise(Rows({}), RHVAE, load_folds(folder), RECIPE, count, CPU, resume=folder)
    for index, synthetic in enumerate(made):
        synthetic.save(folder / str(index))
    return folder


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    deal(folder := cohort(tmp_path_factory.mktemp("cohort")), folds=2)
    return generate(folder, 12)


def test_a_retry_with_other_room_on_the_device_does_not_trip_on_the_checkpoint(
    tmp_path, monkeypatch
):
    deal(cohort(tmp_path), folds=2)
    monkeypatch.setattr(Checkpoint, "due", lambda self: True)
    recipe = RECIPE.model_copy(
        update={"training": SHORT_TRAINING.model_copy(update={"epochs": 1, "stack": None})}
    )
    rows = Rows({})
    for most in (0, 10**6):
        monkeypatch.setattr(generators, "HELD_VALUES", most)
        synthesise(rows, VAE, load_folds(tmp_path), recipe, 4, CPU, resume=tmp_path)
    first, again = rows.table().query("measure == 'loss'")["value"]
    assert again == pytest.approx(first, rel=1e-4)


def score(folder, resume, arms, repeat=0, classifier="CNN", **own):
    rows, outcomes = Rows({}), []
    trial = Trial(name=classifier, classifier=classifier, network=TINY, arms=arms, keep=True)
    for fold in load_folds(folder, repeat, external=folder):
        scorer = Scorer(fold, stored({RHVAE: folder}, fold.index), Changes(), CPU, own, resume)
        outcomes += scorer.score(rows, [trial])
    return Results(Population.tested(dealing.Deal.load(folder)), outcomes, rows.table(), "AB")


def test_synthetic_samples_are_stored_as_latents_and_resemble_their_class(generated):
    made = stored({RHVAE: generated}, 1)[RHVAE].samples
    assert made.x.shape == (24, 6, 5) and not list((generated / "1").rglob("x.npy"))
    means = [np.asarray(made.x[made.y == label]).mean() for label in (0, 1)]
    assert means == pytest.approx([0.15, 0.5], abs=0.08)


def test_arms_are_scored_once_and_the_best_network_is_kept(generated, tmp_path, monkeypatch):
    arms = [Arm(method=BASELINE), Arm(method=SHUFFLED), Arm(method=RHVAE, count=12, real=False)]
    results = score(generated, tmp_path, arms)
    real, shuffled, alone = results.table[BALANCED]
    assert real == pytest.approx(100) and alone > 90 and shuffled < 85
    monkeypatch.setattr(scoring, "fit_network", None)  # nothing is trained again
    pd.testing.assert_frame_equal(score(generated, tmp_path, arms).table, results.table)
    kept = load_classifier(tmp_path / "0.safetensors").scores(np.load(generated / "x.npy"))
    np.testing.assert_allclose(kept, results.outcomes[0].scores["external"], atol=1e-5)


def test_a_generator_of_another_fold_is_refused(generated, tmp_path):
    with pytest.raises(LeakError, match="outside the training split"):
        score(generated, tmp_path, [Arm(method=BASELINE)], repeat=1)


@pytest.mark.parametrize(
    ("body", "failures"),
    [
        ("LogisticRegression(C=100)", []),
        ("1 / 0", ["ZeroDivisionError: division by zero (own.py, line 3)"]),
    ],
)
def test_a_user_s_classifier_gives_scores_or_a_reason(generated, tmp_path, body, failures):
    (file := tmp_path / "own.py").write_text(
        f"from sklearn.linear_model import LogisticRegression\ndef classifier(seed):\n  return {body}\n"
    )
    results = score(generated, tmp_path, [Arm(method=BASELINE)], classifier="mine", mine=file)
    assert results.failures == failures
    assert failures or results.level(arm_of("mine", BASELINE)).mean == pytest.approx(100)


def test_the_covariate_model_sees_age_and_not_the_scans(tmp_path):
    for age, (least, most) in ((np.r_[60:80, 85:100], (95, 101)), (np.full(35, 70), (0, 80))):
        deal(cohort(tmp_path, age=age))
        results = score(tmp_path, None, [Arm(method=BASELINE)], classifier=COVARIATES)
        assert least < results.level(arm_of(COVARIATES, BASELINE)).mean < most


def test_sex_is_no_covariate_where_it_is_the_class(tmp_path):
    dealt = deal(cohort(tmp_path, sex=["F"] * 20 + ["M"] * 15, site=""))
    assert dealt.covariates.shape == (35, 1)


def test_a_network_reads_no_more_at_once_from_a_cohort_ten_times_the_size(tmp_path, monkeypatch):
    reads, of = [], views.View.of

    def spy(x):
        view = of(x)
        return replace(view, source=lambda rows: reads.append(len(rows)) or view.source(rows))

    monkeypatch.setitem(arms.CHUNK_VALUES, "cpu", 16 * 30)
    for size in (1, 10):
        (folder := tmp_path / str(size)).mkdir()
        deal(cohort(folder, (60 * size, 50 * size)), folds=2, protocol="cross-validation")
        generate(folder, 20 * size)
        with monkeypatch.context() as patch:
            patch.setattr(views.View, "of", spy)
            score(folder, None, [Arm(method=RHVAE, count=20 * size)])
    assert max(reads) <= 4 * TINY.batch_size
