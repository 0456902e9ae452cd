"""Array files and folders of images: their content, corrupt files, and files that hold code."""

import gzip
import pickle
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from workflow_lib.data import DataError, load
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.resampling import resample
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.pipeline.fingerprint import Fingerprints

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
RNG = np.random.default_rng(0)
X = RNG.poisson(2, (6, 5)).astype(np.float32)
PIXELS = RNG.integers(256, size=(6, 8, 10), dtype=np.uint8)
Y = np.array([1, 0, 1, 0, 1, 0])


def idx(array, code=8):
    return (
        bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    )


def write_anndata(path, form=None):
    """The layout that anndata 0.8 and later write."""
    with h5py.File(path, "w") as file:
        if form is None:
            file["X"] = X
        else:
            matrix = getattr(sparse, form)(X)
            for part in ("data", "indices", "indptr"):
                file[f"X/{part}"] = getattr(matrix, part)
            file["X"].attrs.update({"encoding-type": form, "shape": X.shape})
        file["obs/cell"], file["var/_index"] = list("uvwxyz"), list("ABCDE")
        file["obs"].attrs["_index"], file["var"].attrs["_index"] = "cell", "_index"
        file["obs/type/categories"], file["obs/type/codes"] = ["T", "B"], [0, 1, 0, 1, 0, -1]
        file["obs/donor/values"], file["obs/donor/mask"] = [1, 1, 2, 2, 3, 0], np.arange(6) == 5


def write_images(folder, names, images=PIXELS):
    for name, pixels in zip(names, images, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    np.savez(tmp_path / "all.npz", X=X, y=Y, who=list("aabbcc"), feature_names=list("ABCDE"))
    (tmp_path / "y.csv").write_text("kind\n" + "\n".join(map(str, Y)))
    for data in (
        load(tmp_path / "x.npy", annotations=tmp_path / "y.npy"),
        load(tmp_path / "x.npy", "kind", annotations=tmp_path / "y.csv"),
        load(tmp_path / "all.npz"),
        load(tmp_path / "all.npz", label="y", group="who"),
    ):
        assert (data.x == X).all() and (data.y == Y).all()
    assert data.groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert load(tmp_path / "all.npz", ignore="b").features == list("ACDE")
    np.save(tmp_path / "y.npy", Y[1:])
    with pytest.raises(DataError, match=r"y\.npy has 5 rows, but .*x\.npy has 6"):
        load(tmp_path / "x.npy", annotations=tmp_path / "y.npy")


def test_idx_files_find_their_labels(tmp_path):
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS)))
    (tmp_path / "a-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(Y.astype(np.uint8))))
    (tmp_path / "floats.idx").write_bytes(idx(X.astype(">f4"), 13))
    data = load(tmp_path / "a-images-idx3-ubyte.gz")
    np.testing.assert_allclose(data.x * 255, PIXELS, atol=1e-4)
    assert (data.y == Y).all() and (load(tmp_path / "floats.idx").x == X).all()


@pytest.mark.parametrize("form", [None, "csr_matrix", "csc_matrix"])
def test_anndata(tmp_path, form):
    write_anndata(tmp_path / "cells.h5ad", form)
    data = load(tmp_path / "cells.h5ad", label="type", group="donor")
    assert (
        sparse.issparse(data.x) == bool(form)
        and (data.x == X[:5]).all()
        and data.labels == list("TBTBT")
    )
    assert (data.names, data.features) == (list("uvwxy"), list("ABCDE"))
    assert data.groups.tolist() == [0, 0, 1, 1, 2]


def test_subfolders_are_classes_whatever_else_lies_there(tmp_path):
    names = ["cat/1.png", "cat/2.PNG", "cat/3.tif", "dog/1.bmp", "dog/2.png", "dog/3.png"]
    write_images(tmp_path, names)
    write_images(tmp_path, [".thumbnails/1.png", "__MACOSX/cat/1.png"])
    for litter in ("cat/._1.png", ".DS_Store", "dog/Thumbs.db", "README.txt"):
        (tmp_path / litter).write_text("not an image")
    for data in (load(tmp_path), load(tmp_path, label="folder")):
        np.testing.assert_allclose(data.x * 255, PIXELS, atol=1e-4)
        assert (data.names, data.classes, data.notes) == (names, ["cat", "dog"], [])


def test_modes_and_sizes_of_images(tmp_path):
    ramp = np.tile(np.linspace(40, 200, 16).astype(np.uint8), (12, 1))
    grey, turned = Image.fromarray(ramp), Image.Exif()
    for mode in ("L", "RGB", "RGBA", "P", "LA"):
        grey.convert(mode).save(tmp_path / f"{mode}.png")
    Image.fromarray(ramp.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * ramp, 255 - ramp])).save(tmp_path / "ink.png")
    grey.resize((48, 36)).save(tmp_path / "large.png")
    turned[274] = 6
    grey.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=turned, quality=98)
    data = load(tmp_path)
    np.testing.assert_allclose(data.x, np.broadcast_to(ramp / 255, (9, 12, 16)), atol=0.02)
    assert "1 of 9 files have another size" in data.notes[0]
    assert load(tmp_path, size=8).x.shape == (9, 6, 8)


