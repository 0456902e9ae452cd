"""The augmentation benchmark's parts, on small made-up data with known answers."""

import gzip
import math
import zipfile
from typing import get_args

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn

from workflow_lib.augmentation import generators, morphs, warps
from workflow_lib.augmentation.arms import training_set
from workflow_lib.augmentation.classifiers import offsets
from workflow_lib.augmentation.dealing import TEST, TRAIN, VALIDATION
from workflow_lib.augmentation.draws import draw
from workflow_lib.augmentation.fitting import fit_network
from workflow_lib.augmentation.folds import folds_of
from workflow_lib.augmentation.generators import Synthetic, synthesise
from workflow_lib.augmentation.provenance import LeakError, digests
from workflow_lib.augmentation.scoring import Scorer
from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    EXACT,
    LECTURE_RHVAE,
    MORPHS,
    RHVAE,
    VAE,
    WARPS,
    Arm,
    BasicSettings,
    Changes,
    ClassifierName,
    CNNSettings,
    DrawSettings,
    MorphSettings,
    NetworkSettings,
    TransformSettings,
    Trial,
    WarpSettings,
)
from workflow_lib.data.readers import read_source
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows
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
    return folds_of(*draw(splits, DrawSettings(**{"per_class": 10} | settings), seed), 0)[0]


def held(fold, part=TRAIN):
    samples = fold.samples(part)
    return Samples(np.asarray(samples.x), samples.y)


def blobs(centres, shape):
    """A Gaussian bump at each centre, in pixels."""
    offsets = np.indices(shape)[None].T - np.array(centres).T
    return torch.tensor(np.exp(-(offsets**2).sum(-2) / 8).T, dtype=torch.float32)


def centre(x):
    return np.array([ndimage.center_of_mass(sample.numpy()) for sample in x])


def scored(fold, synthetic, arms, classifier="k-NN", network=SMALL, rows=None):
    rows, trial = (
        rows or Rows({}),
        Trial(name="trial", classifier=classifier, network=network, arms=arms),
    )
    Scorer(fold, synthetic, Changes(), CPU).score(rows, [trial])
    return rows.table()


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
    assert np.bincount(held(first).y).tolist() == [8, 8, 8]
    assert (len(first.rows(VALIDATION)), len(first.rows(TEST))) == (6, 30)
    assert digests(first.stored) == digests(again.stored) != digests(other.stored)
    assert sorted(np.bincount(held(small_draw(per_class=20, least_share=0.5)).y)) == [8, 12, 16]


def test_a_development_draw_never_scores_on_the_test_file():
    tested = digests(held(small_draw(development=40), TEST).x)
    assert len(tested) == 40 and tested <= digests(levels(30, (8, 8), 1).x)


def test_a_draw_skips_repeated_samples_and_says_when_too_few_remain():
    pool = levels(8, (4,), 0)
    splits = Splits(pool.take(np.arange(48) % 24), pool.take(np.arange(9)))  # 5 a class are new
    x, deal = draw(splits, DrawSettings(per_class=5), 0)
    assert digests(x[deal.parts[0, 0] != TEST]) == digests(pool.x[9:])
    with pytest.raises(ValueError, match="class 2 has 5 distinct training samples"):
        draw(splits, DrawSettings(per_class=6), 0)


@pytest.mark.parametrize("part", [VALIDATION, TEST])
def test_a_generator_that_saw_held_out_samples_is_refused(tmp_path, part):
    fold = small_draw()
    seen = digests(fold.stored) | digests(held(fold, part).x[:1])
    Synthetic(held(fold), seen).save(tmp_path / "made")
    with pytest.raises(LeakError, match="saw 1 samples outside the training split"):
        scored(fold, {MORPHS: Synthetic.load(tmp_path / "made")}, [])
    with pytest.raises(LeakError, match="no record"):
        scored(fold, {VAE: Synthetic(held(fold), set())}, [])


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
    train, made = held(small_draw()), levels(20, (8, 8), 3)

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

        fit_network(build, training_set(arm, held(small_draw()), {}, Changes(), 0), SMALL, 0, CPU)
        return seen

    few, many = history(Arm(method=BASELINE)), history(Arm(method=WARPS, count=500))
    assert [size for size, _ in few] == [size for size, _ in many] == [8] * SMALL.steps
    assert few[0] == many[0] and few[-1] != many[-1]


def test_colour_is_warped_as_three_grey_images_with_one_warp():
    x, settings = torch.rand(2, 7, 6, 3), WarpSettings()
    planes = [warps.warp(x[..., c], settings, torch.manual_seed(1)) for c in range(3)]
    torch.testing.assert_close(
        warps.warp(x, settings, torch.manual_seed(1)), torch.stack(planes, -1)
    )


