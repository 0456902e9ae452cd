"""Readers, downloads and whitening."""

import gzip
import hashlib
import json
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from workflow_lib.data.idx import read_idx
from workflow_lib.data.readers import read_source
from workflow_lib.data.sources import SOURCES
from workflow_lib.data.splits import draw_per_class
from workflow_lib.data.zinc import read_zinc
from workflow_lib.data.zinc_source import ZINC
from workflow_lib.linear.pca import Whitening
from workflow_lib.pipeline.config import Config, ConfigError
from workflow_lib.pipeline.launch import launch
from workflow_lib.studies.shared.study import Setup

DOWNLOAD = str(Path(__file__).parents[2] / "scripts" / "download.py")
RNG = np.random.default_rng(0)
ARRAYS = {
    "train_images": RNG.integers(256, size=(6, 4, 5)),
    "train_labels": np.arange(6) % 3,
    "test_images": RNG.integers(256, size=(3, 4, 5)),
    "test_labels": np.arange(3),
}


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return gzip.compress(header + array.astype(np.uint8).tobytes())


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a local server with MNIST's four file names."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    for part, remote in SOURCES["mnist"].files.items():
        (folder / remote.name).write_bytes(idx(ARRAYS[part]))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def download(server, name, md5, output):
    launch(
        DOWNLOAD,
        json.dumps({"file": {"name": name, "url": f"{server}/{name}", "md5": md5}}),
        str(output),
    )


def test_downloads_are_read_like_local_files(server, tmp_path):
    local = {
        part: tmp_path / "served" / remote.name for part, remote in SOURCES["mnist"].files.items()
    }
    for part, path in local.items():
        download(server, path.name, hashlib.md5(path.read_bytes()).hexdigest(), tmp_path / part)
    for files in (local, {part: tmp_path / part for part in local}):
        splits = read_source("mnist", files)
        np.testing.assert_allclose(splits.train.x * 255, ARRAYS["train_images"], atol=1e-4)
        assert splits.test.y.tolist() == [0, 1, 2]


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    remote = SOURCES["mnist"].files["test_labels"]
    with pytest.raises(ValueError, match="MD5 hash"):
        download(server, remote.name, remote.md5, tmp_path / "store" / "job")
    assert not list((tmp_path / "store").iterdir())


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>",
        idx(ARRAYS["train_images"])[:-20],
        gzip.compress(b"\0\0\x08\x01\0\0\0\x09abc"),
    ],
    ids=["empty", "a web page", "cut", "too short"],
)
def test_a_corrupt_file_is_named(tmp_path, content):
    (tmp_path / "digits.gz").write_bytes(content)
    with pytest.raises(ValueError, match=r"digits\.gz cannot be read as an IDX"):
        read_idx(tmp_path / "digits.gz")


def test_embedded_digits_are_balanced_and_disjoint():
    splits = read_source("mnist-5k", {})
    assert np.bincount(splits.train.y).tolist() == [400] * 10
    assert np.bincount(splits.test.y).tolist() == [100] * 10
    assert not {x.tobytes() for x in splits.train.x} & {x.tobytes() for x in splits.test.x}


def test_draws_are_distinct_and_of_their_class():
    labels = np.array([3, 1, 1, 3, 3, 1, 1])
    rows = draw_per_class(labels, 3, np.random.default_rng(0))
    assert labels[rows].tolist() == [[1] * 3, [3] * 3] and len(set(rows.flat)) == 6
    with pytest.raises(ValueError, match="class 3 has 3"):
        draw_per_class(labels, 4, np.random.default_rng(0))


def test_whitening_matches_the_singular_value_decomposition(tmp_path):
    x = (RNG.normal(size=(200, 6)) @ RNG.normal(size=(6, 6)) + 3).reshape(200, 2, 3)
    Whitening.fit(x, 4).save(tmp_path)
    whitening = Whitening.load(tmp_path)
    scores = whitening.transform(x)
    np.testing.assert_allclose(np.cov(scores.T), np.eye(4), atol=1e-5)
    u, s, vt = np.linalg.svd((x - x.mean(0)).reshape(200, -1), full_matrices=False)
    best = (u[:, :4] * s[:4] @ vt[:4]).reshape(x.shape) + x.mean(0)
    np.testing.assert_allclose(whitening.inverse_transform(scores), best, atol=1e-5)
    assert whitening.explained.sum() == pytest.approx((s[:4] ** 2).sum() / (s**2).sum())
    with pytest.raises(ValueError, match="span 2"):
        Whitening.fit(x[:3], 4)


def test_whitening_wide_data_builds_no_covariance():
    x = RNG.normal(size=(8, 100_000))  # whose covariance would take 80 GB
    np.testing.assert_allclose(np.cov(Whitening.fit(x, 3).transform(x).T), np.eye(3), atol=1e-5)


def test_the_publishers_archives_are_accepted_under_data_dir(tmp_path):
    setup = Setup(Config(data_dir=tmp_path))
    with pytest.raises(ConfigError, match=r"emnist/gzip\.zip is missing; fetch it from https"):
        setup.files("emnist-letters")
    for name in ("emnist/gzip.zip", "zinc/dataset_v1.csv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("SMILES,SPLIT\nCC,train\nCO,test\n")
    assert setup.files("emnist-letters") == {"archive": tmp_path / "emnist/gzip.zip"}
    assert read_zinc(setup.files("zinc", ZINC)) == ["CO"]


def test_planning_imports_no_arrow():
    code = "import sys, workflow_lib.planning, workflow_lib.mri.tables; assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