def test_resampling_matches_pillow():
    image = RNG.random((30, 22), np.float32)
    for shape in ((11, 7), (45, 50)):
        expected = Image.fromarray(image).resize(shape[::-1], Image.Resampling.BILINEAR)
        np.testing.assert_allclose(resample(image, shape), expected, atol=1e-5)


def test_a_table_labels_and_groups_the_files(tmp_path):
    write_images(tmp_path, ["s1_a.png", "s1_b.png", "s10_a.png", "s2_a.png", "s3_a.png"])
    (tmp_path / "info.csv").write_text("Our study\nage;who;kind\n1;S10;y\n2;s1;x\n3;s2;y\n4;s9;x\n")
    data = load(tmp_path, "kind")
    assert dict(zip(data.names, data.labels, strict=True)) == {
        "s10_a.png": "y", "s1_a.png": "x", "s1_b.png": "x", "s2_a.png": "y"
    }  # fmt: skip
    assert data.groups[1] == data.groups[2] and len(set(data.groups)) == 3
    assert "no row in the table: 1. The files: 's3_a.png'" in data.notes[0]
    assert len(load(tmp_path, "kind", pattern="*_a.png")) == 3
    (tmp_path / "info.csv").write_text("who,kind\ns1,x\ns1,y\n")
    with pytest.raises(DataError, match=r"line 3, column 'who' and line 2 both name 's1_a\.png'"):
        load(tmp_path, "kind")


def test_volumes_are_turned_alike_and_grouped_by_subject(tmp_path):
    volume = RNG.random((4, 6, 8), np.float32) * 900
    upright = nibabel.Nifti1Image(volume, np.diag([2.0, 2, 2, 1]))
    other = upright.as_reoriented([[2, -1], [0, 1], [1, -1]])
    brighter = nibabel.Nifti1Image(volume[..., None] + 1, upright.affine)
    for name, image in {
        "sub-1_a.nii": upright,
        "sub-1_b.nii.gz": other,
        "sub-2.NII": brighter,
    }.items():
        nibabel.save(image, tmp_path / name)
    (tmp_path / "participants.tsv").write_text("participant_id\tgroup\nsub-1\till\nsub-2\twell\n")
    data = load(tmp_path, "group")
    np.testing.assert_allclose(data.x, [volume, volume, volume + 1])
    assert data.labels == ["ill", "ill", "well"] and data.groups.tolist() == [0, 0, 1]
    halved = load(tmp_path, size=4)
    assert halved.x.shape == (3, 2, 3, 4) and halved.affine[0] == [4, 0, 0, 1]