def test_aligned_images_get_slight_warps_and_varied_ones_whole_warps():
    varied, settings = torch.rand(50, 8, 8), WarpSettings()
    assert warps.adapted(settings, varied) == settings
    assert warps.adapted(settings, varied[0] + 0.1 * varied).shift < 0.03 * settings.shift


@pytest.mark.parametrize("shape", SHAPES)
def test_each_mri_transform_changes_a_scan_and_none_leaves_it(shape):
    x, none = torch.rand(2, *shape), {"bias": 0, "gamma": 1, "noise": 0, "degrees": 0, "stretch": 0}

    def change(**sizes):
        return (warps.scan_transforms(shape, TransformSettings(**sizes), 0)(x) - x).abs().max()

    assert change(**none) < 1e-4
    assert all(1e-3 < change(**{k: none[k] for k in none if k != name}) < 1 for name in none)


def test_real_samples_fill_half_of_each_batch_and_set_the_normalisation():
    train, made = held(small_draw()), levels(200, (8, 8), 3)
    made = Samples(made.x + 5, made.y // 3)
    data = training_set(Arm(method=VAE, count=200), train, {VAE: made}, Changes(), 0)
    rows = data.order(30, 8, 0.5, np.random.default_rng(0)).reshape(30, 8)
    assert ((rows < len(train)).sum(1) == 4).all() and len(set(rows.ravel())) == len(train) + 120
    assert data.masses(0.5)[: len(train)].sum() == pytest.approx(0.5)

    def build(shape, classes, settings):
        return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(64), nn.Linear(64, classes))

    fair, pooled = (
        fit_network(build, data, SMALL.model_copy(update={"real_share": share}), 0, CPU).network[1]
        for share in (0.5, None)
    )
    np.testing.assert_allclose(fair.running_mean, train.x.mean(0).ravel(), atol=1e-6)
    assert pooled.running_mean.min() > 4


def test_real_samples_put_a_shifted_threshold_back():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [3000, 1000])
    odds = 2 * rng.normal(2 * y - 1) + 3  # the true log-odds of equally common classes, plus 3
    shift = offsets(np.column_stack([0 * odds, odds]), y)
    assert shift[1] - shift[0] == pytest.approx(-3, abs=0.15)


@pytest.mark.parametrize("shape", [*SHAPES, (9, 8, 3)])
@pytest.mark.parametrize("name", get_args(ClassifierName))
def test_every_classifier_learns_separable_classes(name, shape):
    settings = SMALL.model_copy(update={"steps": 200 if name == "MLP" else 30, "hidden": 64})
    settings = settings.model_copy(update={"cnn": CNNSettings(widths=(4, 8), dense=(), dropout=0)})
    rows = scored(small_draw(shape), {}, [Arm(method=BASELINE)], name, settings)
    assert rows.set_index("measure").loc["test accuracy", "value"] == 100


@pytest.mark.parametrize("method", [VAE, LECTURE_RHVAE, EXACT, RHVAE, MORPHS])
def test_each_class_has_its_own_generator_and_a_seed_fixes_its_samples(method):
    fold, training = small_draw(), {"training": {"epochs": 30, "learning_rate": 0.02}}
    recipe = STUDY.at("smoke", training | {"covering": training}).generator_of(method)
    made, again = (synthesise(Rows({}), method, [fold], recipe, 12, CPU)[0] for _ in range(2))
    np.testing.assert_array_equal(made.samples.x, again.samples.x)
    assert made.seen == digests(fold.stored)
    means = [np.median(made.samples.x[made.samples.y == label]) for label in range(3)]
    assert means == pytest.approx([0.2, 0.5, 0.8], abs=0.12)


def test_failures_become_rows_and_other_arms_still_run(monkeypatch):
    def diverge(*arguments, **options):
        raise FloatingPointError("training diverged")

    monkeypatch.setattr(generators, "train_stack", diverge)
    fold, settings, rows = small_draw((5,)), STUDY.at("smoke"), Rows({})  # a table: nothing to warp
    for method in (VAE, MORPHS):
        assert synthesise(rows, method, [fold], settings.generator_of(method), 4, CPU) == []
    arms = [Arm(method=method, count=4) for method in (VAE, MORPHS, WARPS, BASELINE)]
    table = scored(fold, {}, arms, rows=rows)
    reasons = table[table["measure"] == "not run"].groupby("method")["reason"].first()
    assert reasons[VAE] == "training diverged"
    assert reasons[[MORPHS, WARPS]].str.contains("needs images or volumes").all()
    assert table.loc[table["measure"] == "test accuracy", "value"].tolist() == [100]
