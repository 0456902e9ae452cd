"""Error against time for this project's geodesic solver and its peers."""

from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.evaluation.settings import LENGTHS, METRICS, OURS, Entry, PairSettings
from workflow_lib.models.settings import ModelSettings, PrecisionSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Several
from workflow_lib.studies.shared.latent_metrics import CHAIN_SCALES, ChainSettings, chains
from workflow_lib.studies.shared.members import one_model, soap
from workflow_lib.studies.shared.study import Setup, Study

# VAEs of the kind that users bring. Their metric is the decoder's plain pull-back.
DecoderName = Literal["relu-2", "relu-16", "convolutional-32"]
_RELU: dict[str, Any] = {"activation": "relu", "likelihood": "bernoulli"}
DECODERS: dict[DecoderName, tuple[str, ModelSettings]] = {
    "relu-2": ("ReLU decoder", ModelSettings(latent_dim=2, hidden=(256, 128), **_RELU)),
    "relu-16": ("ReLU decoder", ModelSettings(latent_dim=16, hidden=(256, 128), **_RELU)),
    "convolutional-32": (
        "convolutional decoder",
        ModelSettings(latent_dim=32, network="convolutional", hidden=(16, 32), **_RELU),
    ),
}


class SolversSettings(ChainSettings):
    """The models are those of the geodesics study, and are shared with it."""

    # With the paper's narrow kernels few solves converge, so errors could not be compared.
    precision: PrecisionSettings = PrecisionSettings(bandwidth_scale=2.5)
    points_per_class: int = Field(
        10, ge=2, description="Pairs are drawn among these, across classes too"
    )
    pairs: PositiveInt = Field(90, description="Pairs a problem")
    serial_pairs: PositiveInt = Field(
        90, description="Of those, for solvers that take one at a time"
    )
    slow_pairs: PositiveInt = Field(
        90, description="Likewise, under the pull-back or your own metric"
    )
    sweep_dims: tuple[PositiveInt, ...] = Field(
        (2, 3, 5, 10), description="d for which the first repeat tries all settings"
    )
    decoders: tuple[DecoderName, ...] = Field(
        tuple(DECODERS), description="VAEs with ReLU decoders, by kind and d, on 5,000 digits"
    )
    decoder_training: TrainingSettings = TrainingSettings(**soap(8, 200, 0.005))
    decoder_pairs: PositiveInt = Field(30, description="Pairs under each of those")
    batch_sizes: Several[PositiveInt] = Field(
        (1000, 10_000, 100_000), description="Pairs in the test of scaling"
    )


def _ours(tolerance: float, suffix: str = "", order: int | None = None, **more: Any) -> Entry:
    options = {"tolerance": tolerance} | ({"order": order} if order else {})
    return Entry(solver=OURS, setting=f"tolerance {tolerance:g}{suffix}", options=options, **more)


def _stochman(nodes: int, grid: int, steps: int, **more: Any) -> Entry:
    options = {"nodes": nodes, "grid": grid, "steps": steps}
    setting = f"{nodes} nodes, {steps} steps"
    return Entry(solver="stochman", setting=setting, options=options, dtype="float32", **more)


# The runs of our solver that the others are compared with, by the name of their form.
FORMS = {
    "float32": _ours(1e-3, ", float32", dtype="float32", default=True),
    "float64": _ours(1e-3, default=True),
    "callable": _ours(1e-3, ", callable", as_callable=True, default=True),
}
LENGTHS_ONLY = [
    _ours(tolerance, LENGTHS, 1, dtype="float32") for tolerance in (0.1, 0.03, 0.01, 0.005, 0.003)
]
STOCHMAN = _stochman(5, 20, 150, default=True)
# The last is a long solve, whose lengths the others are compared with.
ON_DECODERS = [FORMS["float32"], STOCHMAN, *LENGTHS_ONLY, _ours(2e-4, LENGTHS, 1, dtype="float32")]
PLANE = "half-plane"
BUILT_IN = {
    "metric": (*METRICS, PLANE, *(kind for kind, _ in DECODERS.values())),
    "solver": (OURS, "SciPy", "stochman", "geomstats"),
}


def _entries(settings: SolversSettings, metric: str, sweep: bool) -> list[Entry]:
    limit = settings.serial_pairs if metric in ("conformal", PLANE) else settings.slow_pairs

    def scipy(tolerance: float, **more: Any) -> Entry:
        return Entry(
            solver="SciPy",
            setting=f"tolerance {tolerance:g}",
            options={"tolerance": tolerance},
            limit=limit,
            **more,
        )

    def geomstats(nodes: int, **more: Any) -> Entry:
        return Entry(
            solver="geomstats",
            setting=f"{nodes} nodes",
            options={"nodes": nodes},
            limit=settings.slow_pairs,
            **more,
        )

    entries = [FORMS["float32"], FORMS["float64"]]
    if metric == "conformal":
        entries.append(FORMS["callable"])
    entries += [scipy(1e-3, default=True), STOCHMAN, *LENGTHS_ONLY]
    if sweep:
        entries += [_ours(1e-1), _ours(1e-2), _ours(1e-5), scipy(1e-1), scipy(1e-2)]
        entries += [
            _stochman(5, 20, 40),
            _stochman(8, 40, 300),
            geomstats(25),
            geomstats(100, default=True),
        ]
    return entries


