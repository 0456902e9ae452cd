"""Both metrics on simulated surfaces (metric paper, sections 5.2 and 6.2, App. D and E.3)."""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from workflow_lib.data.surface_settings import Surface, SurfaceSettings
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.models.settings import ADAM, ModelSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Settings, Several
from workflow_lib.studies.shared.members import repeated, soap
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study
from workflow_lib.studies.surfaces.settings import (
    REGULARISED,
    SIMILAR,
    UNREGULARISED,
    ComparisonSettings,
)


class SurfacesSettings(Settings):
    """The defaults are the paper's, where it states them."""

    surfaces: Several[Surface] = Field(("plain", "hole", "ball"), description="The data sets")
    data: SurfaceSettings = SurfaceSettings()
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 128), min_length=1, description="Widths of the tanh layers"
    )
    weight: PositiveFloat | None = Field(
        1.0, description="Of the regulariser in a second set of VAEs; null for none"
    )
    repeats: PositiveInt = Field(5, description="VAEs for each surface, from different seeds")
    warm_up: NonNegativeInt = Field(
        25, description="First epochs with a weak divergence; without, a latent axis may go unused"
    )
    training: TrainingSettings = ADAM
    comparison: ComparisonSettings = ComparisonSettings()


def plan(settings: SurfacesSettings, setup: Setup) -> dict[str, Any]:
    parts: dict[str, Any] = {"hidden": settings.hidden, "prior": "energy"}
    kinds = {UNREGULARISED: ModelSettings(**parts)}
    if settings.weight:
        kinds[REGULARISED] = ModelSettings(**parts, regulariser="metric", weight=settings.weight)
    setup.data["Simulated surfaces in three dimensions."] = None
    runs = {}
    for surface in settings.surfaces:
        data = Job("make_surface", surface, surface=surface, settings=settings.data, seed=0)
        context: Context = {"dataset": surface}
        models = repeated(
            surface,
            data,
            kinds,
            settings.training,
            settings.repeats,
            context,
            setup,
            warm_up=settings.warm_up,
        )
        comparison = Job(
            "compare_metrics",
            surface,
            data=data,
            context=context,
            models=models,
            settings=settings.comparison,
            centre=settings.data.centre(surface),
            local=surface == "plain",
        )
        runs[surface] = {"data": data, "models": models, "comparison": comparison}
    return {"runs": runs}


_FIGURE_3 = f"{METRIC_PAPER}, section 6.2, Figs. 3 and 10"
_FIGURE_8 = f"{METRIC_PAPER}, Props. 1, D.1 and D.2, App. E.3, Fig. 8"
_FIGURE_9 = f"{METRIC_PAPER}, App. E.3, Fig. 9"
_GAP = "median gap between the two metrics' paths, over the chord"
_LENGTHS = "median relative difference of the two metrics' lengths, mid-surface"

