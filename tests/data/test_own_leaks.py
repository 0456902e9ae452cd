"""Subjects, copies of the label, split columns and wild cells are found from the values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsClassifier

from workflow_lib.data import DataError, load
from workflow_lib.data.own.scaling import Scaling, tame_range

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
FAULTS = Path(__file__).parent / "faults"  # all simulated
VISITS = pd.read_csv(FAULTS / "visits.csv")
CLEAN = pd.read_csv(FAULTS / "clean.csv")


def accuracy(data, classifier):
    right = 0
    for train, test in GroupKFold(5, shuffle=True, random_state=0).split(data.x, None, data.groups):
        scaling = Scaling.fit(data.x[train])
        classifier.fit(scaling.transform(data.x[train]), data.y[train])
        right += (classifier.predict(scaling.transform(data.x[test])) == data.y[test]).sum()
    return right / len(data)


def same(groups, subjects):
    return adjusted_rand_score(groups, subjects) == 1


def simulated(subjects, rows, noise, seed=0, features=10):
    """Shuffled rows with labels at random by subject, and each row's subject."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(subjects), rows))
    x = rng.normal(size=(subjects, features))[who] + noise * rng.normal(size=(len(who), features))
    return pd.DataFrame(x).add_prefix("f").assign(dx=rng.permutation(subjects)[who] % 2), who


def test_random_labels_by_subject_score_at_chance():
    data = load(FAULTS / "visits.csv", "dx")
    assert same(data.groups, VISITS["PATNO"]) and "PATNO" not in data.features
    assert "'PATNO'" in data.findings[0]
    assert accuracy(data, KNeighborsClassifier(1)) < 0.65
    assert accuracy(load(FAULTS / "visits.csv", "dx", group=False), KNeighborsClassifier(1)) > 0.9


@pytest.mark.parametrize(
    "options",
    [{}, {"features": ["f0", "f1", "f2"]}, {"ignore": "PATNO"}, {"keep": "PATNO"}],
    ids=str,
)
@pytest.mark.parametrize("label", ["dx", None])
def test_subjects_are_found_whatever_role_their_column_has(options, label):
    data = load(FAULTS / "visits.csv", label, **options)
    assert same(data.groups, VISITS["PATNO"])
    assert ("PATNO" in data.features) == ("keep" in options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("subjects", "rows"), [(40, 5), (100, 2), (15, 4)])
@pytest.mark.parametrize("labels", ["by subject", "sorted", "changing"])
def test_subjects_are_found_under_any_name_and_spelling(subjects, rows, labels, seed):
    frame, who = simulated(subjects, rows, 0.6, seed)
    rng = np.random.default_rng(seed)
    if labels != "by subject":
        frame["dx"] = who >= subjects // 2 if labels == "sorted" else rng.integers(2, size=len(who))
    codes = [who + 1, rng.permutation(9000)[who] + 1000, [f"k{i}" for i in who]][seed]
    data = load(frame.assign(age=rng.integers(50, 80, subjects)[who], q=codes), "dx")
    assert same(data.groups, who) and data.features == [*frame.columns[:10], "age"]


def test_a_few_animals_are_a_few_groups():
    mice = pd.read_csv(FAULTS / "mice.csv")
    for frame in (mice, mice.rename(columns={"mouse_id": "cage"})):
        assert same((data := load(frame, "dx")).groups, mice["mouse_id"]) and data.x.shape[1] == 8
    with pytest.raises(DataError, match=r"more like their neighbours.*Set `group`"):
        load(mice.drop(columns="mouse_id"), "dx")


