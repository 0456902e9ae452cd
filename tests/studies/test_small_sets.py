"""The lecture's small data sets, and the measures of its studies."""

import gzip

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from workflow_lib.data.small_sets import discs_and_rings, real_set
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.clusters import matched_f1
from workflow_lib.geometry import CentroidMetric
from workflow_lib.studies.rhvae.generated import image_measures, interpolations


@pytest.fixture
def source():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 30, 4, 4)).astype(np.float32) / 255
    return Splits(*(Samples(x, np.arange(30) % 3) for x in pixels))


def test_discs_are_full_and_rings_have_a_hole():
    shapes = discs_and_rings(200, np.random.default_rng(0))
    assert set(np.unique(shapes.x)) == {0, 1} and shapes.y.sum() == 100
    assert (shapes.x[:, 14, 14] == 1 - shapes.y).all()
    assert (shapes.x == shapes.x[:, ::-1].transpose(0, 2, 1)).all()
    radii = np.sqrt(shapes.x[shapes.y == 0].sum((1, 2)) / np.pi)
    assert 3.7 < radii.min() < 5 and 12 < radii.max() < 13.3


def test_a_drawn_set_is_balanced_and_changes_with_the_seed(source):
    first, second = (real_set(source, [0, 2], 8, seed) for seed in (0, 1))
    assert first.train.y.tolist() == [0] * 4 + [2] * 4 and len(first.test) == 20
    assert not np.array_equal(first.train.x, second.train.x)


def test_published_rows_index_the_test_split(source, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("t10k_index,label\n7,1\n3,0\n")
    assert np.array_equal(real_set(source, [0, 1], 120, 0, rows).train.x, source.test.x[[7, 3]])
    with pytest.raises(ValueError, match="classes"):
        real_set(source, [0, 2], 120, 0, rows)


def test_published_images_are_turned_upright_and_never_held_out(source, tmp_path):
    images = source.train.x[[1, 4]]
    stored = (255 * images).round().astype(np.uint8).transpose(0, 2, 1)
    header = b"\0\0\x08\x03" + np.array(stored.shape, ">u4").tobytes()
    (path := tmp_path / "images.gz").write_bytes(gzip.compress(header + stored.tobytes()))
    splits = real_set(source, [1], 120, 0, path)
    assert np.array_equal(splits.train.x, images) and len(splits.test) == 8


def test_f1_matches_clusters_to_classes():
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 3, 100)
    guesses = np.where(rng.random(100) < 0.7, classes, rng.integers(0, 3, 100))
    expected = f1_score(classes, guesses, average="macro")
    assert matched_f1(classes + 5, (guesses + 1) % 3) == pytest.approx(expected)
    assert matched_f1(np.array([0, 0, 1, 1]), np.zeros(4)) == pytest.approx(1 / 3)


def test_image_measures_tell_copies_from_coverage():
    train, held_out = torch.tensor([[0.0, 0.5]]), torch.tensor([[0.0, 1.5], [0.0, 3.5]])
    assert image_measures(train, train, held_out) == pytest.approx(
        {"to held-out": 1, "from held-out": 2, "to training": 0, "grey pixels": 0.5}
    )


def test_geodesic_interpolations_follow_a_curved_band_of_codes():
    angles = torch.linspace(0, torch.pi, 30, dtype=torch.float64)
    codes = 4 * torch.stack([angles.cos(), angles.sin()], 1)
    metric = CentroidMetric(codes, torch.eye(2).repeat(30, 1, 1), 0.8, 1e-3)
    paths, converged = interpolations(metric, codes, 10, torch.Generator().manual_seed(0))
    torch.testing.assert_close(paths["straight"][:, [0, -1]], paths["geodesic"][:, [0, -1]])
    assert converged.all() and paths["straight"].norm(dim=2).min() < 3
    assert paths["geodesic"].norm(dim=2).min() > 3.5
