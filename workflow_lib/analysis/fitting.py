"""The steps of `LatentGeometry.fit`, and what they leave."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from workflow_lib.analysis import describing
from workflow_lib.analysis.clustering import Clustering, by_size, find_clusters
from workflow_lib.analysis.counts import are_counts, median_depth
from workflow_lib.analysis.embedding import METRIC_CODES, Trained
from workflow_lib.analysis.graph import neighbour_graph
from workflow_lib.analysis.inputs import Inputs
from workflow_lib.analysis.layout import averaged, layout, voted
from workflow_lib.analysis.rows import hold_out, independent
from workflow_lib.analysis.settings import EmbeddingSettings
from workflow_lib.data.own.data import Column, Data
from workflow_lib.data.settings import DataError
from workflow_lib.geometry import Metric
from workflow_lib.linear.pca import PrincipalComponents

VARIANCE, PCA_VARIANCE = "variance explained", "variance explained by PCA"
STABILITY, NECK, P_VALUE = "agreement between starts", "neck", "p-value of the dip"


@dataclass
class Fit:
    """All that is known of the fitted rows."""

    codes: np.ndarray  # (n, d)
    points: np.ndarray  # (n, p): where clusters are sought; the VAE's inputs, or a user's codes
    counted: np.ndarray  # the `independent` rows
    names: list[str]
    seed: int
    labels: np.ndarray = field(init=False)
    places: np.ndarray = field(init=False)
    held_out: np.ndarray = field(init=False)
    method: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    markers: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=describing.COLUMNS))
    nuisances: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    depth: float = 0.0  # see `Inputs.depth`
    columns: list[Column] | None = None  # none for images; None if version 0.3 saved the model
    header: list[str] | None = None  # the names of a data frame's columns, used or not
    width: int = 0
    # Never saved or pickled: the user's object, the same as `Data`, and what can be built again.
    source: Any = None
    data: Data | None = None
    metrics: dict[str, Metric] = field(default_factory=dict)
    plain: dict[int | None, dict[str, np.ndarray]] = field(default_factory=dict)
    graph: sparse.csr_array | None = None  # among the counted rows

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": None, "data": None, "metrics": {}, "graph": None}

    @property
    def centres(self) -> np.ndarray:
        table = pd.DataFrame(self.points)
        gaps = (table - table.groupby(self.labels).transform("mean")).pow(2).sum(axis=1)
        return gaps.groupby(self.labels).idxmin().to_numpy()

    @property
    def shown(self) -> np.ndarray:
        """The training rows that a `LatentSpace` holds."""
        return (rows := self.sample(len(self.codes)))[~self.held_out[rows]][:METRIC_CODES]

    def sample(self, most: int) -> np.ndarray:
        """Some rows, the same at each call."""
        return np.random.default_rng(self.seed).permutation(len(self.codes))[:most]

    def clustered(self, count: int | None) -> Clustering:
        """Of all rows: those that were not counted follow their neighbours."""
        known = self.points[self.counted]
        if (count or 1) > (distinct := len(np.unique(known, axis=0))):
            raise DataError(f"{count} clusters need more than {distinct} different rows")
        found = find_clusters(known, count, self.seed, self.graph)
        _, first, equal = np.unique(known, True, True, axis=0)
        labels = self._spread(found.labels[first][equal], voted)
        return replace(found, labels=by_size(labels))

    def arrange(self, count: int | None) -> None:
        """Find the clusters and the map."""
        known, rng = self.points[self.counted], np.random.default_rng(self.seed)
        if len(known) < 3 or self.codes.shape[1] < 2:
            raise DataError("a latent space needs three different rows, and two dimensions")
        self.graph, self.held_out = neighbour_graph(known), np.zeros(len(self.codes), bool)
        found, plane = self.clustered(count), self.codes.shape[1] == 2
        self.labels, self.method = found.labels, found.method
        self.places = (
            self.codes if plane else self._spread(layout(known, self.graph, rng), averaged)
        )
        if self.labels.any():
            self.measures[STABILITY] = found.agreement
        if found.gaps:
            clearest = max(found.gaps, key=lambda gap: gap.dip)
            self.measures |= {NECK: clearest.neck, P_VALUE: clearest.p}
        if left := len(self.codes) - len(known):
            self.notes.append(
                f"{left:,} rows repeat another row or its subject, so they follow their neighbours' "
                "cluster and form none of their own."
            )
        if count is None and not self.labels.any():
            self.notes.append(
                "No clusters: no split of the rows has a gap that one population would not show. "
                "Give a number of clusters to divide them anyway."
            )

    def describe(self, data: Data) -> None:
        """Find the markers, and the axes that track a nuisance."""
        self.columns = data.columns
        if data.kind == "table" and self.labels.any():
            self.markers = describing.markers(data.x, data.features, self.labels, self.depth)
        known = describing.nuisances(data.x, data.groups, bool(self.depth))
        self.nuisances = describing.tracking(self.codes, self.places, known)
        self.notes += describing.tracked(self.nuisances)

    def _spread(self, values: np.ndarray, rule: Any) -> np.ndarray:
        """From the counted rows to all."""
        every = np.empty((len(self.points), *values.shape[1:]), values.dtype)
        every[self.counted] = values
        if len(rest := np.setdiff1d(np.arange(len(every)), self.counted)):
            every[rest] = rule(values, self.points[self.counted], self.points[rest])
        return every


def fit_vae(
    data: Data,
    count: int | None,
    counts: bool | None,
    settings: EmbeddingSettings,
    seed: int,
    device: torch.device,
) -> tuple[Trained, Fit]:
    """Clusters are sought among the VAE's inputs, which lose less than its codes."""
    rng = np.random.default_rng(seed)
    inputs = Inputs.fit(data.x, settings.components, counts, rng)
    x, held_out = inputs.transform(data.x), hold_out(data.groups, settings.held_out, rng)
    model = Trained.fit(inputs, x[~held_out], settings, seed, device)
    fit = Fit(model.codes(x), x, independent(x, data.groups), data.names, seed, depth=inputs.depth)
    fit.notes = [*data.notes, *inputs.notes()]
    fit.arrange(count)
    fit.describe(data)
    fit.held_out, unseen, pca = held_out, x[held_out], PrincipalComponents.fit(x[~held_out])
    decoded = {
        VARIANCE: model.model.decode(torch.from_numpy(fit.codes[held_out])).numpy(),
        PCA_VARIANCE: pca.inverse_transform(pca.transform(unseen, fit.codes.shape[1])),
    }
    for name, values in decoded.items():
        missed = np.square(unseen - values).sum() / (np.square(unseen - pca.mean).sum() or np.nan)
        fit.measures[name] = float((1 - missed) * inputs.share)
    return model, fit


def fit_codes(
    data: Data, codes: np.ndarray, count: int | None, counts: bool | None, seed: int
) -> Fit:
    if len(codes) != len(data):
        raise DataError(f"there are {len(codes):,} codes for {len(data):,} rows")
    fit = Fit(codes, codes, independent(codes, data.groups), data.names, seed)
    fit.notes = [*data.notes, "The given model's codes were clustered as they are."]
    if are_counts(data.x) if counts is None else counts:
        fit.depth = median_depth(data.x)
        fit.notes.append(
            "Markers compare log(1 + count), with each row scaled to the median total."
        )
    fit.arrange(count)
    fit.describe(data)
    return fit
