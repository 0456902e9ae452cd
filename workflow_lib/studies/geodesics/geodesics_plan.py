"""Robustness and efficiency of the two latent metrics (metric paper, section 6.3, App. E.4)."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.evaluation.settings import ACCURATE, METRICS, OURS, PAPER_SOLVER, PairSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.shared.latent_metrics import CHAIN_SCALES, Chain, ChainSettings, chains
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study


class GeodesicsSettings(ChainSettings):
    """The defaults are the paper's, where it states them."""

    points_per_class: int = Field(10, ge=2, description="Geodesics join each two within a class")
    box_samples: PositiveInt = Field(10_000, description="Uniform draws in the codes' bounding box")
    paper_tolerance: PositiveFloat = Field(
        0.1, description="SciPy's tolerance in the authors' code"
    )
    tolerance: float = Field(1e-3, gt=0, lt=1, description="For our solver, and SciPy beside it")
    pullback_pairs: PositiveInt | None = Field(
        None, description="Pairs under the pull-back metric and your own; null for all"
    )
    slow_pairs: PositiveInt | None = Field(None, description="Of those, the pairs that SciPy gets")


def _solutions(settings: GeodesicsSettings, chain: Chain, metric: str) -> dict[str, Job]:
    """Each solver's job on one metric."""
    label = f"{chain.label}-{metric}"
    count, limit = (
        (settings.pullback_pairs, settings.slow_pairs) if metric == "pull-back" else (None, None)
    )
    problem = {
        "metrics": chain.metrics,
        "metric": metric,
        "pairs": PairSettings(points_per_class=settings.points_per_class, count=count),
        "seed": chain.context["seed"],
    }
    jobs = {
        OURS: Job("solve", label, **problem, tolerance=settings.tolerance),
        PAPER_SOLVER: Job(
            "solve_bvp", label, **problem, tolerance=settings.paper_tolerance, limit=limit
        ),
    }
    if metric == "conformal":
        jobs[ACCURATE] = Job(
            "solve_bvp", label, **problem, tolerance=settings.tolerance, limit=None
        )
    return jobs


def _own(settings: GeodesicsSettings, chain: Chain, name: str, file: Path) -> Job:
    return Job(
        "measure_own_metric",
        f"{chain.label}-{name}",
        metrics=chain.metrics,
        file=file,
        samples=settings.box_samples,
        pairs=PairSettings(
            points_per_class=settings.points_per_class, count=settings.pullback_pairs
        ),
        limit=settings.slow_pairs,
        tolerance=settings.tolerance,
        paper_tolerance=settings.paper_tolerance,
        context=chain.context | {"metric": name},
    )


def plan(settings: GeodesicsSettings, setup: Setup) -> dict[str, Any]:
    runs, own = [], setup.methods("metric", METRICS)
    for chain in chains(settings, setup):
        solutions = {metric: _solutions(settings, chain, metric) for metric in METRICS}
        shared = {"metrics": chain.metrics, "context": chain.context}
        run = {
            "context": chain.context,
            "model": chain.model,
            "magnification": Job("magnify", chain.label, **shared, samples=settings.box_samples),
            "solutions": solutions,
            "scores": [
                Job(
                    "score_curves",
                    f"{chain.label}-{metric}",
                    **shared,
                    metric=metric,
                    solutions=jobs,
                )
                for metric, jobs in solutions.items()
            ],
        }
        run["own"] = {name: _own(settings, chain, name, file) for name, file in own.items()}
        if chain.context["seed"] == setup.config.seed:  # the figures show the first repeat
            curves = {metric: jobs[OURS] for metric, jobs in solutions.items()}
            run["images"] = Job(
                "interpolate", chain.label, data=chain.data, model=chain.model, curves=curves
            )
            if chain.context["d"] == 2:
                seed = chain.context["seed"]
                run["explored"] = Job(
                    "explore", chain.label, data=chain.data, metrics=chain.metrics, seed=seed
                )
        runs.append(run)
    return {"data": chain.data, "runs": runs}


_FIGURE_4 = f"{METRIC_PAPER}, section 6.3, Fig. 4"
_APPENDIX = f"{METRIC_PAPER}, App. E.4"
_DEPTH = "powers of ten from the median to the largest magnification factor on the codes"

