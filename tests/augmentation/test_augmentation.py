"""The augmentation benchmark's parts, on small made-up data with known answers."""

import gzip
import math
import zipfile

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from workflow_lib.augmentation import generators, morphs, warps
from workflow_lib.augmentation.arms import training_set
from workflow_lib.augmentation.classifiers import CLASSIFIERS
from workflow_lib.augmentation.draws import Draw, draw
from workflow_lib.augmentation.fitting import fit_network
from workflow_lib.augmentation.generators import Record, Synthetic, synthesise
from workflow_lib.augmentation.memorisation import memorisation
from workflow_lib.augmentation.provenance import LeakError, digests
from workflow_lib.augmentation.scoring import accuracies, score
from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    EXACT,
    LECTURE_RHVAE,
    MORPHS,
    VAE,
    WARPS,
    Arm,
    BasicSettings,
    Changes,
    CNNSettings,
    DrawSettings,
    MorphSettings,
    NetworkSettings,
    Trial,
    WarpSettings,
)
from workflow_lib.data.readers import read_source
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows, read_rows
from workflow_lib.studies.augmentation.augmentation_plan import STUDY

CPU = torch.device("cpu")
SMALL = NetworkSettings(steps=25, batch_size=8, depth=10, growth=4, hidden=16)
SHAPES = [(12, 10), (6, 8, 7)]


def levels(n, shape, seed):
    """Three classes, labelled 2, 5 and 8, of noise around a grey level of a tenth of the label."""
    y = np.tile([2, 5, 8], n)
    noise = np.random.default_rng(seed).uniform(-0.05, 0.05, (len(y), *shape))
    return Samples((noise.T + y / 10).T.astype(np.float32).copy(), y)


def small_draw(shape=(8, 8), seed=0, **settings):
    splits = Splits(levels(30, shape, 1), levels(10, shape, 2))
    return draw(splits, DrawSettings(**{"per_class": 10} | settings), seed)


def blobs(centres, shape):
    """A Gaussian bump at each centre, in pixels."""
    offsets = np.indices(shape)[None].T - np.array(centres).T
    return torch.tensor(np.exp(-(offsets**2).sum(-2) / 8).T, dtype=torch.float32)


def centre(x):
    return np.array([ndimage.center_of_mass(sample.numpy()) for sample in x])


def scored(tmp_path, drawn, synthetic, arms, classifier="k-NN"):
    rows = Rows({"dataset": "levels", "seed": 0})
    trial = Trial(name="trial", classifier=classifier, network=SMALL, arms=arms)
    score(rows, drawn, synthetic, [trial], Changes(), 0, CPU)
    rows.save(tmp_path)
    return read_rows([tmp_path])


