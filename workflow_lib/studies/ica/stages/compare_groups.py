"""Decompose a cohort or a user's data set many times, and test each pair of groups every time."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from workflow_lib.data.own.data import Data
from workflow_lib.data.settings import DataError
from workflow_lib.evaluation.rows import Rows
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.linear.settings import GroupTestSettings
from workflow_lib.mri.cohort import Cohort
from workflow_lib.report.privacy import renamed
from workflow_lib.runtime import progress
from workflow_lib.studies.ica.groups import Comparisons, Population, dominance
from workflow_lib.studies.ica.separation import matched


def main(
    out: Path, data: Path, own: bool, name: str, settings: GroupTestSettings, seeds: list[int]
) -> None:
    rows, p, notes = Rows({"dataset": name}), settings.sources, []
    try:
        if own:
            table = Data.load(data)
            population = Population.of_data(table, settings.standardise)
            notes += table.notes + [f"{ours} is {theirs}" for ours, theirs in renamed(table)]
            if merged := len(table) - len(population.x):
                notes.append(f"averaging each subject's rows left {merged} fewer samples")
        else:
            population = Population.of_cohort(Cohort.load(data), settings.by or "label")
        comparisons = Comparisons(population, settings.shuffles, seeds[0])
        x = population.flat(settings.smoothing)
        pca = PrincipalComponents.fit(x)
        if len(pca.variances) < p:
            raise DataError(
                f"the data span {len(pca.variances)} dimensions, too few for {p} sources: "
                "lower settings.ica_groups.sources"
            )
    except DataError as error:
        sys.exit(f"{name}: {error}")

    # Every fit lies in the span of the samples, so the runs need only the principal scores.
    scores, shown = pca.transform(x), {"PCA": np.eye(p, len(pca.variances))}
    comparisons.test(rows, "PCA", scores[:, :p], seeds[0])
    wide = f"PCA, {100 * settings.variance:g}%"
    comparisons.test(rows, wide, scores[:, : pca.count(settings.variance)], seeds[0])
    for seed in progress(seeds, "runs"):
        found: dict[str, np.ndarray] = {}
        for law in settings.laws:
            ica = NoisyICA(p, law, random_state=seed, **settings.fit.model_dump())
            comparisons.test(rows, law, ica.fit_transform(scores, dimension=x.shape[1]), seed)
            # In the order and with the signs of the first law's vectors.
            found[law], angles = matched(found.get(settings.laws[0], ica.mixing_.T), ica.mixing_.T)
            shown.setdefault(law, found[law])
            rows.add(law, {"angle to the first law": angles.mean()}, seed=seed)
    rows.save(out)
    vectors, shape = np.array(list(shown.values())), population.x.shape[1:]
    names, sizes = np.unique(population.groups[population.groups != ""], return_counts=True)
    arrays: dict[str, Any] = {
        "mean": pca.mean.reshape(shape),
        "vectors": (vectors @ pca.components).reshape(len(shown), p, *shape),
        "methods": list(shown),
        "features": population.features,
        "cumulative": pca.cumulative,
        "dominance": dominance(scores, np.concatenate(vectors)),
        "groups": names,
        "sizes": sizes,
        "notes": notes,
    }
    np.savez(out / "arrays.npz", allow_pickle=False, **arrays)
