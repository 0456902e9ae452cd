"""Paths and means between molecules' codes, and the strings that they decode to."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.data.smiles import to_strings
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.shapes import chords, shapes
from workflow_lib.models.vae import VAE

NEIGHBOURS = 5  # a point's distance to the codes is that to this nearest one
FRAMES = slice(None, None, 8)  # the points of a path that are decoded


def has_rdkit() -> bool:
    return find_spec("rdkit") is not None


def validity(strings: Sequence[str]) -> dict[str, float]:
    """The share of valid molecules, and the mean length of each string's longest valid start.

    A string that was cut short is rarely valid, since its rings and branches stay open.
    """
    from rdkit import Chem, rdBase

    def longest(string: str) -> int:
        sizes = range(len(string), 0, -1)
        return next((n for n in sizes if Chem.MolFromSmiles(string[:n]) is not None), 0)

    with rdBase.BlockLogs():
        known = {string: longest(string) for string in set(strings)}
    return {
        "valid": float(np.mean([0 < known[string] == len(string) for string in strings])),
        "valid start": float(np.mean([known[string] for string in strings])),
    }


class Judge:
    """Measures latent points against held-out molecules `x` (n, length, symbols)."""

    def __init__(self, model: VAE, x: np.ndarray, alphabet: str) -> None:
        self.model, self.x, self.alphabet = model, x, alphabet
        self.tree = KDTree(model.codes(torch.from_numpy(x)).numpy())

    def distances(self, points: np.ndarray) -> np.ndarray:
        """To the held-out codes: (..., d) -> (...)."""
        return self.tree.query(points, [min(NEIGHBOURS, len(self.x))])[0][..., 0]

    def decode(self, points: np.ndarray) -> np.ndarray:
        """The likeliest characters, one-hot: (..., d) -> (n, length, symbols)."""
        likeliest = self.model.decode(torch.from_numpy(points).flatten(0, -2)).argmax(-1)
        return np.eye(len(self.alphabet), dtype=np.float32)[likeliest.numpy()]

    def strings(self, x: np.ndarray) -> dict[str, float]:
        """Measures of one-hot strings. Two that differ in k places lie √2k apart."""
        measures = {"differing characters": float(np.square(nearest(x, self.x)[0]).mean() / 2)}
        return measures | (validity(to_strings(x, self.alphabet)) if has_rdkit() else {})

    def rebuilt(self, x: np.ndarray) -> dict[str, float]:
        """Measures of strings as their own codes give them. Padding counts as no character."""
        made = self.decode(self.model.codes(x).numpy())
        right = (made * x)[..., 1:].sum() / x[..., 1:].sum()
        valid = validity(to_strings(made, self.alphabet)) if has_rdkit() else {}
        return {"characters right": float(right)} | valid

    def path(self, curves: np.ndarray) -> dict[str, float]:
        """Measures of `curves` (n, points, d); their ends, which all methods share, are left out."""
        distance = self.distances(curves[:, 1:-1]).max(1).mean()
        return {"distance to codes": distance} | self.strings(
            self.decode(curves[:, FRAMES][:, 1:-1])
        )

    def mean(self, points: np.ndarray) -> dict[str, float]:
        distance = self.distances(points).mean()
        return {"distance to codes": distance} | self.strings(self.decode(points))


def join(
    metric: geometry.Metric, pairs: Tensor, graph: geometry.LatentGraph
) -> tuple[dict[str, np.ndarray], float]:
    """Both kinds of path between `pairs` (n, 2, d), and the share of geodesics that converged."""
    paths = geometry.geodesic(metric, *pairs.unbind(1), codes=graph)
    curves = shapes(paths)
    return {"straight": chords(curves), "geodesic": curves}, paths.converged.double().mean().item()


def average(
    metric: geometry.Metric, groups: Tensor, graph: geometry.LatentGraph
) -> tuple[dict[str, np.ndarray], float]:
    """Both means of each of `groups` (n, size, d), and the share of Fréchet means that converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", geometry.ConvergenceWarning)
        means = torch.stack([geometry.frechet_mean(metric, group, codes=graph) for group in groups])
    failed = sum(issubclass(note.category, geometry.ConvergenceWarning) for note in caught)
    return {"straight": groups.mean(1).numpy(), "geodesic": means.numpy()}, 1 - failed / len(groups)
