"""What the augmentation studies share: their arms, their generators and the jobs of one repeat."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    EXACT,
    LECTURE_RHVAE,
    MORPHS,
    NO_GENERATOR,
    POSTERIORS,
    RHVAE,
    SAMPLER_OF,
    VAE,
    WARPS,
    Arm,
    AutoencoderSettings,
    Changes,
    Counts,
    DrawSettings,
    MorphSettings,
    NetworkSettings,
    Trial,
)
from workflow_lib.models.catalogue import SAMPLERS
from workflow_lib.models.settings import (
    FlowSettings,
    ModelSettings,
    SamplingSettings,
    TrainingSettings,
)
from workflow_lib.pipeline.config import ConfigError, unknown
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Scale, Settings
from workflow_lib.studies.shared.members import member, own_samplers
from workflow_lib.studies.shared.study import Setup

WARPED = f"{RHVAE} + warps"


class FamilyArm(Settings):
    """Any model of the VAE family with any sampler; either may be the user's own."""

    model: str = Field(description="Its name")
    sampler: str = Field("prior", description="Its name")
    counts: Counts = Field((200, 2000), description="Added samples a class")

    @property
    def method(self) -> str:
        return f"{self.model}, {self.sampler}"


class Comparison(Settings):
    """The arms that are compared with the baseline, and the effort spent on each.

    A method lists its numbers of added samples a class; an empty list leaves it out.
    """

    basic: tuple[Annotated[int, Field(ge=2)], ...] = Field(
        (5, 10, 15), description="Basic augmentation: factors on the training set's size"
    )
    vae: Counts = Field((200, 2000), description="A plain VAE with the RHVAE's networks")
    published: Counts = Field((200, 500, 1000, 2000), description="RHVAE, published objective")
    exact: Counts = Field((200, 500, 1000, 2000), description="RHVAE, exact bound")
    rhvae: Counts = Field((2000,), description="The `covering` RHVAE, with the covering sampler")
    warps: Counts = Field((2000,), description="Affine and elastic warps, new in every batch")
    morphs: Counts = Field((2000,), description="Warped morphs, and as many warped real samples")
    warped: Counts = Field((2000,), description="The same with the samples of `rhvae`")
    family: tuple[FamilyArm, ...] = Field((), description="Further arms: model, sampler and counts")
    network: NetworkSettings = NetworkSettings()
    test_size: PositiveInt | None = Field(None, description="Test samples scored; null for all")

    def trial(
        self, name: str, classifier: str, synthetic_only: bool = False, **recipe: object
    ) -> Trial:
        """With `synthetic_only`, each VAE also gets arms without the real samples.

        `recipe` replaces some of the network's settings.
        """
        counts = {BASELINE: (0,), BASIC: self.basic, VAE: self.vae, LECTURE_RHVAE: self.published}
        counts |= {EXACT: self.exact, RHVAE: self.rhvae, WARPS: self.warps, MORPHS: self.morphs}
        counts[WARPED] = self.warped
        for arm in self.family:
            counts[arm.method] = counts.get(arm.method, ()) + arm.counts
        autoencoders = {*POSTERIORS, *(arm.method for arm in self.family)}
        arms = tuple(
            Arm(method=method, count=count, real=real, warped=method in (MORPHS, WARPED))
            for real in (True, False)
            for method in counts
            for count in sorted(set(counts[method]))
            if real or (synthetic_only and method in autoencoders)
        )
        shared = {"network": self.network.model_copy(update=recipe), "test_size": self.test_size}
        return Trial.model_validate({"name": name, "classifier": classifier, "arms": arms} | shared)


