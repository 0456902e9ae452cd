"""Nodes for integrals of a LAND component over z, placed without solving a geodesic.

Rays from the mean are cut into cells, and nodes are drawn from a blend of three guesses at each
cell's mass. One takes the ray's own length and direction for the Log: it is exact under a constant
metric, good in high dimension, and follows √det M over many decades. One takes the density at the
nearest point whose Log is known, which serves where geodesics bend. Student's t covers the rest.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from workflow_lib.geometry._batches import chunked, norm
from workflow_lib.geometry._metrics import Metric

CELLS = 32  # along a ray
MOST_SEARCHED = 4  # rays a node: in high dimension, few directions hold most of the mass
STUDENT, FREEDOM = 0.2, 5  # its share of the nodes, and its degrees of freedom
RAY_SHARE, MOST_RAYS = 0.08, 0.7  # the first guess's share for each dimension, and its limit
ENDLESS = 0.8  # of the first guess's mass, if in the rays' last cells
VOLUME_REACH = 1.5  # how far log √det M may correct the density at the nearest known point


class Guide(NamedTuple):
    """What is known of where a component's mass lies. It affects only the variance of a sum."""

    spread: Tensor  # (d, d), a second moment about the mean
    points: Tensor  # (m, d)
    exponents: Tensor  # (m,), −½ vᵀΣ⁻¹v at the points


def moments(shares: Tensor, vectors: Tensor) -> Tensor:
    """Positive definite means (K, d, d) of v vᵀ, for weights (K, n) and `vectors` (K, n, d)."""
    vectors, shares = vectors.double(), shares + 1e-9
    means = (vectors.mT * (shares / shares.sum(1, True))[:, None]) @ vectors
    floor = 1e-6 * means.diagonal(0, 1, 2).mean(1, True).expand(-1, vectors.shape[2])
    return means + floor.diag_embed()


def draw_nodes(
    metric: Metric,
    mean: Tensor,
    covariance: Tensor,
    guide: Guide,
    exponent: float,
    count: int,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """Nodes (count, d) and log-weights (count,) in float64: Σ w f(z) is unbiased for ∫ f dV.

    `covariance` is the component's Σ. dV is (√det M)^`exponent` dz.
    """
    d, root = len(mean), torch.linalg.cholesky(guide.spread)
    searched = count * min(d - 1 or 1, MOST_SEARCHED)
    directions = _directions(searched, d, generator).to(root)
    radii, log_cells = (part.to(root) for part in _radii(searched, d, generator))
    rays, log_cells = directions @ root.mT, log_cells + root.diagonal().log().sum()
    cells = (mean + radii[..., None] * rays[:, None]).to(mean)
    volume = log_volume(metric, cells, exponent)

    def student(radii: Tensor) -> Tensor:
        return -0.5 * (FREEDOM + d) * (radii**2 / FREEDOM).log1p()

    known = (guide.points - mean).double() @ root.inverse().mT
    (nearest,) = chunked(
        lambda part: [torch.cdist(part, known.float()).min(1).indices],
        8 * len(known),
        (radii[..., None] * directions[:, None]).flatten(0, 1).float(),
    )
    nearest, known_volume = nearest.view_as(radii), log_volume(metric, guide.points, exponent)
    nearby = (guide.exponents + known_volume)[nearest]
    nearby += (volume - known_volume[nearest]).clamp(max=VOLUME_REACH)
    nearby += (student(radii) - student(norm(known))[nearest]).clamp(max=0)

    polylines = torch.cat([mean.expand(searched, 1, d), cells], 1)
    cost = CELLS * d * metric.width(mean[None])
    (lengths,) = chunked(lambda part: [metric.segment_lengths(part).cumsum(1)], cost, polylines)
    stretch = ((rays @ metric.matrix(mean[None])[0].double()) * rays).sum(1, True)
    precision = ((rays @ covariance.inverse()) * rays).sum(1, True)
    straight = volume - 0.5 * lengths.double() ** 2 * precision / stretch

    masses = (log_cells + straight).nan_to_num(-1e30, -1e30, -1e30).logsumexp(0).softmax(0)
    if exponent <= 0 and masses[-1] > ENDLESS:
        raise ValueError(
            "the LAND's mass is not finite: distances under this metric stay bounded far from the "
            "points, so its density does not decay. Use the Riemannian `volume`"
        )

    share = min(RAY_SHARE * d, MOST_RAYS)
    guesses = (log_cells + torch.stack([straight, nearby, student(radii)])).flatten(1)
    blend = root.new_tensor([share, 1 - STUDENT - share, STUDENT])
    chances = (blend @ guesses.nan_to_num(-1e30, -1e30, -1e30).softmax(1)).view_as(radii)
    chosen = _choose(chances, count, generator)
    return cells[chosen], (log_cells + volume - (count * chances).log())[chosen]


def log_volume(metric: Metric, points: Tensor, exponent: float) -> Tensor:
    """log dV/dz in float64, (..., d) -> (...); −∞ outside the metric's domain."""
    flat = points.flatten(0, -2)
    if not exponent:
        return torch.zeros_like(points[..., 0], dtype=torch.float64)
    cost = flat.shape[1] * metric.width(flat[:1])
    (values,) = chunked(lambda part: [metric.log_magnification(part)], cost, flat)
    values = exponent * values.double().view(points.shape[:-1])
    return values.nan_to_num(-torch.inf, -torch.inf, -torch.inf)


def _directions(count: int, d: int, generator: torch.Generator) -> Tensor:
    """Uniform unit vectors (count, d), evenly spaced in the angle of their first two entries."""
    normal = torch.randn(count, max(d, 2), generator=generator, dtype=torch.float64)
    angles = 2 * math.pi * (torch.arange(count) + torch.rand((), generator=generator)) / count
    normal[:, :2] = norm(normal[:, :2])[:, None] * torch.stack([angles.cos(), angles.sin()], 1)
    return normal[:, :d] / norm(normal[:, :d])[:, None]


def _radii(count: int, d: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Jittered log-logistic quantiles (count, CELLS), and the log volume that each stands for."""
    jitter = torch.rand(count, 1, generator=generator, dtype=torch.float64).clamp(1e-9, 1 - 1e-9)
    shares, shape = (torch.arange(CELLS) + jitter) / CELLS, min(d, 2)
    log_radii = 0.5 * math.log(d) + shares.logit() / shape
    log_sphere = math.log(2) + 0.5 * d * math.log(math.pi) - math.lgamma(d / 2)
    density = shape * shares * (1 - shares) * count * CELLS  # of cells, over log r
    return log_radii.exp(), log_sphere + d * log_radii - density.log()


def _choose(chances: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """`count` (ray, cell) pairs, by inverting `chances` at Sobol points."""
    seed = int(torch.randint(2**31, (), generator=generator))
    engine = torch.quasirandom.SobolEngine(2, scramble=True, seed=seed)
    first, second = engine.draw(count, dtype=torch.float64).to(chances).T.contiguous()
    along = chances.cumsum(1)
    across = along[:, -1].cumsum(0)
    ray = torch.searchsorted(across, first * across[-1])
    return ray, torch.searchsorted(along[ray], second[:, None] * along[ray, -1:])[:, 0]