@pytest.mark.parametrize(
    "name",
    ["a.npy", "a.npz", "a.h5ad", "a.xlsx", "a.parquet", "a.csv.gz", "a.idx", "a.png", "a.nii.gz"],
)
@pytest.mark.parametrize("damage", ["cut", "empty", "a web page"])
def test_a_corrupt_file_is_named(tmp_path, name, damage):
    path, frame = tmp_path / name, pd.DataFrame(X, columns=list("abcde"))
    {
        "a.npy": lambda: np.save(path, X),
        "a.npz": lambda: np.savez(path, x=X),
        "a.h5ad": lambda: write_anndata(path),
        "a.xlsx": lambda: frame.to_excel(path),
        "a.parquet": lambda: frame.to_parquet(path),
        "a.csv.gz": lambda: frame.to_csv(path),
        "a.idx": lambda: path.write_bytes(idx(PIXELS)),
        "a.png": lambda: write_images(tmp_path, [name]),
        "a.nii.gz": lambda: nibabel.save(nibabel.Nifti1Image(PIXELS, np.eye(4)), path),
    }[name]()
    source, whole = tmp_path if name in ("a.png", "a.nii.gz") else path, path.read_bytes()
    assert len(load(source))
    path.write_bytes({"cut": whole[: -len(whole) // 3], "empty": b""}.get(damage, b"<html>"))
    with pytest.raises(DataError, match=name):
        load(source)


def test_loading_runs_no_code(tmp_path):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    objects = np.array([[Marks()]])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", x=X, y=objects)
    for name in ("b.npy", "b.npz", "b.pkl", "b.pt", "b.parquet", "b.h5ad"):
        (tmp_path / name).write_bytes(pickle.dumps(Marks()))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(DataError, match=path.name):
            load(path)
    assert not (tmp_path / "ran").exists()
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png", "EPS")  # PostScript is a program
    with pytest.raises(DataError, match=r"a\.png cannot be read as an image \(cannot identify"):
        load(tmp_path)


def test_a_large_array_is_refused_from_its_header(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (50_000, 50_000)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DataError, match="50,000 × 50,000 values, and the limit is 200,000,000"):
        load(tmp_path / "a.npy")


def test_data_survive_a_job_folder(tmp_path):
    (tmp_path / "a.csv").write_text("a,sex,kind\n1,f,x\n2,m,=y\n,f,x\n")
    for label in ("kind", None):
        (data := load(tmp_path / "a.csv", label)).save(tmp_path)
        found = Data.load(tmp_path)
        np.testing.assert_equal(vars(found) | {"notes": 0}, vars(data) | {"notes": 0})
        assert (found.notes, found.shared_notes) == (data.notes, data.shared_notes)


def test_scaling_knows_only_the_training_rows(tmp_path):
    train = np.array([[1, 5, 10], [3, 5, np.nan], [8, 5, 20.0]])
    Scaling.fit(train).save(tmp_path)
    scaling = Scaling.load(tmp_path)
    scaled = scaling.transform(train)
    np.testing.assert_allclose([scaled.mean(0), scaled.std(0)], [[0, 0], [1, 1]], atol=1e-6)
    restored = scaling.inverse_transform(scaling.transform(np.array([[np.nan, 6, 40]])))
    np.testing.assert_allclose(restored, [[3, 5, 40]], rtol=1e-6)


def test_scaling_of_counts_and_of_volumes():
    counts = RNG.poisson(np.exp(RNG.normal(0, 2, (30, 300)))).astype(float)
    for x, logs in ((counts, True), (counts + 0.5, False), (RNG.normal(size=(5, 4, 4, 4)), False)):
        scaling = Scaling.fit(x)
        assert scaling.counts == logs
        restored = scaling.inverse_transform(scaling.transform(x))
        assert np.isclose(restored, x, 1e-4, 1e-4).mean() > 0.98


def test_the_fingerprint_follows_load(tmp_path):
    (tmp_path / "job.py").write_text("from workflow_lib.data import load\ndef main(): load('a')")
    (library := tmp_path / "library" / "data" / "own").mkdir(parents=True)
    source = Path(__file__).parents[2] / "workflow_lib" / "data" / "__init__.py"
    (library.parent / "__init__.py").write_text(source.read_text())
    hashes = set()
    for value in (1, 2):
        (library / "memory.py").write_text(f"def as_data(x): return {value}")
        hashes.add(Fingerprints({"job": tmp_path / "job.py"}, tmp_path / "library").of("job"))
    assert len(hashes) == 2