def test_the_subject_wins_over_the_visit():
    frame, who = simulated(20, 12, 0.5)
    number = pd.Series(who).groupby(who).cumcount()
    for visits in (number, who * 100 + number // 2):  # across subjects, and within them
        for name in ("subject_id", "q"):
            both = pd.concat([pd.DataFrame({"visit_id": visits, name: who + 500}), frame], axis=1)
            assert same(load(both, "dx").groups, who)


def test_group_values_are_names_and_not_numbers(tmp_path):
    rows = [f"{who},{row}.5" for row, who in enumerate(["1.1", "1.10", "1.1", "02", "2.0"])]
    (tmp_path / "a.csv").write_text("\n".join(["who,a", *rows]))
    assert same(load(tmp_path / "a.csv", group="who").groups, [0, 1, 0, 2, 2])


def test_large_sets_with_one_label_each_are_unclear():
    frame, who = simulated(8, 60, 3.0)
    frame["batch"] = [f"b{i}" for i in who]
    with pytest.raises(DataError, match=r"'batch'.*Set `group`"):
        load(frame, "dx")
    assert same(load(frame, "dx", group="batch").groups, who)
    assert len(set(load(frame, "dx", group=False).groups)) == len(frame)


@pytest.mark.parametrize(("subjects", "rows", "features"), [(40, 5, 20), (60, 2, 300), (8, 15, 50)])
def test_near_equal_rows_without_a_column(subjects, rows, features):
    frame, who = simulated(subjects, rows, 0.2, features=features)
    assert same(load(frame.to_numpy()[:, :-1], frame["dx"].to_numpy()).groups, who)


def test_a_long_code_that_seldom_repeats_is_a_subject():
    rng = np.random.default_rng(0)
    codes = rng.choice(10**6, 110, replace=False)[np.r_[:110, :10]] + 10**5
    data = load(CLEAN.assign(q=codes), "dx")
    assert same(data.groups, codes) and "q" not in data.features


@pytest.mark.parametrize("seed", range(8))
def test_a_site_an_age_or_a_score_is_no_subject(seed):
    rng = np.random.default_rng(seed)
    n = (120, 500)[seed % 2]
    y, age, site = rng.integers(2, size=n), rng.integers(40, 90, n), rng.integers(6, size=n)
    x = rng.normal(size=(n, 8)) + np.c_[y, age / 15] @ rng.normal(size=(2, 8))
    frame = pd.DataFrame(x + rng.normal(size=(6, 8))[site]).add_prefix("f")
    frame = frame.assign(age=age, site=site + 1, score=y * 10 + rng.integers(10, size=n))
    frame["salary"] = rng.integers(100, 300, n) * 1000
    for data in (load(frame, y), load(frame), load(frame.iloc[age.argsort()], y[age.argsort()])):
        assert len(set(data.groups)) == n and data.features == list(frame)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_real_tables_raise_no_alarm(name):
    found = getattr(datasets, f"load_{name}")(as_frame=True)
    for data in (load(found.data, found.target), load(found.frame)):
        assert len(set(data.groups)) == len(found.data.drop_duplicates())
        assert data.features[: found.data.shape[1]] == list(found.data)


def test_a_split_column_and_copies_of_the_label_are_no_features():
    data = load(FAULTS / "leaks.csv", "dx")
    assert data.features == [f"x{i}" for i in range(5)] and data.split is None
    assert "all but gives the label: 'x0'" in data.findings[0]
    x, y = datasets.load_wine(return_X_y=True, as_frame=True)
    for extra in (
        pd.DataFrame({"q": np.random.default_rng(0).integers(1, 900, len(y)).cumsum()}),
        pd.get_dummies(y, prefix="is", dtype=int),
        pd.DataFrame({"q": y.map({0: "u", 1: "v", 2: "w"}).mask(y.index % 9 == 0)}),
        pd.DataFrame(
            {"q": np.resize(["Training", "VAL", "hold-out"], len(y)), "fold": y.index % 5}
        ),
    ):
        assert load(x.join(extra), y).features == list(x)
    assert load(np.c_[x, y], y).x.shape == x.shape


def test_a_column_that_all_but_gives_the_label_is_named():
    x, y = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    assert load(x, y).findings == []
    slipped = y.mask(y.index % 100 == 0, 1 - y)
    for values in (slipped, slipped.map({0: "a", 1: "b"}), x["mean area"].where(y == 1)):
        assert "all but gives the label: 'q'." in load(x.assign(q=values), y).findings[0]


def test_one_wild_cell_costs_under_two_points_and_is_named():
    clean, wild = (load(FAULTS / f"{name}.csv", "dx") for name in ("clean", "outlier"))
    assert abs(accuracy(clean, LogisticRegression()) - accuracy(wild, LogisticRegression())) < 0.02
    assert "line 9, column 'f0'" in wild.findings[-1] and "99999" not in str(wild.shared_notes)
    assert "99999" in wild.notes[-1]


@pytest.mark.parametrize("seed", range(5))
def test_wild_cells_hardly_move_the_scaling_and_a_rare_class_is_not_wild(seed):
    rng = np.random.default_rng(seed)
    spoilt = (x := rng.normal(size=(200, 4)) * 10.0 ** rng.integers(-3, 4, 4)).copy()
    spoilt[[0, 1, 2], [0, 0, 1]] = 1e9, 1e6, -1e30
    moved = Scaling.fit(spoilt).transform(x) - Scaling.fit(x).transform(x)
    assert np.abs(moved).mean() < 0.05
    x[:8, 0] = x[:, 0].max() * 50 * rng.uniform(1, 1.2, 8)
    assert np.isinf(tame_range(x)).all()


def test_a_repeated_code_such_as_999_is_missing():
    frame = CLEAN.assign(f1=CLEAN["f1"].mask(CLEAN.index % 10 == 0, -999))
    assert np.isnan(load(frame, "dx").x[:, 1]).sum() == 12
    assert not np.isnan(load(frame, "dx", keep="f1").x).any()


def test_a_scaling_that_version_0_3_saved_gives_the_same_numbers():
    folder = Path(__file__).parent / "scaling-0.3.0"
    scaling, expected = Scaling.load(folder), np.load(folder / "expected.npz")
    np.testing.assert_array_equal(scaling.transform(expected["x"]), expected["scaled"])
    np.testing.assert_array_equal(
        scaling.inverse_transform(expected["scaled"]), expected["restored"]
    )


def test_shared_notes_hold_nothing_from_a_cell():
    frame = CLEAN.assign(doctor=np.resize(["Okafor", "Lindqvist", "Tanaka", "", "Okafor"], 120))
    frame.loc[[0, 1, 2], "dx"] = "Moreau", "Secret", "SECRET"
    frame.loc[9, "f2"] = 4321.5
    data = load(frame.assign(only="Okafor"), "dx")
    for secret in ("Okafor", "Tanaka", "Moreau", "SECRET", "4321"):
        assert secret.lower() not in str(data.shared_notes).lower()
    assert all(secret in str(data.notes) for secret in ("Moreau", "SECRET", "4321.5"))
    assert "24 values are missing, in 'doctor'" in str(data.shared_notes)


def test_small_counts_are_not_near_equal():
    x = np.unique(np.random.default_rng(0).poisson(5, (600, 4)), axis=0)
    assert len(set(load(x).groups)) == len(x)


def test_subjects_are_found_in_the_start_of_a_name():
    frame, who = simulated(20, 4, 2.0)
    data = load(frame.assign(tube=[f"p{subject}_v{row}" for row, subject in enumerate(who)]), "dx")
    assert same(data.groups, who)


def test_a_frame_loses_its_summary_rows():
    numbers = CLEAN.drop(columns="dx")
    assert (load(pd.concat([numbers, numbers.describe()])).x == numbers.to_numpy()).all()
