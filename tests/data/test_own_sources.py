"""Data in memory, single-cell files, colour, fixed test sets, and new rows for an earlier fit."""

import gzip
import pickle
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io, sparse

from workflow_lib.data import DataError, load
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.memory import features_like

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
FAULTS = Path(__file__).parent / "faults"
RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(1, (12, 7)).astype(np.float32)
FRAME = pd.DataFrame(RNG.normal(size=(24, 2)).round(3), columns=["a", "b"]).assign(
    site=list("xyz") * 8, dx=["ill", "well"] * 12
)


def test_a_frame_gives_what_its_file_gives(tmp_path):
    frame = FRAME.assign(
        n=pd.array([1, None, 3] * 8, "Int64"),
        sex=pd.Categorical(["f", "f", "m", None] * 6),
        seen=pd.date_range("2020-01-01", periods=24),
        flag=[True, False, False] * 8,
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    stored = load(tmp_path / "a.csv", "dx")
    for data in (load(frame, "dx"), load(frame.drop(columns="dx"), frame["dx"])):
        np.testing.assert_equal(data.x, stored.x)
        assert (data.columns, data.labels, data.notes) == (
            stored.columns,
            stored.labels,
            stored.notes,
        )
    assert pickle.loads(pickle.dumps(data)).shared_notes == data.shared_notes


def test_vectors_give_labels_groups_and_a_split():
    y, who = [1.0, 2, np.nan] * 4, np.repeat(list("abcd"), 3)
    data = load(COUNTS, y, group=who, split=np.repeat(["train", "test"], [9, 3]))
    assert data.rows.tolist() == [0, 1, 3, 4, 6, 7, 9, 10] and data.classes == ["1", "2"]
    assert data.groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3] and (data.split[-2:] == "test").all()
    with pytest.raises(DataError, match="one for each of the 12 samples"):
        load(COUNTS, y[1:])
    subjects = pd.Index(np.arange(24) // 2, name="patient")
    assert load(FRAME.set_axis(subjects), "dx").groups.tolist() == subjects.tolist()


def test_a_large_sparse_matrix_is_never_dense(tmp_path):
    x = sparse.random_array((2000, 30_000), density=2e-3, format="csr", rng=0, dtype=np.float32)
    tracemalloc.start()
    load(x, np.arange(2000) % 3).save(tmp_path)
    found, peak = Data.load(tmp_path), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.x != x).nnz == 0 and found.take(np.arange(5)).x.shape == (5, 30_000)
    assert peak < 60e6  # dense, it takes 240 MB


def test_layers_and_odd_columns_of_anndata():
    with h5py.File(FAULTS / "layers.h5ad") as file:
        parts = tuple(file[f"layers/counts/{part}"][()] for part in ("data", "indices", "indptr"))
        x, codes = file["X"][()], file["obsm/X_scVI"][()]
    assert (load(FAULTS / "layers.h5ad").x == x).all()
    assert (load(FAULTS / "layers.h5ad", layer="counts").x != sparse.csr_array(parts)).nnz == 0
    assert (load(FAULTS / "layers.h5ad", "type", layer="X_scVI").x == codes).all()
    with pytest.raises(DataError, match="set `layer` to one of 'X', 'counts', 'X_scVI'"):
        load(FAULTS / "layers.h5ad", layer="raw")
    assert load(FAULTS / "slash.h5ad", "type").x.shape == (40, 30)


def test_an_object_like_anndata_with_its_subjects():
    visits = pd.read_csv(FAULTS / "visits.csv")
    x = visits.filter(like="f")
    raw = SimpleNamespace(X=sparse.csc_matrix(x.iloc[:, :3]), var_names=["u", "v", "w"])
    cells = SimpleNamespace(
        X=x.to_numpy(), obs=visits[["PATNO", "dx"]], obs_names=visits.index, var_names=x.columns,
        layers={}, raw=raw,
    )  # fmt: skip
    for data in (load(cells, "dx"), load(cells, "dx", layer="raw")):
        assert (data.groups == visits["PATNO"] - 3001).all()
    assert data.features == ["u", "v", "w"] and sparse.issparse(data.x)


