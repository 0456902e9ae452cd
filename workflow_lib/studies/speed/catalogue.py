"""The features that are timed. Imports nothing heavy, so planning stays quick."""

from typing import Literal, NamedTuple

Area = Literal[
    "linear", "models", "geometry", "classifiers", "clusters", "scans", "tables", "workflow"
]
FACTOR = 10  # of the large size over the usual one


class Feature(NamedTuple):
    """The module of its `area` builds the case."""

    area: Area
    size: int  # the usual one, in `unit`s
    unit: str
    error: str  # what its accuracy figure is; lower is better
    target: float = (
        2  # times its fastest peer's speed; 1 where both make the same products or calls
    )
    needs: Literal["images", "metrics", ""] = ""
    grows: bool = True  # whether it has a large size


def _training(target: float) -> Feature:
    return Feature("models", 6000, "images", "test pixels' RMS error", target, "images")


def _geometry(size: int, unit: str, error: str, target: float = 2) -> Feature:
    return Feature("geometry", size, unit, error, target, "metrics")


RACE = Feature("models", 120, "s of pythae's training", "test NLL in nats", 4, "images", False)
FEATURES = {
    "PCA": Feature("linear", 6000, "images", "eigenvector residual", 1, "images"),
    "noisy ICA": Feature("linear", 500, "samples", "degrees from the true vectors"),
    "VAE": RACE,
    "energy prior": _training(1),
    "VampPrior": RACE,
    "IAF": RACE,
    "adversarial AE": _training(1),
    "HVAE": RACE,
    "RHVAE": RACE,
    "convolutional VAE": _training(1),
    "likelihood": Feature("models", 20, "images", "nats from quadrature", needs="images"),
    "RBF fit": _geometry(1800, "codes", "RMS error of log precision"),
    "geodesics, conformal": _geometry(200, "pairs", "miss of Exp(Log)"),
    "geodesics, pull-back": _geometry(40, "pairs", "miss of Exp(Log)"),
    "geodesics, ReLU decoder": Feature(
        "geometry", 30, "pairs", "median excess length", 5, "images"
    ),
    "distance with gradients": _geometry(200, "pairs", "error of the gradient"),
    "parallel transport": _geometry(40, "vectors", "miss of the curve's own velocity"),
    "distance matrix": _geometry(300, "codes", "median error of a distance"),
    "neighbour graph": _geometry(10_000, "codes", "median excess of a distance", 1),
    "metric from codes": _geometry(2000, "codes", "held-out NLL in nats"),
    "Exp": _geometry(1000, "vectors", "miss of the end point"),
    "Fréchet mean": _geometry(40, "codes", "mean Log over the spread", 1),
    "LAND": _geometry(120, "codes", "gap to SciPy's Logs"),
    "k-medoids": _geometry(450, "codes", "gain of the best swap"),
    "sampling": Feature("models", 100, "draws", "KS distance from quadrature", needs="images"),
    "DenseNet": Feature("classifiers", 25, "steps", "test error rate", 1, "images"),
    "3D CNN": Feature("classifiers", 25, "steps", "test error rate"),
    "cohort study": Feature("classifiers", 100, "scans", "test error rate"),
    "scan preprocessing": Feature("scans", 867_529, "voxels", "mm from the true affine"),
    "clusters": Feature("clusters", 3000, "images", "1 − ARI with the classes", needs="images"),
    "reading a table": Feature("tables", 5000, "rows", "largest error of a cell", 1),
    "planning": Feature("workflow", 200, "jobs", "jobs missing", 1),
    "job start-up": Feature("workflow", 1, "job", "largest change of a loss", 1, grows=False),
}
