"""LAND mixtures under the two latent metrics (metric paper, section 6.4, App. E.5)."""

from functools import partial
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.evaluation.settings import METRICS
from workflow_lib.settings import Several, merged
from workflow_lib.studies.land import settings as kinds
from workflow_lib.studies.land.jobs import SMOKE_MIXTURE, mixture_jobs
from workflow_lib.studies.land.settings import MixtureSettings
from workflow_lib.studies.shared.latent_metrics import CHAIN_SCALES, ChainSettings, chains
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study


class LandSettings(ChainSettings):
    """The defaults are the paper's, where it states them."""

    latent_dims: Several[PositiveInt] = Field((2,), description="One VAE for each d")
    mixture: MixtureSettings = MixtureSettings()
    pullback: int = Field(5, ge=0, description="Repeats that also fit under the pull-back metric")
    all_codes: int = Field(5, ge=0, description="Repeats that also fit all codes, unquantised")
    scipy_share: float = Field(
        0.1, ge=0, le=1, description="Share of a fit's geodesics timed on SciPy; 0 for no timing"
    )
    paper_tolerance: PositiveFloat = Field(
        0.1, description="SciPy's tolerance in the authors' code"
    )


def plan(settings: LandSettings, setup: Setup) -> dict[str, Any]:
    jobs_of = partial(mixture_jobs, chains(settings, setup), settings=settings.mixture, setup=setup)
    jobs = jobs_of(
        kinds.FITS, scipy_share=settings.scipy_share, scipy_tolerance=settings.paper_tolerance
    )
    jobs += jobs_of([kinds.LAND_PULLBACK], repeats=settings.pullback)
    jobs += jobs_of([kinds.LAND_ALL], repeats=settings.all_codes)
    for name, file in setup.methods("metric", METRICS).items():
        jobs += jobs_of([kinds.Fit(metric=name), *kinds.best_fits(name)], own={name: file})
    return {"mixtures": jobs}


_FIGURE_5 = f"{METRIC_PAPER}, section 6.4, Fig. 5"
_APPENDIX = f"{METRIC_PAPER}, App. E.5"
_PULLBACK = "fits under the pull-back metric, of many minutes each, as at the paper scale"

CLAIMS = {
    "conformal_adapts": Claim(
        text="A LAND mixture adapts better to the codes under the conformal metric than under the "
        "pull-back",
        source=_FIGURE_5,
        published="adapts better, by eye",
        quantity="log-likelihood of a test code, conformal minus pull-back, in nats",
        evidence="scores",
        above=0,
        needs=_PULLBACK,
    ),
    "precisions_underestimated": Claim(
        text="Under the pull-back metric a LAND mixture underestimates its precisions",
        source=_APPENDIX,
        published="overestimated covariances",
        quantity="log10 of the test codes' median vᵀΓv, pull-back over conformal",
        evidence="scores",
        below=0,
        needs=_PULLBACK,
    ),
    "conformal_faster": Claim(
        text="A LAND mixture is faster to fit under the conformal metric than under the pull-back",
        source=_FIGURE_5,
        published="10 minutes against 2 hours",
        quantity="log10 of the pull-back's time over the conformal's",
        evidence="scores",
        above=0,
        needs=_PULLBACK,
    ),
    "all_codes_prohibitive": Claim(
        text="Fitting a LAND mixture to all codes is too slow, so they must be quantised",
        source=_APPENDIX,
        published="prohibited; 120 centres take 10 minutes",
        quantity="minutes for all codes, on latentbench's solver",
        evidence="scores",
        above=10,
    ),
}

_SMOOTH = {"latent_dims": [2], "precision": {"bandwidth_scale": 2.5}}

STUDY = Study(
    About(
        name="land",
        title="LAND mixtures under the conformal and pull-back metrics",
        description=(
            "A locally adaptive normal distribution (LAND) is a Gaussian in the Logs at its mean. "
            "This study fits mixtures of them to a VAE's codes under both latent metrics, and "
            "compares them with a Gaussian mixture (GMM) on held-out codes "
            f"({METRIC_PAPER}, section 6.4)."
        ),
        question="Does a mixture that bends with the metric beat a Gaussian mixture?",
        claims=CLAIMS,
    ),
    LandSettings,
    {
        "reference": CHAIN_SCALES["reference"]
        | {
            "latent_dims": [2],
            "mixture": {
                "sample": 1000,
                "nodes": 1024,
                "centre_nodes": 512,
                "steps": 4,
                "pullback_elements": 32,
                "test_points": 400,
                "resolution": 40,
            },
            "pullback": 0,  # under the paper's kernels a fit takes many minutes
            "scipy_share": 0.02,
        },
        "laptop": merged(CHAIN_SCALES["laptop"], _SMOOTH)
        | {
            "pullback": 0,
            "mixture": {
                "sample": 250,
                "nodes": 512,
                "steps": 2,
                "test_points": 150,
                "resolution": 24,
            },
            "all_codes": 0,
            "scipy_share": 0.005,
        },
        "smoke": merged(CHAIN_SCALES["smoke"], _SMOOTH)
        | {"mixture": SMOKE_MIXTURE, "pullback": 0, "all_codes": 0, "scipy_share": 0},
    },
    plan,
)
