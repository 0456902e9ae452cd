"""The benchmark of learning and sampling strategies that the lecture points to."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.models.catalogue import MODELS, SAMPLERS, SamplerName
from workflow_lib.models.settings import ModelSettings, SamplingSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.family.settings import NO_SAMPLER, JudgeSettings, ScoreSettings
from workflow_lib.studies.shared.members import member, own_models, own_samplers, repeated
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

NETWORKS = ModelSettings(
    latent_dim=16, hidden=(512, 256), activation="relu", likelihood="bernoulli"
)


class FamilySettings(Settings):
    """The lecture gives no sizes for this benchmark, so they are ours."""

    repeats: PositiveInt = Field(5, description="Each trains every model anew")
    dataset: Literal["mnist", "fashion-mnist", "mnist-5k"] = Field("mnist", description="Images")
    development: bool = Field(
        False, description="For tuning: hold out a sixth of the training images, and score on them"
    )
    models: Several[str] = Field(tuple(MODELS), description="The user's own are always added")
    samplers: Several[SamplerName] = Field(SAMPLERS, description="Likewise")
    shared: ModelSettings = Field(NETWORKS, description="What every model starts from")
    changes: dict[str, dict[str, Any]] = Field(
        {}, description="By a model's name, its changes to the keys of `shared`"
    )
    training: TrainingSettings = TrainingSettings(epochs=100, batch_size=256)
    sampling: SamplingSettings = SamplingSettings()
    judge: JudgeSettings = JudgeSettings()
    scores: ScoreSettings = ScoreSettings()
    models_per_job: PositiveInt = Field(1, description="Small runs save imports by sharing jobs")


def plan(settings: FamilySettings, setup: Setup) -> dict[str, Any]:
    def entry(name: str, key: str = "models") -> dict[str, Any]:
        changes = settings.changes.get(name, {})
        return member(name, settings.shared, changes, setup, f"settings.family.{key}")

    for name in settings.changes:
        entry(name, "changes")
    if settings.development:
        setup.limits["scores are on held-out images of the training file"] = None
    own, seeds = own_models(setup), list(setup.seeds(settings.repeats))
    names, size = [name for name in settings.models if name not in own], settings.models_per_job
    groups = [names[first : first + size] for first in range(0, len(names), size)]
    data = setup.prepared(settings.dataset)
    shared = {
        "data": data,
        "development": settings.development,
        "context": {"dataset": settings.dataset, "seed": seeds[0]},
        "device": setup.device,
    }
    judged = Job(
        "train_judge", settings.dataset, **shared, settings=settings.judge, scores=settings.scores
    )
    # A user's file has jobs of its own, so that an edit reruns nothing else.
    samplers: dict[str, dict[str, Any]] = {
        "": {"built_in": [NO_SAMPLER, *settings.samplers], "own": {}}
    } | {f"-{n}": {"built_in": [], "own": {n: file}} for n, file in own_samplers(setup).items()}
    runs = []
    for group in [*groups, *([name] for name in own)]:
        members = [entry(name) for name in group]
        trained = repeated(
            group[0],
            data,
            members,
            settings.training,
            settings.repeats,
            {"dataset": settings.dataset, "sampler": NO_SAMPLER},
            setup,
            centres=settings.sampling.centres,
            development=settings.development,
        )
        scoring = shared | {"members": members, "trained": trained}
        scoring |= {"judged": judged, "judge": settings.judge}
        scoring |= {"settings": settings.scores, "sampling": settings.sampling}
        runs += [Job("score_family", group[0] + n, **scoring, **s) for n, s in samplers.items()]
    return {"runs": runs, "judged": judged}


def _likelier(model: str, text: str, slide: str, measure: str) -> Claim:
    return Claim(
        text=text,
        source=f'{LECTURE}, "{slide}"',
        published="stated without numbers",
        quantity=f"test {measure} of {model} minus the VAE's, in nats",
        above=0,
        evidence="models",
    )


CLAIMS = (
    {
        model: _likelier(
            model,
            f"The standard prior is restrictive: {part} gives a better model",
            "Other VAE models changing the prior",
            "log p(x)",
        )
        for model, part in (("mixture prior", "a Gaussian mixture"), ("VampPrior", "a VampPrior"))
    }
    | {
        model: _likelier(model, f"{part} raises the evidence lower bound", slide, "ELBO")
        for model, part, slide in (
            ("linear flow", "A posterior of planar flows", "Solution 1: Normalizing Flows"),
            ("IAF", "An inverse autoregressive posterior", "Solution 1: Normalizing Flows"),
            ("HVAE", "A Hamiltonian posterior", "Solution 2: Hamiltonian VAE"),
        )
    }
    | {
        "structure": Claim(
            text="Unlike a VAE, an autoencoder learns no distribution to generate from",
            source=f'{LECTURE}, "AutoEncoder"',
            published="stated without numbers",
            quantity="Fréchet distance of samples from N(0, I), the AE's over the VAE's",
            above=1,
            ratio=True,
            evidence="frechet",
        ),
        "reconstruction": Claim(
            text="Every model of the benchmark reconstructs the digits",
            source=f'{LECTURE}, "Extensive comparison of data generation based on VAEs"',
            published="shown in pictures",
            quantity="the worst model's RMSE a pixel; at 0.18, half of MNIST's variance is left",
            below=0.18,
            evidence="models",
        ),
        "geometry": Claim(
            text="On a full data set, an RHVAE generates better from its metric than from its prior",
            source=f'{LECTURE}, "Improve Data Generation - Sample With the Metric"',
            published="figures for 120 images, without numbers",
            quantity="the RHVAE's Fréchet distance, from the prior over from the metric",
            above=1,
            ratio=True,
            evidence="frechet",
        ),
    }
)

STUDY = Study(
    About(
        name="family",
        title="The VAE family: learning and sampling strategies",
        question="Which model and which sampler give the most realistic digits?",
        description=(
            "Every model that the lecture names gets the same encoder, decoder, optimiser and "
            "number of steps, and is then sampled from its prior, from local kernels, a Gaussian mixture "
            "and a flow fitted to its codes, and from a latent metric. Samples are judged in the features "
            "of a small classifier that is trained here, so the Fréchet distance is not the FID "
            "and compares only within one run."
        ),
        claims=CLAIMS,
    ),
    FamilySettings,
    {
        "reference": {
            "repeats": 3,
            "shared": {"hidden": [192], "auxiliary": 64},
            "training": {"epochs": 4, "learning_rate": 0.01},
            "sampling": {
                "codes": 5000,
                "flow_steps": 150,
                "flow_width": 64,
                "centres": 500,
                "transitions": 20,
            },
            "judge": {"channels": [16, 32], "features": 64, "steps": 1000},
            "scores": {
                "samples": 1000,
                "compared": 100,
                "likelihood_images": 500,
                "likelihood_draws": 40,
            },
            "models_per_job": 6,
        },
        "laptop": {
            "repeats": 1,
            "dataset": "mnist-5k",
            "shared": {"latent_dim": 8, "hidden": [128], "auxiliary": 32},
            "training": {"epochs": 3, "batch_size": 100, "learning_rate": 0.015},
            "sampling": {"flow_steps": 50, "flow_width": 32, "centres": 200, "transitions": 8},
            "judge": {"channels": [8, 16], "features": 32, "steps": 300},
            "scores": {"samples": 300, "likelihood_images": 100, "likelihood_draws": 20},
            "models_per_job": 12,
        },
        "smoke": {
            "repeats": 1,
            "dataset": "mnist-5k",
            "models": ["AE", "VAE", "RHVAE"],
            "shared": {"latent_dim": 2, "hidden": [16]},
            "training": {"epochs": 1, "learning_rate": 0.02},
            "sampling": {"flow_steps": 2, "flow_width": 8, "centres": 20, "transitions": 4},
            "judge": {"channels": [8], "features": 16, "steps": 5},
            "scores": {"samples": 20, "likelihood_images": 4, "likelihood_draws": 2},
            "models_per_job": 23,
        },
    },
    plan,
    inputs=("models_per_job",),
)
