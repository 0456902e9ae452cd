"""What the studies of one fixed cohort share: their arms, and the jobs of a comparison."""

from pathlib import Path
from typing import Any, get_args

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.augmentation.cohorts.settings import LECTURE_COUNTS, SearchSettings, SplitSettings
from workflow_lib.augmentation.settings import (
    BASELINE,
    EXACT,
    FULL,
    LECTURE_RHVAE,
    MIXES,
    POSTERIORS,
    REPEATED,
    SHUFFLED,
    VAE,
    WARPS,
    Arm,
    AutoencoderSettings,
    Changes,
    ClassifierName,
    Counts,
    NetworkSettings,
    Trial,
    WarpSettings,
)
from workflow_lib.models.settings import MetricSettings, ModelSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import Setup


class CohortArms(Settings):
    """Each method's numbers of added samples a class; an empty list leaves it out."""

    published: Counts = Field(LECTURE_COUNTS, description="RHVAE samples, with the real ones")
    alone: Counts = Field(LECTURE_COUNTS, description="RHVAE samples, without the real ones")
    exact: Counts = Field((), description="The RHVAE under its exact bound")
    vae: Counts = Field((2000,), description="A plain VAE with the RHVAE's networks")
    warps: Counts = Field((2000,), description="Affine and elastic warps, new in every batch")
    mixes: Counts = Field((2000,), description="Blends of two real samples of a class")
    repeated: Counts = Field(
        (10_000,), description="Real samples repeated: equal steps under network.epochs"
    )
    full: bool = Field(True, description="Real scans at full resolution, if those are kept")
    shuffled: bool = Field(True, description="A control that learns from shuffled labels")

    def listed(self, full: bool) -> tuple[Arm, ...]:
        single = {BASELINE: True, FULL: full and self.full, SHUFFLED: self.shuffled}
        counts = {REPEATED: self.repeated, LECTURE_RHVAE: self.published, EXACT: self.exact}
        counts |= {VAE: self.vae, WARPS: self.warps, MIXES: self.mixes}
        return (
            *(Arm(method=method) for method, wanted in single.items() if wanted),
            *(Arm(method=m, count=count) for m in counts for count in sorted(set(counts[m]))),
            *(Arm(method=LECTURE_RHVAE, count=n, real=False) for n in sorted(set(self.alone))),
        )


class CohortDesign(Settings):
    """The defaults are the lecture's MRI protocol where it is stated, and else ours."""

    repeats: PositiveInt = Field(20, description="Each has new generators and classifiers")
    splits: SplitSettings = SplitSettings()
    arms: CohortArms = CohortArms()
    classifier: ClassifierName = Field("CNN", description="The baseline classifier")
    network: NetworkSettings = NetworkSettings(
        epochs=100,
        checks=100,
        cycle=False,
        balanced=True,
        batch_size=8,
        learning_rate=1e-4,
        weight_decay=0,
        label_smoothing=0,
    )
    full_dense: tuple[PositiveInt, ...] = Field(
        (1300, 50), description="The baseline CNN's dense layers at full resolution"
    )
    search: SearchSettings = SearchSettings()
    generator: ModelSettings = Field(
        ModelSettings(
            latent_dim=10,
            network="convolutional",
            hidden=(16, 32, 64, 64),
            activation="relu",
            likelihood="bernoulli",
            offset=True,
            metric=MetricSettings(temperature=1.5, regularization=0.01, hidden=(4, 8, 8, 8)),
        ),
        description="Shared by the VAE and both RHVAEs; each arm sets the posterior and objective",
    )
    training: TrainingSettings = TrainingSettings(
        epochs=1000, batch_size=50, patience=50, clip_norm=1000
    )
    changes: Changes = Changes(warps=WarpSettings(linear=0.02, shift=0.02, elastic=0.02))
    export: NonNegativeInt = Field(10, description="Synthetic samples a class to write out")

    def generator_of(self, method: str) -> AutoencoderSettings:
        model = ModelSettings(**self.generator.model_dump() | POSTERIORS[method])
        return AutoencoderSettings(model=model, training=self.training)


def compare(
    design: CohortDesign,
    setup: Setup,
    name: str,
    cohort: Job,
    external: Job | None = None,
    full: bool = False,
    same_names: bool = False,
) -> dict[str, Any]:
    """The jobs that compare the arms on a cohort, as a `report.cohort_results.Comparison`.

    The cohort's folder holds `x.npy` and `participants.csv`, and if `full` also `x_full.npy`.
    """
    seeds, arms = list(setup.seeds(design.repeats)), design.arms.listed(full)
    deal = Job(
        "split_cohort",
        name,
        cohort=cohort,
        external=external,
        same_names=same_names,
        settings=design.splits,
        seeds=seeds,
    )
    shared = {"cohort": cohort, "deal": deal, "device": setup.device}
    draws = range(design.search.draws if design.classifier == "CNN" else 0)
    search = [
        Job(
            "search_cnn",
            f"{name}-{part}",
            **shared,
            network=design.network,
            search=design.search,
            draws=list(draws[part :: design.search.jobs]),
            seed=seeds[0],
        )
        for part in range(min(design.search.jobs, len(draws)))
    ]
    # Each trial's classifier, the search that sets it up, and the user's file that defines it.
    baseline = "baseline CNN" if design.classifier == "CNN" else design.classifier
    trials: dict[str, tuple[str, list[Job], Path | None]] = {
        baseline: (design.classifier, [], None)
    }
    if search:
        trials["optimised CNN"] = ("CNN", search, None)
    kept = list(trials)[-1]
    files = setup.methods("classifier", [*get_args(ClassifierName), *trials])
    trials |= {own: (own, [], file) for own, file in files.items()}
    counts = {arm.method: arm.count for arm in sorted(arms, key=lambda arm: arm.count)}

    runs, generators, samples = [], list[Job](), None
    for size in ("small", "full") if design.splits.small else ("full",):
        for repeat, seed in enumerate(seeds):
            place = shared | {"repeat": repeat, "size": size}
            context = {"dataset": name, "training set": size, "seed": seed}
            fitted = {
                method: Job(
                    "fit_generators",
                    f"{name}-{size}-s{seed}-{method}",
                    **place,
                    method=method,
                    settings=design.generator_of(method),
                    count=counts[method],
                    context=context,
                )
                for method in POSTERIORS
                if method in counts
            }
            generators += fitted.values()
            if size == "full" and not repeat and LECTURE_RHVAE in fitted and design.export:
                samples = Job(
                    "decode_cohort",
                    name,
                    cohort=cohort,
                    deal=deal,
                    generator=fitted[LECTURE_RHVAE],
                    count=design.export,
                )
            for title, (classifier, searched, own) in trials.items():
                scores = Job(
                    "classify_cohort",
                    f"{name}-{size}-s{seed}-{title}",
                    **place,
                    external=external,
                    generators=fitted,
                    search=searched,
                    trial=Trial(
                        name=title, classifier=classifier, network=design.network, arms=arms
                    ),
                    own=own,
                    changes=design.changes,
                    full_dense=None if searched else design.full_dense,
                    keep=(title, size, classifier) == (kept, "full", "CNN"),
                    context=context | {"classifier": title},
                )
                runs.append({"classifier": title, "size": size, "repeat": repeat, "scores": scores})
    return {
        "name": name,
        "cohort": cohort,
        "external": external,
        "deal": deal,
        "seeds": seeds,
        "runs": runs,
        "generators": generators,
        "search": search,
        "samples": samples,
    }
