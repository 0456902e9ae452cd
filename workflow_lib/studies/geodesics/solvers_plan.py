"""Error against time for this project's geodesic solver and its peers."""

from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.evaluation.settings import METRICS, OURS, Entry, PairSettings
from workflow_lib.models.settings import PrecisionSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Several
from workflow_lib.studies.shared.latent_metrics import CHAIN_SCALES, ChainSettings, chains
from workflow_lib.studies.shared.study import Setup, Study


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
    batch_sizes: Several[PositiveInt] = Field(
        (1000, 10_000, 100_000), description="Pairs in the test of scaling"
    )


def _ours(tolerance: float, suffix: str = "", **more: Any) -> Entry:
    setting = f"tolerance {tolerance:g}{suffix}"
    return Entry(solver=OURS, setting=setting, options={"tolerance": tolerance}, **more)


# The runs of our solver that the others are compared with, by the name of their form.
FORMS = {
    "float32": _ours(1e-3, ", float32", dtype="float32", default=True),
    "float64": _ours(1e-3, default=True),
    "callable": _ours(1e-3, ", callable", as_callable=True, default=True),
}
PLANE = "half-plane"
BUILT_IN = {"metric": (*METRICS, PLANE), "solver": (OURS, "SciPy", "stochman", "geomstats")}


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

    def stochman(nodes: int, grid: int, steps: int, **more: Any) -> Entry:
        options = {"nodes": nodes, "grid": grid, "steps": steps}
        return Entry(
            solver="stochman",
            setting=f"{nodes} nodes, {steps} steps",
            options=options,
            dtype="float32",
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
    entries += [scipy(1e-3, default=True), stochman(5, 20, 150, default=True)]
    if sweep:
        entries += [_ours(1e-1), _ours(1e-2), _ours(1e-5), scipy(1e-1), scipy(1e-2)]
        entries += [
            stochman(5, 20, 40),
            stochman(8, 40, 300),
            geomstats(25),
            geomstats(100, default=True),
        ]
    return entries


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
    races = []
    for label, metrics, metric, context in problems:
        sweep = context["seed"] == setup.config.seed and context["d"] in settings.sweep_dims
        problem = {
            "metrics": metrics,
            "pairs": pairs,
            "context": context | {"metric": metric},
            "own_metric": own_metrics.get(metric),
        }
        entries = _entries(settings, metric, sweep and metric not in own_metrics)
        races.append(
            rivals := Job("compare_solvers", f"{label}-{metric}", **problem, entries=entries)
        )
        for name, file in own_solvers.items():  # a job each, so that an edit reruns no other
            entry = Entry(solver=name, setting="own", options={}, default=True)
            own = {"entries": [entry], "own_solver": file, "rivals": rivals}
            races.append(Job("compare_solvers", f"{label}-{metric}-{name}", **problem, **own))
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
        description=(
            "latentbench's solver, SciPy's collocation, stochman's splines and geomstats' path "
            "straightening join the same pairs under learned conformal and pull-back metrics, and "
            "in the hyperbolic half-plane. All solvers of one problem run in one process, on one "
            "CPU thread, from straight lines, and one scorer measures their curves."
        ),
    ),
    SolversSettings,
    {
        "reference": CHAIN_SCALES["reference"]
        | {"serial_pairs": 30, "slow_pairs": 3, "sweep_dims": [2, 5]},
        "laptop": CHAIN_SCALES["laptop"]
        | {
            "latent_dims": [2, 5],
            "serial_pairs": 15,
            "slow_pairs": 2,
            "sweep_dims": [2],
            "batch_sizes": [1000, 10_000],
        },
        "smoke": CHAIN_SCALES["smoke"]
        | {
            "latent_dims": [2],
            "pairs": 3,
            "serial_pairs": 1,
            "slow_pairs": 1,
            "sweep_dims": [2],
            "batch_sizes": [100],
        },
    },
    plan,
)