def test_emnist_is_upright_disjoint_and_the_same_from_the_archive(tmp_path):
    upright = np.random.default_rng(0).integers(256, size=(6, 3, 4), dtype=np.uint8)
    stored = {
        "images-idx3": upright.transpose(0, 2, 1),
        "labels-idx1": np.arange(6, dtype=np.uint8),
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for kind, array in stored.items():
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (tmp_path / kind[:6]).write_bytes(gzip.compress(header + array.tobytes()))
            archive.write(tmp_path / kind[:6], f"gzip/emnist-letters-test-{kind}-ubyte.gz")
    for files in (
        {p: tmp_path / p for p in ("images", "labels")},
        {"archive": tmp_path / "all.zip"},
    ):
        splits = read_source("emnist-letters", files)
        assert (splits.train.y.tolist(), splits.test.y.tolist()) == ([0, 2, 4], [1, 3, 5])
        np.testing.assert_allclose(splits.test.x * 255, upright[1::2], atol=1e-4)


def test_each_seed_draws_its_own_training_set_of_the_stated_sizes():
    first, again, other = (small_draw(seed=seed) for seed in (0, 0, 1))
    assert np.bincount(first.train.y)[[2, 5, 8]].tolist() == [8, 8, 8]
    assert (len(first.validation), len(first.test)) == (6, 30)
    assert digests(first.train.x) == digests(again.train.x) != digests(other.train.x)
    unbalanced = small_draw(per_class=20, least_share=0.5)
    assert sorted(np.unique(unbalanced.train.y, return_counts=True)[1]) == [8, 12, 16]


def test_a_development_draw_never_scores_on_the_test_file():
    drawn = small_draw(development=40)
    assert len(drawn.test) == 40
    assert digests(drawn.test.x) <= digests(levels(30, (8, 8), 1).x)


def test_a_draw_skips_repeated_samples_and_says_when_too_few_remain():
    pool = levels(8, (4,), 0)
    splits = Splits(pool.take(np.arange(48) % 24), pool.take(np.arange(9)))  # 5 a class are new
    drawn = draw(splits, DrawSettings(per_class=5), 0)
    assert digests(drawn.train.x) | digests(drawn.validation.x) == digests(pool.x[9:])
    with pytest.raises(ValueError, match="class 2 has 5 distinct training samples"):
        draw(splits, DrawSettings(per_class=6), 0)


def test_a_sample_in_two_splits_is_refused_whatever_its_label():
    drawn = small_draw()
    with pytest.raises(LeakError, match="train and validation splits share 1"):
        Draw(drawn.train, drawn.test, Samples(drawn.train.x[:1].astype(float), np.array([8])))


@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_generator_that_saw_held_out_samples_is_refused(tmp_path, split):
    drawn = small_draw()
    held = getattr(drawn, split)
    tainted = Samples(np.r_[drawn.train.x, held.x[:1]], np.r_[drawn.train.y, held.y[:1]])
    synthesise(tainted, 4, MorphSettings(iterations=1), 0, CPU).save(tmp_path)
    with pytest.raises(LeakError, match="saw 1 samples outside the training split"):
        scored(tmp_path, drawn, {MORPHS: Synthetic.load(tmp_path)}, [])


def test_a_generator_without_a_record_is_refused(tmp_path):
    drawn = small_draw()
    with pytest.raises(LeakError, match="no record"):
        scored(tmp_path, drawn, {VAE: Synthetic(drawn.train, Record(seen=[]))}, [])


def test_planted_copies_are_flagged_and_new_samples_are_not():
    train, unseen, new = (levels(n, (50,), seed) for seed, n in enumerate((20, 50, 40)))
    assert memorisation(new, train, unseen) == pytest.approx(
        {"relative distance": 1, "copies": 0}, abs=0.03
    )
    new.x[:30] = train.x[:30] + np.random.default_rng(0).normal(0, 0.005, (30, 50))
    assert memorisation(new, train, unseen)["copies"] == 30 / 120
    assert memorisation(train, train, unseen) == pytest.approx(
        {"relative distance": 0, "copies": 1}, abs=1e-5
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_resampling_matches_scipy(shape):
    rng, axes, size = np.random.default_rng(0), len(shape), np.array(shape)
    x, field = rng.random(shape), rng.normal(0, 0.1, (*shape, axes))
    affine = np.eye(axes, axes + 1) + rng.normal(0, 0.2, (axes, axes + 1))
    points = ((2 * np.moveaxis(np.indices(shape), 0, -1) + 1) / size - 1)[..., ::-1]
    moved = (points @ affine[:, :-1].T + affine[:, -1] + field)[..., ::-1]
    pixels = np.moveaxis(((moved + 1) * size - 1) / 2, -1, 0)
    expected = ndimage.map_coordinates(x, pixels, order=1, mode="grid-constant")
    result = warps.resample(*(torch.tensor(value)[None] for value in (x, affine, field)))
    np.testing.assert_allclose(result[0], expected, atol=1e-10)


@pytest.mark.parametrize(
    ("shape", "mode"), list(zip(SHAPES, ("bicubic", "trilinear"), strict=True))
)
def test_smooth_fields_match_direct_interpolation(shape, mode):
    knots = torch.randn(2, len(shape), *[4] * len(shape))
    expected = nn.functional.interpolate(knots, shape, mode=mode, align_corners=True)
    torch.testing.assert_close(warps.smooth_field(knots, shape), expected.movedim(1, -1))


def test_a_warp_shifts_by_the_stated_amount():
    x = blobs([(15.5, 15.5)] * 500, (32, 32))
    moved = warps.warp(x, WarpSettings(linear=0, elastic=0, shift=0.1), torch.default_generator)
    assert centre(moved).std(0) == pytest.approx([1.6, 1.6], rel=0.1)  # 16 pixels a unit


def test_basic_rotations_keep_the_radius_and_reach_the_stated_angle():
    x = blobs([(15.5, 23.5)] * 300, (32, 32))
    turned = warps.basic(x, BasicSettings(noise=0, crop=1, degrees=20), torch.default_generator)
    down, across = (centre(turned) - 15.5).T
    np.testing.assert_allclose(np.hypot(down, across), 8, atol=0.05)
    assert 19 < np.degrees(np.abs(np.arctan2(down, across))).max() < 20.2


@pytest.mark.parametrize("shape", [(24, 24), (20, 20, 20)])
def test_a_morph_moves_a_bump_instead_of_fading_it(shape):
    rest = [9.5] * (len(shape) - 1)
    first, middle, second = blobs([(8, *rest), (10, *rest), (12, *rest)], shape)[:, None]
    knots = morphs.register(first, second, MorphSettings(knots=3))
    halfway = morphs.morph(first, second, knots, torch.tensor([0.5]))
    assert (halfway - middle).norm() < 0.4 * ((first + second) / 2 - middle).norm()
    for t, end in ((0.0, first), (1.0, second)):
        torch.testing.assert_close(morphs.morph(first, second, knots, torch.tensor([t])), end)


def test_each_arm_holds_what_it_says():
    train, made = small_draw().train, levels(20, (8, 8), 3)

    def read(**arm):
        data = training_set(Arm(**arm), train, {VAE: made}, Changes(), 0)
        return data, *(digests(data.read(np.arange(len(data)), CPU).numpy()) for _ in range(2))

    assert read(method=VAE, count=5)[1] == digests(train.x) | digests(made.x[:15])
    assert read(method=VAE, count=5, real=False)[1] == digests(made.x[:15])
    data, first, second = read(method=BASIC, count=5)
    assert len(data) == 5 * len(train) and first == second
    data, first, second = read(method=WARPS, count=20)
    assert len(data) == len(train) + 60 and first & second == digests(train.x)
    with pytest.raises(ValueError, match="made 20 samples a class, not 21"):
        read(method=VAE, count=21)


def test_every_arm_takes_the_same_steps_from_the_same_weights():
    def history(arm):
        seen = []

        def build(shape, classes, settings):
            network = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))
            network.register_forward_pre_hook(
                lambda net, x: seen.append((len(x[0]), net[1].weight.sum().item()))
            )
            return network

        fit_network(build, training_set(arm, small_draw().train, {}, Changes(), 0), SMALL, 0, CPU)
        return seen

    few, many = history(Arm(method=BASELINE)), history(Arm(method=WARPS, count=500))
    assert [size for size, _ in few] == [size for size, _ in many] == [8] * SMALL.steps
    assert few[0] == many[0] and few[-1] != many[-1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_separable_classes(name, shape):
    drawn = small_draw(shape)
    data = training_set(Arm(method=BASELINE), drawn.train, {}, Changes(), 0)
    settings = SMALL.model_copy(update={"steps": 300 if name == "MLP" else 40, "hidden": 64})
    settings = settings.model_copy(update={"cnn": CNNSettings(widths=(4, 8), dense=(), dropout=0)})
    predict = CLASSIFIERS[name](data, settings, 0, CPU)
    assert accuracies(predict, drawn.test, "test")["test accuracy"] == 100


def test_balanced_accuracy_weighs_classes_equally():
    samples = Samples(np.zeros((4, 1)), np.array([0, 0, 0, 1]))
    result = accuracies(lambda x: np.zeros(len(x)), samples, "test")
    assert result == {"test accuracy": 75, "test balanced accuracy": 50}


@pytest.mark.parametrize("method", [VAE, LECTURE_RHVAE, EXACT, MORPHS])
def test_each_class_has_its_own_generator_and_a_seed_fixes_its_samples(method):
    train = small_draw().train
    settings = STUDY.at("smoke", {"training": {"epochs": 30, "learning_rate": 0.02}})
    made, again = (synthesise(train, 12, settings.generator_of(method), 0, CPU) for _ in range(2))
    np.testing.assert_array_equal(made.samples.x, again.samples.x)
    assert not made.record.failure
    assert set(made.record.seen) == digests(train.x)
    means = [np.median(made.samples.x[made.samples.y == label]) for label in (2, 5, 8)]
    assert means == pytest.approx([0.2, 0.5, 0.8], abs=0.12)


def test_failures_become_rows_and_other_arms_still_run(tmp_path, monkeypatch):
    def diverge(*arguments):
        raise FloatingPointError("training diverged")

    monkeypatch.setattr(generators, "train_stack", diverge)
    drawn, settings = small_draw((5,)), STUDY.at("smoke")  # a table: nothing to warp
    made = {m: synthesise(drawn.train, 4, settings.generator_of(m), 0, CPU) for m in (VAE, MORPHS)}
    arms = [Arm(method=method, count=4) for method in (VAE, MORPHS, WARPS, BASELINE)]
    rows = scored(tmp_path, drawn, made, arms)
    reasons = rows[rows["measure"] == "not run"].set_index("method")["reason"]
    assert reasons[VAE] == "training diverged"
    assert reasons[[MORPHS, WARPS]].str.contains("needs images or volumes").all()
    assert rows.loc[rows["measure"] == "test accuracy", "value"].tolist() == [100]