def test_10x_folders_and_files(tmp_path):
    cells, genes = [f"c{i}-1" for i in range(12)], list("ABCDEFG")
    kinds, matrix = ["Gene Expression"] * 6 + ["Antibody Capture"], sparse.csr_array(COUNTS)
    (folder := tmp_path / "counts").mkdir()
    with gzip.open(folder / "matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, matrix.T.astype(int))
    (folder / "barcodes.tsv").write_text("\n".join(cells))
    (folder / "features.tsv").write_text("\n".join(map("E\t{}\t{}".format, genes, kinds)))
    with h5py.File(tmp_path / "counts.h5", "w") as file:
        parts = {part: getattr(matrix, part) for part in ("data", "indices", "indptr")}
        parts |= {"barcodes": cells, "features/name": genes, "features/feature_type": kinds}
        file.create_group("matrix").update(parts | {"shape": (7, 12)})
    types = pd.DataFrame({"barcode": cells, "type": list("TB") * 6})[:0:-1]
    types.to_csv(tmp_path / "types.csv", index=False)
    for path in (folder, tmp_path / "counts.h5"):
        data = load(path, "type", annotations=tmp_path / "types.csv")
        assert (data.x.toarray() == COUNTS[1:, :6]).all() and data.features == genes[:6]
        assert data.names == cells[1:] and data.labels[:2] == ["B", "T"]


def test_colour_is_kept(tmp_path):
    pixels = RNG.integers(256, size=(4, 8, 10, 3), dtype=np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    for source in (tmp_path, pixels, pixels.transpose(0, 3, 1, 2)):
        np.testing.assert_allclose((data := load(source)).x * 255, pixels, atol=1e-3)
        assert (data.kind, data.channels) == ("images", 3)
        assert load(source, size=5).x.shape == (4, 4, 5, 3)
        grey = np.asarray(Image.fromarray(pixels[0]).convert("L"))
        np.testing.assert_allclose(load(source, colour=False).x[0] * 255, grey, atol=0.6)


@pytest.mark.parametrize("form", ["PNG", "WEBP", "MPO", "TIFF"])
def test_a_turned_image_is_not_stretched(tmp_path, form):
    ramp, exif = np.tile(np.linspace(40, 200, 8).astype(np.uint8), (16, 1)), Image.Exif()
    exif[274] = 6
    lying = Image.fromarray(ramp).rotate(90, expand=True)
    more = {"save_all": True, "append_images": [lying]} if form == "MPO" else {}
    lying.save(tmp_path / "a.jpg", form, exif=exif, **more)
    np.testing.assert_allclose(load(tmp_path).x[0], ramp / 255, atol=0.03)


def test_a_split_column_and_a_test_file_agree(tmp_path):
    FRAME.assign(part=["Train"] * 16 + ["test"] * 8).to_csv(tmp_path / "all.csv", index=False)
    FRAME.assign(is_test=[0] * 16 + [1] * 8).to_csv(tmp_path / "flag.csv", index=False)
    FRAME.iloc[[*range(16), 20]].to_csv(tmp_path / "train.csv", index=False)  # with a test row
    FRAME.iloc[16:, ::-1].to_csv(tmp_path / "test.csv", index=False, sep=";", decimal=",")
    whole = load(FRAME, "dx")
    for data in (
        load(tmp_path / "all.csv", "dx", split="part"),
        load(tmp_path / "flag.csv", "dx", split="is_test"),
        load(tmp_path / "train.csv", "dx", test=tmp_path / "test.csv"),
    ):
        assert (data.x == whole.x).all() and data.labels == whole.labels
        assert data.split.tolist() == ["train"] * 16 + ["test"] * 8
    FRAME.drop(columns="b").to_csv(tmp_path / "test.csv", index=False)
    with pytest.raises(DataError, match=r"test\.csv has no column 'b'"):
        load(tmp_path / "train.csv", "dx", test=tmp_path / "test.csv")


def test_a_split_that_parts_a_subject_is_refused():
    visits = pd.read_csv(FAULTS / "visits.csv")
    with pytest.raises(DataError, match="subjects that also lie in a later split"):
        load(visits, "dx", split=np.resize(["train"] * 4 + ["test"], 200))
    with pytest.raises(DataError, match="row 2, column 'split': 'other' names no split"):
        load(visits, "dx", split=np.resize(["train", "other"], 200))


def test_a_test_folder(tmp_path):
    for index, name in enumerate(["train/a", "train/b", "train/a", "test/b", "test/a", "test/b"]):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        pixels = RNG.integers(256, size=(8, 8) if index < 3 else (16, 16), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / name / f"{index}.png")
    data = load(tmp_path / "train", test=tmp_path / "test")
    assert data.labels == list("aababb") and data.x.shape == (6, 8, 8)
    assert data.split.tolist() == ["train"] * 3 + ["test"] * 3


def test_new_rows_are_matched_by_name():
    data = load(FRAME, "dx")
    new = FRAME.iloc[[0, 3], ::-1].assign(more=1)  # of one site only
    np.testing.assert_equal(features_like(new, data.columns), data.x[[0, 3]])
    np.testing.assert_equal(features_like(data.x, data.columns), data.x)
    assert np.isnan(features_like(new.assign(site="unseen"), data.columns)[:, 2:]).all()
    with pytest.raises(DataError, match="lacks columns that the fit had: 'b'"):
        features_like(new.drop(columns="b"), data.columns)
    with pytest.raises(DataError, match="has 4 columns, but the fit had 5"):
        features_like(data.x[:, 1:], data.columns)
    copied = np.c_[data.y, data.x]
    np.testing.assert_equal(features_like(copied, load(copied, data.y).columns), data.x)
    molecules = load(pd.DataFrame({"smiles": ["CCO", "CCN", "CO"]}))
    found = features_like(pd.DataFrame({"smiles": ["CO"]}), molecules.columns)
    np.testing.assert_equal(found[0], molecules.x[2])
