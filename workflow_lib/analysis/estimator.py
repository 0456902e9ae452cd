"""`LatentGeometry`: codes, clusters, paths and distances of a user's data, in one object."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from workflow_lib import geometry
from workflow_lib.analysis import describing, storage
from workflow_lib.analysis.baselines import plain_clusters
from workflow_lib.analysis.clustering import by_size
from workflow_lib.analysis.embedding import METRIC_CODES, Given, Trained
from workflow_lib.analysis.fitting import Fit, fit_codes, fit_vae
from workflow_lib.analysis.layout import averaged, voted
from workflow_lib.analysis.settings import EmbeddingSettings
from workflow_lib.data.own.data import Data, Matrix, dense
from workflow_lib.data.own.memory import as_data, features_like
from workflow_lib.data.settings import DataError
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import resolve_device

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OURS = "LatentGeometry"
FEWEST_ROWS = 10
MOST_SOLVED, MOST_ROWS = 500, 5000  # of a matrix of distances: from the solver, or a grid or graph
MEDOID_ROWS = 1000
GUIDED = 3  # up to this d, straight starts may miss the shortest way round a hole
TOLERANCE = 0.02  # of a distance
NEWTON = 32  # beyond this d, Newton steps are too dear
MetricLike = Literal["conformal", "pull-back"] | geometry.Metric
Rows = Iterable[int | str]


class GeodesicPath(NamedTuple):
    """A shortest curve under the metric, at equal steps of length."""

    codes: np.ndarray  # (steps, d)
    samples: np.ndarray | None  # (steps, ...), in the user's units; None without a decoder
    length: float
    converged: bool  # whether the length has stopped falling


def _fitted(name: str, doc: str) -> Any:
    def get(self: "LatentGeometry") -> Any:
        return getattr(self._found, name)

    return property(get, doc=doc)


class LatentGeometry(ClusterMixin, TransformerMixin, BaseEstimator):
    """Embeds samples with a VAE, clusters them, and measures along the data. It sees no labels.

    Args:
        n_clusters: None finds as many as have gaps between them, which may be one.
        latent_dim: Of the codes. None takes 2 to 10, as the data need.
        counts: Whether rows are counts, to be normalised for depth. None decides by the values.
        layer: Of an AnnData object, in place of `X`; or "raw", or a key of `obsm`.
        embedding: Further fields of `EmbeddingSettings`, such as `{"steps": 2000}`.
        encode: The user's own encoder, in place of the VAE: see `from_model`.
        decode: The user's own decoder.
        codes: The user's own codes: see `from_codes`.
        device: Where the VAE trains: "cpu", "cuda" or "auto".
        random_state: A seed, as in scikit-learn.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        latent_dim: int | None = None,
        counts: bool | None = None,
        layer: str | None = None,
        embedding: Mapping[str, Any] | None = None,
        encode: Callable[[torch.Tensor], Any] | None = None,
        decode: Callable[[torch.Tensor], Any] | None = None,
        codes: Any = None,
        device: Literal["cpu", "cuda", "auto"] = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.latent_dim, self.counts = n_clusters, latent_dim, counts
        self.embedding, self.encode, self.decode, self.codes = embedding, encode, decode, codes
        self.layer, self.device, self.random_state = layer, device, random_state

    @classmethod
    def from_model(
        cls, encode: Callable[..., Any], decode: Callable[..., Any] | None = None, **options: Any
    ) -> Self:
        """For a trained model, which is never changed. Its codes are clustered.

        `encode` gets a tensor of samples as they are given to `fit`, and `decode` one of codes.
        Each returns a tensor, an array, a distribution, or a tuple that starts with the mean.
        """
        return cls(encode=encode, decode=decode, **options)

    @classmethod
    def from_codes(cls, codes: Any, **options: Any) -> Self:
        """For codes (n, d) alone, in the order of the rows that `fit` is then given."""
        return cls(codes=codes, **options)

    labels_: np.ndarray = _fitted("labels", "Each row's cluster (n,), numbered from the largest.")
    codes_: np.ndarray = _fitted("codes", "Each row's code (n, d).")
    map_: np.ndarray = _fitted("places", "Each row's place (n, 2) in `plot`; at d = 2, its code.")
    names_: list[str] = _fitted("names", "The rows' names.")
    centres_: np.ndarray = _fitted("centres", "The row nearest to each cluster's mean.")
    held_out_: np.ndarray = _fitted("held_out", "A mask of the rows that the VAE was not shown.")
    method_: str = _fitted("method", "The method that was chosen for the clusters.")
    measures_: dict[str, float] = _fitted(
        "measures", "Variance explained, and the clusters' tests."
    )
    markers_: pd.DataFrame = _fitted("markers", "The features that set each cluster apart.")
    nuisances_: pd.DataFrame = _fitted("nuisances", "How far each axis tracks each nuisance.")
    notes_: list[str] = _fitted("notes", "Every transform, and what to know of the result.")

    @property
    def n_clusters_(self) -> int:
        """1 means that the rows hold no clusters."""
        return len(self.centres_)

    @property
    def n_features_in_(self) -> int:
        return self._found.width

    @property
    def feature_names_in_(self) -> np.ndarray:
        if (names := self._found.header) is None:
            raise AttributeError("the fit was not to a data frame with named columns")
        return np.array(names, object)

    @property
    def _found(self) -> Fit:
        check_is_fitted(self)
        return self.fit_

    @property
    def _decodes(self) -> bool:
        return isinstance(self.model_, Trained) or self.model_.decoder is not None

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`X` is an array, a sparse matrix, a data frame, an AnnData object, or what `load` gave.

        `y` is ignored. `groups` names the subject of each row, as a vector or a column; by default
        the values decide, and False says that the rows are independent.
        """
        data = as_data(checked := _checked(X, FEWEST_ROWS), groups=groups, **self._reading(X))
        if data is not X:
            data.warn()
        if len(data) < FEWEST_ROWS:
            raise DataError(f"{len(data)} samples are too few: at least {FEWEST_ROWS} are needed")
        count = self.n_clusters
        if count is not None and not (isinstance(count, int | np.integer) and count >= 1):
            raise ValueError(f"`n_clusters` must be None or a positive whole number, not {count!r}")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        model: Trained | Given
        if self.encode is None and self.codes is None:
            if self.decode is not None:
                raise ValueError("`decode` needs `encode` or `codes`")
            chosen = {"latent_dim": self.latent_dim} if self.latent_dim is not None else {}
            settings = EmbeddingSettings(**{**(self.embedding or {}), **chosen})
            device = resolve_device(self.device)
            model, fit = fit_vae(data, count, self.counts, settings, seed, device)
        else:
            model = Given(self.encode, self.decode)
            x = checked if _is_plain(checked) else data.x
            codes = model.encode(x) if self.codes is None else _codes(self.codes)
            fit = fit_codes(data, codes, count, self.counts, seed)
        titles = list(getattr(X, "columns", [])) if data is not X else []
        fit.header = titles if titles and all(isinstance(t, str) for t in titles) else None
        fit.width = len(titles) or (checked if _is_plain(checked) else data.x).shape[1]
        fit.source, fit.data = X, data
        self.model_, self.fit_ = model, fit
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The codes (n, d) of samples. Named columns are matched by name."""
        x = self._samples(X)
        return self.model_.encode(x)

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        return self.fit(X, groups=groups).codes_.copy()

    def predict(self, X: Any) -> np.ndarray:
        """The clusters (n,) of samples, by the vote of their nearest fitted rows."""
        return voted(self.labels_, self._found.points, self._points(self._samples(X)))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Samples in the user's units, for codes (n, d) or one code (d,)."""
        if (z := _codes(np.atleast_2d(X) if np.ndim(X) == 1 else X)).shape[1:] != self.codes_[
            0
        ].shape:
            raise ValueError(f"codes have {self.codes_.shape[1]} dimensions, not {z.shape[1]}")
        samples = self.model_.decode(z)
        return samples[0] if np.ndim(X) == 1 else samples

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"z{axis + 1}" for axis in range(self.codes_.shape[1])], object)

    def metric(self, name: MetricLike = "conformal") -> geometry.Metric:
        """A metric on float64 codes: "conformal" follows their density, "pull-back" the decoder."""
        if isinstance(name, geometry.Metric):
            return name
        if name not in ("conformal", "pull-back"):
            raise ValueError(f"the metric is 'conformal', 'pull-back' or a Metric, not {name!r}")
        if name not in (built := self._found.metrics):
            built[name] = self.model_.metric(name, torch.tensor(self.codes_))
        return built[name]

    def path(
        self, a: Any, b: Any, steps: int = 11, metric: MetricLike = "conformal"
    ) -> GeodesicPath:
        """The geodesic from `a` to `b`: each a row's number, a row's name, or a code (d,)."""
        ends = [self.codes_[self._rows([end])] if np.ndim(end) == 0 else end for end in (a, b)]
        start, end = (torch.tensor(_codes(np.reshape(np.asarray(z), (1, -1)))) for z in ends)
        found = geometry.geodesic(self.metric(metric), start, end, **self._solving())
        codes = found.points(torch.linspace(0, 1, steps))[0].numpy()
        samples = self.model_.decode(codes) if self._decodes else None
        return GeodesicPath(
            codes, samples, found.length.item(), bool(found.converged | found.settled)
        )

    def distances(
        self, rows: Rows | None = None, metric: MetricLike = "conformal", graph: bool = False
    ) -> np.ndarray:
        """Geodesic distances (m, m) among `rows`, given as numbers, names or a mask; or among all.

        With `graph`, they run from code to neighbouring code: far quicker, but longer.
        """
        chosen = self._rows(range(len(self.codes_)) if rows is None else rows)
        codes, plane = torch.tensor(self.codes_), self.codes_.shape[1] == 2
        most = MOST_ROWS if graph or plane else MOST_SOLVED
        if len(chosen) > most:
            cure = "" if graph or plane else f", or up to {MOST_ROWS:,} with `graph=True`"
            raise ValueError(f"{len(chosen):,} rows are too many: give up to {most:,}{cure}")
        if graph:
            nodes = np.union1d(chosen, self._found.sample(MEDOID_ROWS))
            places = np.searchsorted(nodes, chosen).tolist()
            between = geometry.NeighbourGraph(self.metric(metric), codes[nodes]).distances(places)
            return np.minimum(square := between.numpy()[:, places], square.T)
        options: dict[str, Any] = self._solving() | {"tolerance": TOLERANCE}
        found = geometry.pairwise_distances(self.metric(metric), codes[chosen], **options)
        if unsure := int((~(found.converged | found.settled)).sum()) // 2:
            message = f"{unsure:,} of the distances had not stopped falling, so are upper bounds"
            warnings.warn(message, geometry.ConvergenceWarning, stacklevel=2)
        return found.value.numpy()

    def medoid_clusters(
        self, count: int | None = None, metric: MetricLike = "conformal"
    ) -> np.ndarray:
        """Each row's cluster (n,) by k-medoids under a metric: `count` of them, or as many as found.

        Up to 1,000 rows are measured along the graph, and the others follow their nearest codes.
        """
        rows, generator = self._found.sample(MEDOID_ROWS), torch.Generator().manual_seed(0)
        between = torch.from_numpy(self.distances(rows, metric, graph=True))
        labels = geometry.k_medoids(between, count or self.n_clusters_, 3, generator).labels
        return by_size(voted(labels.numpy(), self.codes_[rows], self.codes_))

    def neighbouring_centres(self) -> np.ndarray:
        """Pairs (clusters − 1, 2) of `centres_`: the shortest tree that joins their codes."""
        centres = self.centres_
        tree = csgraph.minimum_spanning_tree(cdist(*[self.codes_[centres]] * 2) + 1)
        return centres[np.column_stack(tree.nonzero())]

    def place(self, codes: Any) -> np.ndarray:
        """Where codes (m, d) lie in `plot`: (m, 2)."""
        z = _codes(codes)
        return z if z.shape[1] == 2 else averaged(self.map_, self.codes_, z)

    def latent_space(self) -> LatentSpace:
        """As a `metric` method gets it. `labels` are the clusters; a user's own `model` is None."""
        rows = self._found.shown
        model: Any = self.model_.model if isinstance(self.model_, Trained) else None
        names: list[MetricLike] = ["conformal", "pull-back"] if self._decodes else ["conformal"]
        metrics = {str(name): self.metric(name) for name in names}
        return LatentSpace(model, torch.tensor(self.codes_[rows]), self.labels_[rows], metrics)

    def alternatives(self, count: int | None = None) -> pd.DataFrame:
        """Each row's cluster by this method, k-means, Ward and spectral clustering.

        Without a `count`, the plain methods choose their number of clusters by silhouette.
        """
        found = self._found
        ours = found.labels if count in (None, self.n_clusters) else found.clustered(count).labels
        if count not in found.plain:
            found.plain[count] = plain_clusters(found.points, count, found.seed)
        return pd.DataFrame({OURS: ours, **found.plain[count]}, index=found.names)

    def compare(self, classes: Any = None) -> pd.DataFrame:
        """A row for each of the `alternatives`, with its adjusted Rand index (ARI) with these.

        With `classes`, a vector or a column's name, it is also scored against them: as it is, and
        when told their number.
        """
        found = self.alternatives(self.n_clusters)
        table = {"clusters": found.nunique(), "ARI with ours": _agreement(found, self.labels_)}
        if classes is not None:
            known = pd.factorize(self._values(classes))[0]
            table["ARI with the classes"] = _agreement(found, known)
            table["ARI, given their number"] = _agreement(self.alternatives(known.max() + 1), known)
        return pd.DataFrame(table)

    def by_class(self, classes: Any) -> pd.DataFrame:
        """How many rows of each class, a vector or a column's name, lie in each cluster."""
        values = self._values(classes)
        return pd.crosstab(
            self.labels_, values, rownames=["cluster"], colnames=[values.name or "class"]
        )

    def tracks(self, *columns: str, **vectors: Any) -> pd.DataFrame:
        """The share R² of each axis that each named column or vector explains, largest first."""
        given = {name: name for name in columns} | vectors
        values = {name: self._values(what) for name, what in given.items()}
        return describing.tracking(self.codes_, self.map_, values)

    def plot(self, colour: Any = None, ax: "Axes | None" = None) -> "Axes":
        """The map, coloured by cluster, or by a vector, a feature or a column of the fitted data."""
        from matplotlib import pyplot

        from workflow_lib.analysis.drawing import draw_map, name_places

        values = pd.Categorical(self.labels_) if colour is None else self._values(colour)
        ax = ax or pyplot.subplots(layout="constrained")[1]
        draw_map(ax, self.map_, values, getattr(values, "name", "") or "", key=colour is not None)
        if self.n_clusters_ > 1:
            name_places(ax, self.map_, self.labels_)
        return ax

    def annotate(self, adata: Any, key: str = "latent") -> Any:
        """Write `obs[key + "_cluster"]`, `obsm["X_" + key]` and `obsm["X_" + key + "_map"]`."""
        if not (hasattr(adata, "obs") and hasattr(adata, "obsm")):
            raise TypeError(f"`annotate` takes an AnnData object, not {type(adata).__name__}")
        found = self._found
        labels, codes, places = found.labels, found.codes.copy(), found.places.copy()
        if adata is not found.source or list(map(str, adata.obs_names)) != found.names:
            points = self._points(x := self._samples(adata))
            labels, codes = voted(labels, found.points, points), self.model_.encode(x)
            places = codes if codes.shape[1] == 2 else averaged(places, found.points, points)
        names = list(map(str, range(self.n_clusters_)))
        adata.obs[f"{key}_cluster"] = pd.Categorical.from_codes(labels, names)
        adata.obsm[f"X_{key}"], adata.obsm[f"X_{key}_map"] = codes, places
        return adata

    def save(self, folder: Path | str) -> None:
        """As arrays and JSON, which describe every fitted row. A user's own model is not saved."""
        found = self._found
        options: dict[str, Any] = {"n_clusters": self.n_clusters, "latent_dim": self.latent_dim}
        options |= {"counts": self.counts, "embedding": self.embedding and dict(self.embedding)}
        options["layer"] = self.layer
        if isinstance(self.random_state, int):
            options["random_state"] = self.random_state
        storage.save(Path(folder).expanduser(), self.model_, found, options)

    @classmethod
    def load(
        cls,
        folder: Path | str,
        encode: Callable[..., Any] | None = None,
        decode: Callable[..., Any] | None = None,
    ) -> Self:
        """Runs no code from the folder. A space of the user's own model takes its functions again."""
        trained, fit, options = storage.load(Path(folder).expanduser())
        if trained and (encode or decode):
            raise ValueError(f"{folder} has a model of its own, and takes no `encode` or `decode`")
        space = cls(**options, encode=encode, decode=decode)
        space.model_, space.fit_ = trained or Given(encode, decode), fit
        return space

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _samples(self, X: Any) -> Matrix:
        found, X = self._found, _checked(X, 1)
        if not (plain := _is_plain(X)) and found.columns is None:
            raise DataError(
                "this model was saved by version 0.3 without its columns' names; give an array in "
                "the fitted order, such as `load(path).x`"
            )
        used = sum(len(column.features) for column in found.columns or ())
        if plain and X.ndim == 2 and X.shape[1] not in (found.width, used):
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{found.width} features as input"
            )
        if plain and isinstance(self.model_, Given):
            return X
        x = features_like(X, found.columns or [], **self._reading(X))
        if hasattr(X, "obs") and found.depth and not self.counts and (dense(x[:100]) % 1).any():
            raise DataError("the fit was to counts, but these values are fractions; set `layer`")
        return x

    def _reading(self, X: Any) -> dict[str, str]:
        return {"layer": self.layer} if self.layer and hasattr(X, "obs") else {}

    def _points(self, x: Matrix) -> np.ndarray:
        """Samples in the space where the clusters were sought."""
        if isinstance(self.model_, Trained) and self._found.columns is not None:
            return self.model_.inputs.transform(x)
        return self.model_.encode(x)

    def _solving(self) -> dict[str, Any]:
        """The options of `geometry.geodesic` that suit the codes' dimension."""
        if (dim := self.codes_.shape[1]) > GUIDED:
            return {"order": 1 if dim > NEWTON else None}
        return {"codes": torch.tensor(self.codes_[self._found.sample(METRIC_CODES)])}

    def _rows(self, rows: Rows) -> np.ndarray:
        if (given := np.array(list(rows))).dtype.kind not in "OUS":
            return np.arange(len(self.codes_))[given]
        if (places := pd.Index(self.names_).get_indexer(given)).min() < 0:
            raise KeyError(f"no row is named {str(given[places.argmin()])!r}")
        return places

    def _values(self, what: Any) -> pd.Series:
        """One value for each fitted row: the given ones, or those of a name in the fitted data."""
        if not isinstance(what, str):
            if len(values := pd.Series(what).reset_index(drop=True)) != len(self.labels_):
                raise ValueError(
                    f"{len(values):,} values were given for {len(self.labels_):,} rows"
                )
            return values
        data, table = self._found.data, getattr(self._found.source, "obs", self._found.source)
        if data is None:
            raise ValueError(
                f"a saved space keeps no data: give the values of {what!r} as a vector"
            )
        if isinstance(table, pd.DataFrame) and what in table:
            return self._values(table[what])
        if data.y is not None and what == data.label:
            return pd.Series(data.labels, name=what)
        if what not in data.features:
            raise KeyError(f"the fitted data have no feature or column {what!r}")
        values = dense(data.x[:, [data.features.index(what)]])[:, 0].astype(float)
        return describing.as_modelled(values, what, data.x, self._found.depth)


def _is_plain(x: Any) -> bool:
    """Such an array reaches a user's encoder as it is, whatever its axes and range."""
    return isinstance(x, np.ndarray) or sparse.issparse(x)


def _checked(x: Any, fewest: int) -> Any:
    """scikit-learn's checks and messages, for data without names."""
    if isinstance(x, Data | str | PathLike) or hasattr(x, "columns") or hasattr(x, "obs"):
        return x
    x = x.detach().cpu().numpy() if isinstance(x, torch.Tensor) else x
    options = {"ensure_all_finite": "allow-nan", "allow_nd": True, "ensure_min_samples": fewest}
    return check_array(x, accept_sparse="csr", **options)


def _codes(z: Any) -> np.ndarray:
    z = z.detach().cpu().numpy() if isinstance(z, torch.Tensor) else z
    return check_array(z, dtype=float, copy=True, order="C", input_name="codes")


def _agreement(clusters: pd.DataFrame, labels: np.ndarray) -> pd.Series:
    """Each column's ARI, over the rows whose label is known."""
    return clusters[labels >= 0].apply(adjusted_rand_score, labels_pred=labels[labels >= 0])
