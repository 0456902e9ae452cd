"""Join the same codes of a surface under both metrics, with narrow and with wide RBF kernels."""

from itertools import product
from pathlib import Path

import numpy as np
import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.evidence import evidence
from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.evaluation.magnification import log10_magnification, plane_grid
from workflow_lib.evaluation.repeats import trained
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.shapes import draw_groups
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.runtime import progress
from workflow_lib.settings import Context
from workflow_lib.studies.surfaces.comparison import Comparison, fit_deviations
from workflow_lib.studies.surfaces.settings import UNREGULARISED, ComparisonSettings

EVIDENCE = EvidenceSettings(draws=50, constant_draws=2**14)  # ample in two dimensions


def main(
    out: Path,
    data: Path,
    models: Path,
    settings: ComparisonSettings,
    centre: float,
    local: bool,
    context: Context,
) -> None:
    """Pairs lie outside the `centre`; if `local`, further pairs lie mid-surface."""
    splits, rows, shown = Splits.load(data), Rows(context), set()
    radii = np.hypot(*splits.train.x[:, :2].T)
    for kind, seed, folder in progress(list(trained(models)), "models"):
        model, (codes, labels) = load_model(folder), load_codes(folder)
        test = evidence(model, codes, torch.from_numpy(splits.test.x), EVIDENCE, seed)
        rows.add(kind, {"NLL": test["NLL"]}, seed=seed)
        model, codes = model.double(), codes.double()
        regions = {"whole": (codes, codes[(labels == 0) & (radii > centre)])}
        if local and kind == UNREGULARISED:
            regions["middle"] = (codes[radii < settings.neighbourhood],) * 2
        deviations = fit_deviations(model, codes, settings, seed)
        for (region, (within, ends)), kernels in product(regions.items(), deviations):
            pairs = draw_groups(ends, settings.pairs, 2, np.random.default_rng(seed))
            found = Comparison.of(model, deviations[kernels], within, pairs, settings)
            measures = found.measures(model, within, centre)
            rows.add(kind, measures, seed=seed, region=region, kernels=kernels)
            if (name := f"{kind}-{region}-{kernels}") not in shown:  # figures show the first repeat
                shown.add(name)
                grid = plane_grid(within)
                fields = [log10_magnification(metric, grid) for metric in found.metrics]
                np.savez(
                    out / f"{name}.npz",
                    codes=codes,
                    labels=labels,
                    grid=grid,
                    fields=fields,
                    curves=found.curves,
                    lengths=found.lengths,
                    converged=found.converged,
                )
    rows.save(out)