CLAIMS = {
    "conformal_stable": Claim(
        text="The conformal metric's magnification factor on the codes stays stable as d grows",
        source=_FIGURE_4,
        published="stable from d = 2 to 10",
        quantity=f"{_DEPTH}, highest minus lowest d",
        below=1,
        evidence="magnification",
    ),
    "pullback_unstable": Claim(
        text="The pull-back metric's magnification factor becomes extreme on some codes as d grows",
        source=_FIGURE_4,
        published="very high on some codes at d = 10",
        quantity=f"{_DEPTH}, highest minus lowest d",
        above=1,
        evidence="magnification",
    ),
    "pullback_bimodal": Claim(
        text="In high dimension the pull-back's magnification factor on the codes has two modes",
        source=_APPENDIX,
        published="two modes at d = 10",
        quantity="Ashman's D of two Gaussians fitted to its logarithm, at the highest d",
        above=2,
        evidence="magnification",
    ),
    "small_near_codes": Claim(
        text="The conformal metric is small only near the codes",
        source=f"{_APPENDIX}, Fig. 11",
        published="larger in the bounding box than on the codes",
        quantity="powers of ten from the median on the codes to the median in the box, least over d",
        above=0,
        evidence="magnification",
    ),
    "box_empties": Claim(
        text="The conformal metric is large in more of the bounding box as d grows",
        source=f"{_APPENDIX}, Fig. 11",
        published="more empty space in higher dimension",
        quantity="share of the box with a magnification factor above 1, highest minus lowest d",
        above=0,
        evidence="magnification",
    ),
    "conformal_faster": Claim(
        text="SciPy finds shortest paths faster under the conformal metric than under the pull-back",
        source=_FIGURE_4,
        published="highly efficient against very slow",
        quantity="log10 of the pull-back's time over the conformal's on the same pairs, least over d",
        above=0,
        evidence="efficiency",
    ),
    "pullback_fails": Claim(
        text="SciPy often fails under the pull-back metric",
        source=_FIGURE_4,
        published="> 25%",
        quantity="share of pairs that fail from both starts, at the highest d",
        above=0.25,
        evidence="efficiency",
    ),
    "conformal_direct": Claim(
        text="Under the conformal metric SciPy needs no graph start",
        source=_APPENDIX,
        published="solved directly from the straight line",
        quantity="share of pairs that fail from the straight line, over all d",
        below=0.05,
        evidence="solvers",
    ),
    "no_extreme_prior": Claim(
        text="No training code has an extreme prior density",
        source=_APPENDIX,
        published="comparable values, none nearly zero",
        quantity=f"{_DEPTH}, under the conformal metric, largest over d",
        below=2,
        evidence="magnification",
    ),
    "conformal_scales": Claim(
        text="Under the conformal metric SciPy stays efficient as d grows",
        source=_FIGURE_4,
        published="highly efficient, even when d increases",
        quantity="log10 of the time at the highest d over that at the lowest",
        below=1,
        evidence="efficiency",
    ),
    "graph_helps": Claim(
        text="The graph curve is often a good enough start for SciPy",
        source=f"{METRIC_PAPER}, App. E.1",
        published="in many cases",
        quantity="share of conformal pairs that it solves, of those that fail from the straight line",
        above=0.25,
        evidence="solvers",
    ),
    "uncertainty_dominates": Claim(
        text="The pull-back's extreme values come from its RBF uncertainty term",
        source=_FIGURE_4,
        published="the second term becomes large",
        quantity="its share of the trace on the ten most magnified codes, at the highest d",
        above=0.5,
        evidence="magnification",
    ),
    "equation_cheaper": Claim(
        text="The geodesic equation is cheaper to evaluate under the conformal metric",
        source=f"{METRIC_PAPER}, sections 5 and 6.3, App. E.4",
        published="significantly",
        quantity="the pull-back's time over the conformal's, least over d",
        above=2,
        evidence="magnification",
        ratio=True,
    ),
}

STUDY = Study(
    About(
        name="geodesics",
        title="Geodesics under the conformal and pull-back metrics",
        question="Are shortest paths easier to find under the prior's metric than under the decoder's?",
        featured=True,
        description=(
            "A VAE with an energy-based prior gives two metrics on its latent space: a conformal "
            "one that is small where the prior is dense, and the pull-back of its Gaussian "
            "decoder. This study compares their magnification factors, and the time and failures "
            "of solvers that join codes of one class by shortest paths, as the latent dimension "
            f"d grows ({METRIC_PAPER}, section 6.3)."
        ),
        claims=CLAIMS,
    ),
    GeodesicsSettings,
    {
        "reference": CHAIN_SCALES["reference"]
        | {"repeats": 6, "pullback_pairs": 12, "slow_pairs": 3},
        "laptop": CHAIN_SCALES["laptop"]
        | {"points_per_class": 7, "box_samples": 3000, "pullback_pairs": 8, "slow_pairs": 1},
        "smoke": CHAIN_SCALES["smoke"]
        | {"pullback_pairs": 3, "slow_pairs": 1, "points_per_class": 3, "box_samples": 500},
    },
    plan,
)