CLAIMS = {
    "plain_similar": Claim(
        text="On the plain surface the two metrics give similar shortest paths",
        source=_FIGURE_3,
        published="similar curves",
        quantity=_GAP,
        below=SIMILAR,
        evidence="paths",
    ),
    "hole_similar": Claim(
        text="Around a hole the two metrics give similar shortest paths",
        source=_FIGURE_3,
        published="similar, except for a few outliers",
        quantity=_GAP,
        below=SIMILAR,
        evidence="paths",
    ),
    "hole_avoided": Claim(
        text="Under both metrics shortest paths avoid a hole",
        source=f"{METRIC_PAPER}, sections 5.2 and 6.2, Figs. 1 and 3",
        published="paths avoid regions of zero density",
        quantity="paths that cross the centre over straight lines that do, the worse metric",
        below=0.5,
        evidence="paths",
    ),
    "ball_opposite": Claim(
        text="A dense, noisy ball attracts conformal paths and repels pull-back paths",
        source=_FIGURE_3,
        published="exactly the opposite behaviour",
        quantity="the lesser of the conformal paths' excess and the pull-back's shortfall in the "
        "share that cross the ball, against straight lines",
        above=0,
        evidence="paths",
    ),
    "ball_differs": Claim(
        text="With a ball, more paths differ between the metrics than with a hole",
        source=_FIGURE_3,
        published="many, against a few outliers",
        quantity=f"share of pairs whose gap is over {SIMILAR} of the chord, ball minus hole",
        above=0,
        evidence="paths",
    ),
    "wide_certain": Claim(
        text="Widening the RBF kernels by 1.5 makes the pull-back's uncertainty term nearly zero",
        source=_FIGURE_8,
        published="nearly zero",
        quantity="mean share of that term in the metric's trace, mid-surface",
        below=0.05,
        evidence="lengths",
    ),
    "wide_straight": Claim(
        text="With a uniform prior and constant uncertainty, both metrics' paths are straight",
        source=_FIGURE_8,
        published="approximately straight lines",
        quantity="median gap between path and chord, over the chord, mid-surface, the worse metric",
        below=0.05,
        evidence="lengths",
    ),
    "wide_equal": Claim(
        text="With widened kernels the two metrics give equal lengths",
        source=_FIGURE_8,
        published="approximately equal",
        quantity=_LENGTHS,
        below=0.1,
        evidence="lengths",
    ),
    "narrow_unequal": Claim(
        text="With unwidened kernels the two metrics' lengths differ",
        source=_FIGURE_9,
        published="not similar",
        quantity=_LENGTHS,
        above=0.1,
        evidence="lengths",
    ),
    "narrow_bent": Claim(
        text="With unwidened kernels the pull-back's paths are not straight",
        source=_FIGURE_9,
        published="not straight lines",
        quantity="median gap between path and chord, mid-surface, unwidened over widened",
        above=1,
        ratio=True,
        evidence="lengths",
    ),
    "near_similar": Claim(
        text="With unwidened kernels the paths are still similar when their ends are close",
        source=_FIGURE_9,
        published="similar for very close points",
        quantity=f"{_GAP}, for the closest quarter of the pairs mid-surface",
        below=SIMILAR,
        evidence="lengths",
    ),
    "wide_leaks": Claim(
        text="Wider kernels let pull-back paths move where there are no codes",
        source=f"{METRIC_PAPER}, App. E.3",
        published="stated, not measured",
        quantity="share of the pull-back's paths that cross the hole, widened minus unwidened",
        above=0,
        evidence="paths",
        needs="the width of the paper's wider kernels, or a run with `comparison` at several",
    ),
    "regulariser": Claim(
        text="A pointwise regulariser makes the two metrics more similar",
        source=f"{METRIC_PAPER}, section 5.2, App. A",
        published="suggested, not run",
        quantity="mean gap between their paths, regularised over not, averaged over the surfaces",
        below=1,
        ratio=True,
        evidence="regulariser",
    ),
}

STUDY = Study(
    About(
        name="surfaces",
        title="Where the two metrics agree, on simulated surfaces",
        question="Does the prior's metric give the same shortest paths as the decoder's?",
        description=(
            "The conformal metric is meant to stand in for the pull-back. This study joins the same "
            "codes under both, for a gently curved surface, one with a hole, and one with a dense, "
            "noisy ball. It also measures the regulariser that the paper suggests for drawing the "
            f"metrics together ({METRIC_PAPER}, sections 5.2 and 6.2). All data are simulated."
        ),
        claims=CLAIMS,
    ),
    SurfacesSettings,
    {
        "reference": {"repeats": 8, "training": {"epochs": 150}},
        "laptop": {
            "data": {"points": 1000},
            "hidden": [64, 64],
            "repeats": 1,
            "training": {
                "epochs": 40,
                "batch_size": 128,
                "learning_rate": 0.003,
            },  # SOAP loses an axis
            "comparison": {"pairs": 24, "precision": {"centres": 50}},
        },
        "smoke": {
            "surfaces": ["plain"],
            "data": {"points": 200},
            "hidden": [16],
            "repeats": 1,
            "warm_up": 30,
            "training": soap(5, 128, 0.003),
            "comparison": {"pairs": 4, "precision": {"centres": 8, "bandwidth_scale": 3}},
        },
    },
    plan,
)
