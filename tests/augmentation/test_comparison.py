"""`compare_augmentation`, as a user calls it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier

from latentbench import DataError, compare_augmentation
from workflow_lib.augmentation.provenance import LeakError

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
QUICK = {"plain": ["logistic regression"], "splits": {"folds": 2}, "repeats": 1}
QUICK |= {"tables": {"classifier": None, "training": {"epochs": 2}}, "arms": {"own": 30}}
RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
X = RNG.normal(size=(60, 3)) + 4 * Y[:, None]


class Mean:
    """A collapsed generator, which notes what it was fitted to."""

    fits = []

    def fit(self, x):
        assert not hasattr(self, "mean")
        self.mean = x.mean(0)
        self.fits.append(len(x))

    def sample(self, count):
        return np.tile(self.mean, (count, 1))


class Doubler:
    def fit_resample(self, x, y):
        return np.r_[x, x[y == 1] + 0.01], np.r_[y, y[y == 1]]


def test_the_table_has_every_classifier_and_arm_and_a_seed_fixes_it():
    labels = np.array(["well", "ill"])[Y]
    first, again = (compare_augmentation(X, labels, **QUICK | {"plain": ["SVM"]}) for _ in "ab")
    pd.testing.assert_frame_equal(first.probabilities, again.probabilities)
    assert list(first.table["arm"][:3]) == ["real", "real + RHVAE", "real + SMOTE"]
    assert (first.table["AUC"][:3] > 99).all() and first.verdict == "cannot tell"
    real = first.probabilities.query("arm == 'real'").sort_values("row")
    assert ((real["probability of ill"] > 0.5) == Y).mean() > 0.95 and not first.collapsed


def test_users_generators_are_refitted_on_training_rows_and_a_collapsed_one_is_named():
    mine = Mean()
    generators = {"mean": mine, "mixture": GaussianMixture(), "double": Doubler()}
    found = compare_augmentation(
        X, Y, None, generators, classifiers=[KNeighborsClassifier()], **QUICK
    )
    assert Mean.fits == [12] * 4 and not hasattr(mine, "mean")
    assert set(found.table["classifier"]) == {"logistic regression", "KNeighborsClassifier"}
    assert {f"real + {name}" for name in generators} < set(found.table["arm"])
    assert found.collapsed == ["mean"] and "The generator mean collapsed" in found.advice


def test_the_chosen_pipelines_are_refitted_on_all_but_the_test_rows():
    sizes = []

    class Counting(KNeighborsClassifier):
        def fit(self, x, y):
            sizes.append(len(x))
            return super().fit(x, y)

    settings = QUICK | {"plain": [], "arms": {"smote": [50]}}
    found = compare_augmentation(X, Y, None, "SMOTE", classifiers=Counting, **settings)
    assert sizes == [24, 124, 30, 130] * 2 and (found.headline["AUC"] > 95).all()


def test_repeated_subjects_do_not_leak_though_no_groups_are_given():
    visits = pd.read_csv(Path(__file__).parents[1] / "data" / "faults" / "visits.csv")
    label = next(name for name in visits if visits[name].nunique() == 2)
    settings = QUICK | {"plain": ["k-NN"]}
    found = compare_augmentation(
        visits.drop(columns=label), visits[label], None, "SMOTE", **settings
    )
    assert len(set(found.population.groups)) == 40 and found.table["AUC"].max() < 75


def test_samples_made_elsewhere_need_a_fixed_test_set_that_they_do_not_repeat():
    made, test = (X[:40] + 0.1, Y[:40].astype(float)), (X[40:], Y[40:])
    with pytest.raises(LeakError, match="fixed test set"):
        compare_augmentation(X, Y, generators=made, **QUICK)
    with pytest.raises(LeakError, match="repeat the test samples"):
        compare_augmentation(X[:40], Y[:40], generators=(X, Y), test=test, **QUICK)
    found = compare_augmentation(X[:40], Y[:40], generators=made, test=test, **QUICK)
    assert found.table.set_index("arm")["AUC"]["real + your samples"] > 99
    assert sorted(set(found.probabilities["row"])) == list(range(40, 60))


def test_colour_that_grey_would_lose_is_found():
    x = 0.3 * RNG.random((40, 8, 8, 3))
    x[Y[:40] == 1, ..., 0] += 0.587 / 2  # equally bright in grey
    x[Y[:40] == 0, ..., 1] += 0.299 / 2
    images = {"network": {"steps": 20}, "training": {"epochs": 1}}
    found = compare_augmentation(x, Y[:40], False, **QUICK, images=images)
    assert (found.table.query("classifier == 'CNN'")["AUC"] > 99).sum() == 4 and not found.failures


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"generators": ["GAN"]}, ValueError, "choose from"),
        ({"generators": ["warps"]}, ValueError, "need images"),
        ({"generators": [3]}, TypeError, "fit_resample"),
        ({"classifiers": {"MLP": KNeighborsClassifier()}}, ValueError, "built-in"),
        ({"groups": np.arange(60) % 4}, DataError, "at least 5"),
        ({"groups": np.arange(60), "test": (X, Y)}, DataError, r"\(x, y, groups\)"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        compare_augmentation(X, Y, **options)
