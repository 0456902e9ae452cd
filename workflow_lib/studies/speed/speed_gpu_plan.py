"""What a GPU gains: training steps beside their baselines, and large batches of geodesics."""

import math
from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.augmentation.settings import LECTURE_RHVAE, SplitSettings
from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.augmentation import augmentation_plan as augmentation
from workflow_lib.studies.geodesics import solvers_plan as solvers
from workflow_lib.studies.mri import mri_plan as mri
from workflow_lib.studies.priors import priors_plan as priors
from workflow_lib.studies.shared.cohorts import cohort_job
from workflow_lib.studies.shared.latent_metrics import chains
from workflow_lib.studies.shared.study import Setup, Study

IMAGE, TRAINING_IMAGES = (28, 28), 60_000


class GPUSettings(Settings):
    """The models are those of the other studies."""

    toy: bool = Field(False, description="Take the studies' smoke settings, not the paper's")
    steps: PositiveInt = Field(15, description="Timed steps of each task")
    repeats: PositiveInt = Field(5, description="Seeds of the CNN's whole training")
    rhvae_batch: PositiveInt = Field(200, description="Images in an RHVAE's step")
    rhvae_stack: int = Field(50, ge=2, description="RHVAEs in a step: ten classes, five repeats")
    pairs: Several[PositiveInt] = Field((1000, 100_000), description="Geodesics in one call")


def _table_one(table: priors.PriorsSettings) -> tuple[dict[str, Any], dict[str, int]]:
    """Table 1's stacks of seeds, and how many steps of a single model each stands for."""
    stacks, counts = {}, {}
    for inputs in table.inputs:
        training = table.pixel_training if inputs == "pixels" else table.whitened_training
        shape = IMAGE if inputs == "pixels" else (table.components,)
        steps = training.epochs * math.ceil(TRAINING_IMAGES / training.batch_size)
        for prior in priors.PRIORS:
            task = f"{prior} prior on {inputs}, stack of {table.repeats}"
            parts = priors.model_of(table, inputs, prior)
            stacks[task] = parts, (training.batch_size, *shape), table.repeats
            counts[task] = steps * table.repeats * len(table.datasets)
    return stacks, counts


def _classifier_steps(tables: augmentation.AugmentationSettings) -> int:
    arms = {
        column: tables.mnist if column == "MNIST" else tables.others for column in tables.columns
    }
    each = (len(c.trial("", "DenseNet", True).arms) * c.network.steps for c in arms.values())
    return tables.repeats * len(tables.recipes) * sum(each)


def plan(settings: GPUSettings, setup: Setup) -> dict[str, Any]:
    toy, seeds = settings.toy, list(setup.seeds(settings.repeats))
    scans, tables = (study.STUDY.at("smoke" if toy else "paper") for study in (mri, augmentation))
    stacks, counts = _table_one(priors.STUDY.at("smoke" if toy else "paper"))
    narrow = {"generator": {"hidden": [2], "metric": {"hidden": [2]}}} if toy else {}
    generator = mri.STUDY.at("paper", narrow).generator_of(LECTURE_RHVAE).model
    stacks["3D RHVAE, stack of 2"] = generator, (8, *scans.preprocessing.shape), 2

    small = mri.STUDY.at("smoke" if toy else "reference")
    cohort = cohort_job(setup, small.cohort, small.preprocessing)
    splits = SplitSettings(folds=2, small=None)
    deal = Job(
        "split_cohort",
        "speed",
        cohort=cohort,
        external=None,
        same_names=False,
        settings=splits,
        seeds=seeds,
    )
    context = {"dataset": "random or simulated", "seed": seeds[0]}
    steps = Job(
        "time_gpu",
        "steps",
        classifiers={
            "CNN": (scans.network, scans.preprocessing.shape),
            "DenseNet": (tables.mnist.network, IMAGE),
        },
        stacks=stacks,
        rhvae=((settings.rhvae_batch, *IMAGE), tables.generator.hidden[0], settings.rhvae_stack),
        cohort=cohort,
        deal=deal,
        training=small.network,
        seeds=seeds,
        steps=settings.steps,
        context=context,
        device=setup.device,
    )
    chain = chains(solvers.STUDY.at("smoke" if toy else "laptop", {"latent_dims": [2]}), setup)[0]
    batches = [
        Job(
            "solve_many",
            str(n),
            metrics=chain.metrics,
            count=n,
            context=chain.context,
            device=setup.device,
        )
        for n in settings.pairs
    ]
    workloads = {
        "Table 1": counts,
        "the 2D augmentation tables' classifiers": {"DenseNet": _classifier_steps(tables)},
    }
    return {"steps": steps, "batches": batches, "workloads": workloads}


_TOY = {"toy": True, "steps": 1, "repeats": 1, "rhvae_batch": 4, "rhvae_stack": 2, "pairs": [20]}
STUDY = Study(
    About(
        name="speed_gpu",
        title="Speed on a GPU",
        question="How long do the large experiments take on this device?",
        description=(
            "Training steps at the paper scale's sizes, beside plain PyTorch and pythae on the same "
            "card, and large batches of geodesics. Below the reference scale it is only a check."
        ),
    ),
    GPUSettings,
    {"laptop": _TOY, "smoke": _TOY},
    plan,
    by_default=False,
)
