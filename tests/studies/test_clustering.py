from itertools import combinations

import numpy as np
import pytest
import torch

from workflow_lib.evaluation.clusters import matched
from workflow_lib.geometry import ConformalMetric, grid_distances, k_medoids


def test_grid_distances_match_the_hyperbolic_plane():
    def exact(a, b):
        return torch.acosh(1 + torch.cdist(a, b) ** 2 / (2 * a[:, 1:] * b[:, 1]))

    points = torch.rand(12, 2, dtype=torch.float64) * 2 + 1
    points[-1] = points[0]
    found = grid_distances(ConformalMetric(lambda z: z[..., 1] ** -2), points, 60)
    for value, ends in ((found.between, points), (found.maps.flatten(1), found.grid.flatten(0, 1))):
        truth = exact(points, ends)
        assert (value >= 0.999 * truth - 1e-6).all() and (value <= 1.03 * truth + 0.01).all()
    assert found.between[0, -1] == 0


@pytest.mark.parametrize("k", [1, 2, 3])
def test_k_medoids_finds_the_optimum_of_an_exhaustive_search(k):
    points = torch.randn(20, 2)
    distances = torch.cdist(points, points)
    costs = {rows: distances[list(rows)].amin(0).sum() for rows in combinations(range(20), k)}
    found = k_medoids(distances, k)
    assert found.cost == pytest.approx(min(costs.values()))
    assert distances[found.medoids[found.labels], range(20)].sum() == pytest.approx(found.cost)


@pytest.mark.parametrize("gap", [0, 1e7])
def test_no_swap_improves_k_medoids(gap):
    points = torch.randn(60, 2, dtype=torch.float64).round(decimals=1)  # with ties and copies
    points[30:] += gap
    distances = (points[:, None] - points).norm(dim=2)
    found = k_medoids(distances, 6, starts=2)
    assert len(found.medoids.unique()) == 6
    for row in found.medoids:
        others = distances[found.medoids[found.medoids != row]].amin(0)
        assert distances.minimum(others).sum(1).min() > found.cost * (1 - 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k_medoids(torch.ones(2, 3), 1), "square"),
        (lambda: k_medoids(torch.ones(2, 2), 3), "`k`"),
        (lambda: grid_distances(ConformalMetric(torch.sum), torch.randn(4, 3)), r"\(n, 2\)"),
        (lambda: grid_distances(ConformalMetric(torch.sum), torch.ones(4, 2)), "distinct"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_cluster_is_named_after_its_class_whatever_its_number():
    classes = np.array([1, 1, 1, 5, 5, 5, 8, 8, 8])
    for numbers in ([2, 0, 1], [0, 1, 2], [1, 2, 0]):
        clusters = np.array(numbers)[[0, 0, 1, 1, 1, 1, 2, 2, 0]]
        assert matched(classes, clusters).tolist() == [1, 1, 5, 5, 5, 5, 8, 8, 1]