def _races(
    label: str, problem: dict[str, Any], entries: list[Entry], own_solvers: dict[str, Path]
) -> list[Job]:
    """The built-in solvers' job, and one for each of the user's, so that an edit reruns no other."""
    jobs = [rivals := Job("compare_solvers", label, **problem, entries=entries)]
    for name, file in own_solvers.items():
        own = {"entries": [Entry(solver=name, setting="own", options={}, default=True)]}
        jobs.append(
            Job(
                "compare_solvers",
                f"{label}-{name}",
                **problem,
                **own,
                own_solver=file,
                rivals=rivals,
            )
        )
    return jobs


def plan(settings: SolversSettings, setup: Setup) -> dict[str, Any]:
    pairs = PairSettings(
        points_per_class=settings.points_per_class, across_classes=True, count=settings.pairs
    )
    models = chains(settings, setup)
    own_metrics = setup.methods("metric", BUILT_IN["metric"])
    own_solvers = setup.methods("solver", BUILT_IN["solver"])
    problems: list[tuple[str, Job | None, str, Context]] = [
        (chain.label, chain.metrics, metric, chain.context)
        for chain in models
        for metric in (*METRICS, *own_metrics)
    ]
    for seed in setup.seeds(settings.repeats):
        problems.append(
            (f"seed{seed}", None, PLANE, {"dataset": "simulated", "d": 2, "seed": seed})
        )
    races: list[Job] = []
    for label, metrics, metric, context in problems:
        sweep = context["seed"] == setup.config.seed and context["d"] in settings.sweep_dims
        problem: dict[str, Any] = {
            "metrics": metrics,
            "pairs": pairs,
            "context": context | {"metric": metric},
            "own_metric": own_metrics.get(metric),
        }
        entries = _entries(settings, metric, sweep and metric not in own_metrics)
        races += _races(f"{label}-{metric}", problem, entries, own_solvers)
    for seed, name in product(setup.seeds(settings.repeats), settings.decoders):
        (kind, parts), label = DECODERS[name], f"{name}-seed{seed}"
        images = setup.prepared("mnist-5k")
        problem = {
            "metrics": one_model(label, images, parts, settings.decoder_training, seed, setup),
            "pairs": pairs.model_copy(update={"count": settings.decoder_pairs}),
            "context": {"dataset": "mnist-5k", "d": parts.latent_dim, "seed": seed, "metric": kind},
            "decoder": True,
        }
        races += _races(label, problem, ON_DECODERS, own_solvers)
    first = models[0]
    batches = [
        Job(
            "solve_many",
            f"{first.label}-{count}",
            metrics=first.metrics,
            count=count,
            context=first.context,
            device=setup.device,
        )
        for count in settings.batch_sizes
    ]
    forms = {form: entry.setting for form, entry in FORMS.items()}
    return {"races": races, "batches": batches, "forms": forms, "own": list(own_solvers)}


STUDY = Study(
    About(
        name="solvers",
        title="Geodesic solvers: error against time",
        question="How fast and how accurate is the geodesic solver, beside its peers?",
        featured=True,
        description=(
            "latentbench's solver, SciPy's collocation, stochman's splines and geomstats' path "
            "straightening join the same pairs under learned conformal and pull-back metrics, under "
            "ReLU and convolutional decoders, and in the hyperbolic half-plane. "
            "All solvers of one problem run in one process, on one "
            "CPU thread, from straight lines, and one scorer measures their curves."
        ),
    ),
    SolversSettings,
    {
        "reference": CHAIN_SCALES["reference"]
        | {
            "serial_pairs": 30,
            "slow_pairs": 3,
            "sweep_dims": [2],
            "batch_sizes": [1000, 10_000, 50_000],
        },
        "laptop": CHAIN_SCALES["laptop"]
        | {
            "latent_dims": [2, 5],
            "pairs": 60,
            "serial_pairs": 10,
            "slow_pairs": 1,
            "sweep_dims": [2],
            "decoders": ["relu-16"],
            "decoder_pairs": 16,
            "batch_sizes": [1000, 4000],
        },
        "smoke": CHAIN_SCALES["smoke"]
        | {
            "latent_dims": [2],
            "pairs": 3,
            "serial_pairs": 1,
            "slow_pairs": 1,
            "sweep_dims": [2],
            "decoders": ["relu-16"],
            "decoder_training": {"epochs": 1},
            "decoder_pairs": 2,
            "batch_sizes": [100],
        },
    },
    plan,
)
