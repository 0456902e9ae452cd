"""The same codes joined under the conformal and the pull-back metric, and how the paths differ."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.magnification import uncertainty_share
from workflow_lib.evaluation.settings import METRICS
from workflow_lib.evaluation.shapes import chords, curve_distances, shapes
from workflow_lib.models.latent_space import build_metrics, calibrate
from workflow_lib.models.precision import fit_precision
from workflow_lib.models.vae import VAE
from workflow_lib.studies.surfaces.settings import NARROW, SIMILAR, WIDE, ComparisonSettings


def fit_deviations(
    model: VAE, codes: Tensor, settings: ComparisonSettings, seed: int
) -> dict[str, geometry.RBFDeviation]:
    """The decoder's RBF network with narrow and with wide kernels, on the same centres."""
    _, log_variance = model.decoder(codes).chunk(2, -1)
    scale = settings.widening * settings.precision.bandwidth_scale
    wide = settings.precision.model_copy(update={"bandwidth_scale": scale})
    return {
        name: fit_precision(codes, log_variance, precision, seed)
        for name, precision in ((NARROW, settings.precision), (WIDE, wide))
    }


def gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The root mean square gap (n,) between curves (n, STEPS, d), over the chord that they share."""
    chord = np.linalg.norm(first[:, -1] - first[:, 0], axis=1)
    return np.sqrt(curve_distances(first, second)) / chord


@dataclass(frozen=True)
class Comparison:
    """Both metrics, scaled on some codes, and their paths between pairs; the conformal is first."""

    metrics: tuple[geometry.PriorMetric, geometry.DecoderMetric]
    curves: np.ndarray  # (2, pairs, STEPS, 2)
    lengths: np.ndarray  # (2, pairs)
    converged: np.ndarray  # (2, pairs)

    @classmethod
    def of(
        cls,
        model: VAE,
        deviation: geometry.RBFDeviation,
        codes: Tensor,
        pairs: Tensor,
        settings: ComparisonSettings,
    ) -> "Comparison":
        """Join `pairs` (n, 2, 2), with the largest magnification factors on `codes` set to 1."""
        calibration = calibrate(model, deviation, codes, settings.calibration)
        metrics = build_metrics(model, deviation, calibration)
        paths = [geometry.geodesic(metric, *pairs.unbind(1), codes=codes) for metric in metrics]
        columns = zip(*((shapes(p), p.length, p.converged) for p in paths), strict=True)
        return cls(metrics, *map(np.stack, columns))

    def measures(self, model: VAE, codes: Tensor, centre: float) -> dict[str, float]:
        """A path crosses the centre if, decoded, it comes within `centre` of the vertical axis."""
        conformal, pullback = self.curves
        gap, straight = gaps(conformal, pullback), chords(conformal)
        chord = np.linalg.norm(straight[:, -1] - straight[:, 0], axis=1)
        measures = {
            "curve distance": curve_distances(conformal, pullback).mean(),
            "mean gap": gap.mean(),
            "median gap": np.median(gap),
            "close gap": np.median(gap[chord <= np.quantile(chord, 0.25)]),
            "dissimilar": (gap > SIMILAR).mean(),
            "length difference": np.median(np.ptp(self.lengths, axis=0) / self.lengths.mean(0)),
            "length correlation": np.corrcoef(self.lengths)[0, 1],
            "uncertainty share": uncertainty_share(self.metrics[1], codes),
        }
        for name, curves in zip((*METRICS, "straight"), (*self.curves, straight), strict=True):
            radii = model.decode(torch.from_numpy(curves))[..., :2].norm(dim=2)
            measures[f"{name} crosses"] = (radii.amin(1) < centre).double().mean().item()
        for name, curves, converged in zip(METRICS, self.curves, self.converged, strict=True):
            measures[f"{name} bend"] = np.median(gaps(curves, straight))
            measures[f"{name} converged"] = converged.mean()
        return measures
