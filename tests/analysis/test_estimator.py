"""`LatentGeometry` as a user meets it."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from torch import nn

from latentbench import DataError, LatentGeometry, geometry, models
from workflow_lib.analysis import clustering, layout

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
QUICK = {"embedding": {"steps": 60, "hidden": (16,), "learning_rate": 0.02}}
Y = np.repeat(range(3), [40, 30, 20])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    values = 1000 + 100 * np.eye(4)[Y] + rng.normal(0, 5, (90, 4)) + rng.normal(0, 5, (90, 1))
    table = pd.DataFrame(values, [f"r{row}" for row in range(90)], list("abcd"))
    return table.assign(site=rng.choice(list("xyz"), 90))


@pytest.fixture(scope="module")
def space(frame):
    return LatentGeometry(**QUICK).fit(frame)


def test_importing_the_front_door_loads_nothing_heavy():
    code = "import sys, latentbench; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_scikit_learns_checks_pass(monkeypatch):
    monkeypatch.setattr(clustering, "TREES", 1)
    monkeypatch.setattr(layout, "STEPS", 1)
    check_estimator(LatentGeometry(embedding={"steps": 1, "hidden": (2,)}, latent_dim=2))


def test_clusters_markers_and_tables(space, frame):
    assert (space.labels_ == Y).all() and (space.predict(frame) == Y).all()
    assert space.markers_.groupby("cluster")["feature"].first().tolist() == ["a", "b", "c"]
    assert np.diag(space.by_class(Y)).tolist() == [40, 30, 20]
    scores = space.compare(Y)["ARI, given their number"]
    assert scores.to_dict() == dict.fromkeys(["LatentGeometry", "k-means", "Ward", "spectral"], 1)
    assert space.tracks("a", "site").iloc[0]["nuisance"] == "a"
    drawn = space.plot("b", Figure().subplots()).collections[0]
    assert sorted(drawn.get_array()) == sorted(frame["b"])


def test_columns_are_matched_by_name(space, frame):
    np.testing.assert_allclose(space.transform(frame.iloc[:, ::-1]), space.codes_, atol=1e-6)
    with pytest.raises(DataError, match=r"lacks columns.*'b'"):
        space.transform(frame.drop(columns="b"))
    assert space.feature_names_in_.tolist() == list(frame)


def test_paths_are_geodesics_in_the_users_units(space, frame):
    path = space.path("r0", 50, steps=201)
    length = space.metric().segment_lengths(torch.tensor(path.codes)).sum().item()
    assert path.length == pytest.approx(length, rel=0.01)
    assert space.distances(["r0", "r50"])[0, 1] == pytest.approx(length, rel=0.02)
    assert np.abs(path.samples[[0, -1], :3] - frame.iloc[[0, 50], :3].to_numpy()).max() < 30
    flat = geometry.ConformalMetric(lambda z: 4 + 0 * z[:, 0])
    straight = np.linalg.norm(space.codes_[0] - space.codes_[50])
    assert space.distances([0, 50], flat)[0, 1] == pytest.approx(2 * straight)
    with pytest.raises(KeyError, match="'nobody'"):
        space.path("r0", "nobody")


def test_it_survives_saving_and_pickling_without_the_data(space, frame, tmp_path):
    space.metric()
    space.save(tmp_path)
    space.save(tmp_path)
    for again in (LatentGeometry.load(tmp_path), pickle.loads(pickle.dumps(space))):
        np.testing.assert_allclose(again.transform(frame[::-1])[::-1], space.codes_, atol=1e-6)
        assert (again.predict(frame) == Y).all() and again.markers_.equals(space.markers_)
        with pytest.raises(ValueError, match="keeps no data"):
            again.plot("a")
    z = torch.tensor(space.codes_[:5])
    saved = models.LatentSpace.load(tmp_path).metrics["conformal"]
    torch.testing.assert_close(saved.matrix(z), space.metric().matrix(z))
    (tmp_path / "geometry.json").unlink()
    with pytest.raises(FileExistsError):
        space.save(tmp_path)


def test_it_works_in_a_pipeline(space, frame):
    pipeline = make_pipeline(clone(space), LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(frame[::2], Y[::2]).score(frame[1::2], Y[1::2]) == 1
    assert pipeline[-1].feature_names_in_[0] == "z1"


@pytest.mark.parametrize("name", ["table", "counts", "images"])
def test_the_exports_of_version_0_3_give_the_same_numbers(name, tmp_path):
    folder = Path(__file__).parent / "exports_0_3" / name
    (old := LatentGeometry.load(folder)).save(tmp_path)
    expected = np.load(folder / "expected.npz")
    for space in (old, LatentGeometry.load(tmp_path)):
        np.testing.assert_allclose(
            z := space.transform(expected["x"]), expected["codes"], atol=1e-5
        )
        np.testing.assert_allclose(space.inverse_transform(z), expected["decoded"], 1e-4, 1e-5)
        assert space.predict(expected["x"]).shape == (6,)
    assert old.path(z[0], z[1]).length == pytest.approx(expected["length"].item(), rel=1e-3)
    with pytest.raises(DataError, match="without its columns' names"):
        old.transform(pd.DataFrame(expected["x"].reshape(6, -1)))


def test_cells_are_clustered_by_type_and_not_by_depth():
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(-1, 1, 200) + rng.normal(0, 1, (3, 200)))[Y]
    counts = sparse.csr_matrix(rng.poisson(means * rng.choice([2, 10], (90, 1))))
    names, genes = (pd.Index([f"{s}{i}" for i in range(n)]) for s, n in (("c", 90), ("g", 200)))
    parts = {"obs": pd.DataFrame(index=names), "obs_names": names, "var_names": genes}
    cells = SimpleNamespace(X=counts, obsm={}, layers={}, raw=None, **parts)
    space = LatentGeometry(**QUICK).fit(cells)
    assert (space.labels_ == Y).all() and "log(1 + count)" in " ".join(space.notes_)
    other = copy.deepcopy(cells)
    other.X, other.var_names = 2 * counts[:, ::-1], genes[::-1]
    for annotated in map(space.annotate, (cells, other)):
        assert annotated.obs["latent_cluster"].tolist() == list(map(str, Y))
        np.testing.assert_allclose(annotated.obsm["X_latent_map"], space.map_, atol=1e-3)
    other.layers["counts"], other.X = other.X, other.X.log1p()
    with pytest.raises(DataError, match="set `layer`"):
        space.predict(other)
    assert (space.set_params(layer="counts").predict(other) == Y).all()


def test_a_users_model_is_used_as_it_is_and_never_changed(tmp_path):
    x = np.random.default_rng(0).normal(size=(90, 5)) + 20 * np.eye(5)[Y]
    encoder = nn.Sequential(nn.Linear(5, 3), nn.BatchNorm1d(3), nn.Dropout())
    decoder, before = nn.Linear(3, 5), copy.deepcopy(encoder)
    space = LatentGeometry.from_model(lambda x: (encoder(x), None), decoder).fit(x)
    assert encoder.training and encoder[1].num_batches_tracked == 0
    codes = before.eval()(torch.tensor(x).float()).detach()
    np.testing.assert_allclose(space.codes_, codes, atol=1e-5)
    assert adjusted_rand_score(Y, space.labels_) == 1
    assert space.path(0, 1, metric="pull-back").samples.shape == (11, 5)
    space.save(tmp_path)
    assert (LatentGeometry.load(tmp_path, encoder).predict(x) == space.labels_).all()
    with pytest.raises(ValueError, match="is random"):
        LatentGeometry.from_model(lambda x: x + torch.randn_like(x)).fit(x)

    alone = LatentGeometry.from_codes(codes).fit(x)
    assert (alone.labels_ == space.labels_).all() and alone.path(0, 50).samples is None
    with pytest.raises(ValueError, match="need the model's encoder"):
        alone.transform(x)


def test_images_reach_a_users_encoder_unchanged():
    x = np.random.default_rng(0).integers(256, size=(30, 3, 4, 5), dtype=np.uint8)
    space = LatentGeometry.from_model(lambda x: x.mean((2, 3))).fit(x)
    for codes in (space.codes_, space.transform(x)):
        np.testing.assert_allclose(codes, x.mean((2, 3)), rtol=1e-5)