class DesignSettings(Settings):
    """The generators' defaults follow the RHVAE authors' saved MNIST models."""

    repeats: PositiveInt = Field(5, description="Each draws a new training set")
    digits: Literal["mnist", "mnist-5k"] = Field("mnist", description="Source of the digits")
    draw: DrawSettings = DrawSettings()
    generator: ModelSettings = Field(
        ModelSettings(
            hidden=(400,),
            activation="relu",
            likelihood="bernoulli",
            flow=FlowSettings(step_size=0.01),
        ),
        description="Shared by the lecture's autoencoders; each arm sets the posterior and objective",
    )
    training: TrainingSettings = TrainingSettings(
        optimiser="adam", epochs=10_000, batch_size=200, patience=20, clip_norm=100
    )
    covering: AutoencoderSettings = Field(
        AutoencoderSettings(
            model=ModelSettings.model_validate(
                {"latent_dim": 16, "hidden": [128], "activation": "relu", "likelihood": "bernoulli"}
                | {"metric": {"temperature": 1.5, "regularization": 0.01, "hidden": [16]}}
                | POSTERIORS[RHVAE]
            ),
            training=TrainingSettings(epochs=100, batch_size=200, learning_rate=0.01, stack=10),
            sampler=SAMPLER_OF[RHVAE],
        ),
        description="The generator of the arm `rhvae`, which is not the lecture's",
    )
    other_step_size: PositiveFloat | None = Field(
        None, description="The published RHVAE's ε except on balanced MNIST at draw.per_class"
    )
    # The exact bound hardly restrains the metric, which can then grow until the flow explodes.
    exact_step_size: PositiveFloat = Field(1e-3, description="The flow's ε under the exact bound")
    exact_metric_width: PositiveInt = Field(400, description="Its metric network's hidden width")
    sampling: SamplingSettings = SamplingSettings(flow_steps=200, flow_width=32)
    morphs: MorphSettings = MorphSettings()
    changes: Changes = Changes()
    pool: PositiveInt = Field(
        2000, description="Least number of samples from a generator, so that studies can share them"
    )

    def generator_of(self, method: str, main: bool = True) -> AutoencoderSettings | MorphSettings:
        """A method's generator, for the `main` data (reduced MNIST) or for any other."""
        if method in (MORPHS, RHVAE, WARPED):
            return self.morphs if method == MORPHS else self.covering
        model = ModelSettings(**self._parts(method, main))
        return AutoencoderSettings(model=model, training=self.training, sampler=SAMPLER_OF[method])

    def _parts(self, method: str, main: bool) -> dict[str, Any]:
        parts: dict[str, Any] = self.generator.model_dump() | POSTERIORS[method]
        if method == LECTURE_RHVAE and not main and self.other_step_size:
            parts["flow"]["step_size"] = self.other_step_size
        if method == EXACT:
            parts["flow"]["step_size"] = self.exact_step_size
            parts["metric"]["hidden"] = [self.exact_metric_width]
        return parts

    def recipe(self, method: str, main: bool, setup: Setup) -> dict[str, Any]:
        """What the job that makes a method's samples must know of it."""
        comparisons = (part for part in vars(self).values() if isinstance(part, Comparison))
        arm = {arm.method: arm for part in comparisons for arm in part.family}.get(method)
        if arm is None:
            return {"settings": self.generator_of(method, main), "files": {}}
        shared = self._parts(LECTURE_RHVAE, main) | POSTERIORS[VAE]
        model = member(arm.model, ModelSettings(**shared), {}, setup, "family")
        files, own = model["files"], own_samplers(setup)
        if arm.sampler in own:
            files = files | {"sampler": own[arm.sampler]}
        elif arm.sampler not in SAMPLERS:
            raise ConfigError(
                f"config: family: {unknown('sampler', arm.sampler, [*SAMPLERS, *own])}"
            )
        settings = AutoencoderSettings(
            model=model["settings"],
            training=self.training,
            sampler=arm.sampler,
            sampling=self.sampling,
        )
        return {"settings": settings, "files": files}


def repeat(
    settings: DesignSettings,
    setup: Setup,
    data: Job,
    draw: DrawSettings,
    trials: Sequence[Trial],
    context: Context,
    own: dict[str, Path] | None = None,
) -> dict[str, Any]:
    """The jobs that draw a training set from `data`, fit its generators and score the `trials`.

    `own` has the files of the trials' classifiers, if those are the user's.
    """
    seed, counts = context["seed"], dict[str, int]()
    for arm in (arm for trial in trials for arm in trial.arms):
        if arm.method not in NO_GENERATOR:
            counts[arm.method] = max(counts.get(arm.method, settings.pool), arm.count)
    if draw.development:
        setup.limits["scores are on development samples of the training file"] = None
    label = f"{context['dataset']}-n{draw.per_class}-s{seed}"
    drawn = Job("draw_samples", label, data=data, settings=draw, seed=seed)
    shared = {"place": {"cohort": drawn, "deal": drawn}, "device": setup.device}
    main = context["dataset"] == "MNIST" and draw == settings.draw
    generators = {
        method: Job(
            "synthesise",
            f"{label}-{method}",
            **shared,
            **settings.recipe(method, main, setup),
            method=method,
            count=count,
            context=context,
        )
        for method, count in counts.items()
    }
    scores = Job(
        "classify",
        label,
        **shared,
        generators=generators,
        trials=trials,
        changes=settings.changes,
        context=context,
        own=own,
    )
    return {"context": context, "draw": drawn, "generators": generators, "scores": scores}


def _small_generators(width: int, epochs: int, step_size: float = 1e-3) -> dict[str, Any]:
    """Narrower networks and larger steps, which need far fewer epochs.

    At this learning rate a flow with ε = 0.01 can diverge within its first epochs.
    """
    return {
        "generator": {
            "hidden": [width],
            "metric": {"hidden": [32]},
            "flow": {"step_size": step_size},
        },
        "exact_metric_width": 4,
        "training": {"epochs": epochs, "learning_rate": 0.01, "patience": 50, "stack": 10},
    }


def short_training(steps: int, stride: int, **others: int) -> dict[str, int]:
    return {"steps": steps, "batch_size": 32, "stride": stride, **others}


DESIGN_SCALES: dict[Scale, dict[str, Any]] = {
    "reference": _small_generators(128, 300, 0.01) | {"repeats": 3, "other_step_size": 1e-3},
    "laptop": _small_generators(64, 120)
    | {"repeats": 1, "digits": "mnist-5k", "pool": 300}
    | {"covering": {"model": {"hidden": [64]}, "training": {"epochs": 60}}},
    "smoke": _small_generators(8, 2)
    | {"repeats": 1, "digits": "mnist-5k", "pool": 20, "draw": {"per_class": 8}}
    | {"covering": {"model": {"hidden": [8], "latent_dim": 2}, "training": {"epochs": 2}}}
    | {"morphs": {"iterations": 3}},
}
