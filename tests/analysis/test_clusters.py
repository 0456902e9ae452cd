"""Clusters without labels, against simulated truth and scikit-learn's plain methods."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.cluster import AgglomerativeClustering, SpectralClustering
from sklearn.metrics import adjusted_rand_score

from workflow_lib.analysis.baselines import plain_clusters
from workflow_lib.analysis.clustering import GRAPH, MIXTURE, find_clusters
from workflow_lib.analysis.counts import VariableColumns, are_counts
from workflow_lib.analysis.describing import markers, tracked, tracking
from workflow_lib.analysis.gaps import measure_gap
from workflow_lib.analysis.graph import neighbour_graph, normalised_cut, refined
from workflow_lib.analysis.inputs import Inputs
from workflow_lib.analysis.rows import hold_out, independent
from workflow_lib.studies.own.panel import CLOUDS


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("name", CLOUDS)
def test_one_population_has_no_clusters(name, rng):
    x = CLOUDS[name](200, rng)
    assert not find_clusters(Inputs.fit(x, 50, None, rng).transform(x), None, 0).labels.any()


def test_clusters_of_very_different_sizes_are_counted(rng):
    y = np.repeat(range(3), [300, 80, 20])
    found = find_clusters(rng.normal(size=(400, 8)) + 6 * np.eye(8)[y], None, 0)
    assert (found.labels == y).all() and all(gap.p < 0.01 for gap in found.gaps)


def test_separate_parts_are_joined_by_distance(rng):
    x = rng.normal(size=(200, 2)) + np.tile([[0, 0], [90, 0], [0, 15], [90, 15]], (50, 1))
    assert adjusted_rand_score(x[:, 0] > 45, find_clusters(x, 2, 0).labels) == 1


def test_a_few_far_rows_are_a_cluster(rng):
    y = np.repeat(range(3), [100, 80, 6])
    x = rng.normal(size=(186, 6)) + 12 * np.eye(6)[y]
    assert all((find_clusters(x, count, 0).labels == y).all() for count in (None, 3))


def test_the_method_follows_the_shape(rng):
    x, y = datasets.make_moons(300, noise=0.06, random_state=0)
    found = find_clusters(x, None, 0)
    assert found.method == GRAPH and adjusted_rand_score(y, found.labels) == 1
    x = rng.normal(size=(300, 6)) + 4 * np.eye(6)[0] * y[:, None]
    found = find_clusters(x, 2, 0)
    best = adjusted_rand_score(y, x[:, 0] > 2)  # Bayes' rule
    assert found.method == MIXTURE and adjusted_rand_score(y, found.labels) > best - 0.03


def test_the_dip_keeps_its_level_on_a_flat_density(rng):
    def p_value():
        x = rng.random((200, 2))
        return measure_gap(x, neighbour_graph(x), x[:, 0] > 0.5).p

    assert sum(p_value() < 0.05 for _ in range(60)) <= 6


def test_moves_lower_the_normalised_cut(rng):
    x = rng.normal(size=(200, 3))
    graph, start = neighbour_graph(x), (x[:, 0] + rng.normal(size=200) > 0).astype(int)
    weights = graph.toarray()
    leaving = sum(
        weights[start == k][:, start != k].sum() / weights[start == k].sum() for k in (0, 1)
    )
    assert normalised_cut(graph, start) == pytest.approx(leaving)
    assert normalised_cut(graph, refined(graph, start, rng)) < leaving / 2


def test_the_plain_methods_are_scikit_learns():
    x = datasets.load_digits().data[:300]
    found = plain_clusters(x, 4, 0)
    spectral = SpectralClustering(4, affinity="nearest_neighbors", n_neighbors=12, random_state=0)
    for name, method in (("Ward", AgglomerativeClustering(4)), ("spectral", spectral)):
        assert adjusted_rand_score(found[name], method.fit_predict(x)) > 0.97


def test_copies_and_visits_make_no_clusters(rng):
    people = np.arange(200) // 5
    x = rng.normal(size=(40, 5))[people]
    assert independent(x, np.arange(200)).tolist() == list(range(0, 200, 5))
    x += rng.normal(0, 0.05, x.shape)
    assert independent(x, people).tolist() == list(range(0, 200, 5))
    assert len(independent(x, rng.permutation(people))) == 200


def test_held_out_rows_are_whole_groups():
    for seed in range(20):
        groups = (rng := np.random.default_rng(seed)).integers(25, size=100)
        mask = hold_out(groups, 0.2, rng)
        assert not set(groups[mask]) & set(groups[~mask]) and 15 <= mask.sum() <= 25


def test_counts_are_told_from_other_whole_numbers(rng):
    counts = CLOUDS["counts"](50, rng)
    assert are_counts(counts) and are_counts(sparse.csr_array(rng.poisson(0.4, (500, 300))))
    pixels = rng.choice([0, 3, 20, 30, 255], (50, 784))
    others = pixels, datasets.load_digits().data, rng.integers(3, size=(50, 900)), np.log1p(counts)
    assert not any(map(are_counts, others))


def test_depth_is_removed_and_variable_genes_are_kept(rng):
    y, means = np.arange(200) % 2, np.tile(np.exp(rng.normal(0, 1, 2500)), (200, 1))
    means[y == 1, :20] *= 8
    x = rng.poisson(means).astype(np.float32)
    fitted, from_sparse = (VariableColumns.fit(m, True) for m in (x, sparse.csr_array(x)))
    assert len(fitted.used) == 2000 and set(range(20)) <= set(fitted.used)
    np.testing.assert_allclose(fitted.transform(3 * x), from_sparse.transform(x), atol=1e-5)
    found = markers(sparse.csr_array(x), list(range(2500)), y, float(fitted.depth))
    assert found.query("cluster == 1")["feature"].head(10).lt(20).all()


def test_a_marker_is_a_standardised_difference_of_known_values(rng):
    x, y = rng.normal(size=(60, 3)), np.arange(60) % 3
    x[y == 1, 2] -= 5
    x[1, 2] = np.nan
    top = markers(x, list("abc"), y, 0).query("cluster == 1").iloc[0]
    inside, outside = x[y == 1, 2][1:], x[y != 1, 2]
    effect = (inside.mean() - outside.mean()) / np.sqrt((inside.var() + outside.var()) / 2)
    assert (top["feature"], top["effect"]) == ("c", pytest.approx(effect))


def test_an_axis_that_tracks_a_nuisance_is_named(rng):
    z = rng.normal(size=(100, 2))
    table = tracking(z, z, {"depth": np.exp(z[:, 1]), "site": rng.choice(list("ab"), 100)})
    assert tracked(table) == ["The axis z2 tracks depth (R² 1.00)."]


def test_inputs_keep_distances_up_to_one_factor(rng):
    x = rng.random((12, 6, 6), np.float32)
    scores = (inputs := Inputs.fit(x, 20, None, rng)).transform(x)
    ratios = np.linalg.norm(scores[1:] - scores[0], axis=1) / np.linalg.norm(
        x[1:] - x[0], axis=(1, 2)
    )
    assert scores.shape == (12, 11) and np.ptp(ratios) < 1e-4
    np.testing.assert_allclose(inputs.inverse_transform(scores), x, atol=1e-5)
