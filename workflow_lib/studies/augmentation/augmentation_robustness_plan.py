"""Augmentation of MNIST for other classifiers and other sizes of the training set."""

from typing import Annotated, Any

from pydantic import Field

from workflow_lib.augmentation.settings import ClassifierName, NetworkSettings
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.settings import Context, Several
from workflow_lib.studies.augmentation.design import (
    DESIGN_SCALES,
    Comparison,
    DesignSettings,
    repeat,
    short_training,
)
from workflow_lib.studies.shared.comparison import own_classifiers
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

CLASSIFIERS: tuple[ClassifierName, ...] = ("MLP", "random forest", "k-NN", "SVM")


class RobustnessSettings(DesignSettings):
    """The lecture shows both experiments as plots, so the sizes are ours."""

    classifiers: Several[ClassifierName] = Field(CLASSIFIERS, description="At draw.per_class")
    sizes: Several[Annotated[int, Field(ge=3)]] = Field(
        (10, 20, 50, 100, 200, 500, 1000), description="Samples a class for the DenseNet"
    )
    arms: Comparison = Comparison(
        warps=(200, 2000), morphs=(), warped=(), network=NetworkSettings(real_share=None)
    )


def plan(settings: RobustnessSettings, setup: Setup) -> dict[str, Any]:
    data, runs = setup.prepared(settings.digits), []
    own = own_classifiers(setup)
    for size in sorted({*settings.sizes, settings.draw.per_class}):
        trials = [settings.arms.trial("sizes", "DenseNet")] if size in settings.sizes else []
        if size == settings.draw.per_class:
            trials += [settings.arms.trial("classifiers", name) for name in settings.classifiers]
        draw = settings.draw.model_copy(update={"per_class": size})
        for seed in setup.seeds(settings.repeats):
            context: Context = {"dataset": "MNIST", "per class": size, "seed": seed}
            runs.append(repeat(settings, setup, data, draw, trials, context))
            for name, file in own.items() if size == settings.draw.per_class else ():
                trial = settings.arms.trial("classifiers", name)
                runs.append(repeat(settings, setup, data, draw, [trial], context, {name: file}))
    return {"runs": runs}


_GAIN = "points of test accuracy that the published RHVAE adds, its count chosen on validation"
CLAIMS = {
    name: Claim(
        text=f"RHVAE samples improve the {name} on reduced MNIST",
        source=f"{LECTURE}, Robustness Across Classifiers and Conclusion",
        published="gains independent of the classifier",
        quantity=_GAIN,
        evidence="classifiers",
        above=0,
    )
    for name in CLASSIFIERS
} | {
    "few_samples": Claim(
        text="RHVAE samples help when real samples are few",
        source=f"{LECTURE}, A Note on the Method Scalability and Conclusion",
        published="a plot, without numbers",
        quantity=f"{_GAIN}, at the smallest size",
        evidence="sizes",
        above=0,
    )
}


def _arms(counts: list[int], network: dict[str, int], test_size: int) -> dict[str, Any]:
    methods = {"basic": [], "vae": counts, "published": counts, "exact": [], "warps": counts[-1:]}
    return methods | {"rhvae": counts[-1:], "network": network, "test_size": test_size}


STUDY = Study(
    About(
        name="augmentation_robustness",
        title="Augmentation across classifiers and training-set sizes",
        question="Which classifiers do RHVAE samples help, and with how few real images?",
        description=(
            "The augmentation study's protocol on balanced MNIST, first with an MLP, a random "
            "forest, k-NN and an SVM, then with the DenseNet as the number of real images grows."
        ),
        claims=CLAIMS,
    ),
    RobustnessSettings,
    {
        "reference": DESIGN_SCALES["reference"]
        | {"sizes": [10, 50, 125], "arms": _arms([200, 500], short_training(600, 3), 3000)},
        "laptop": DESIGN_SCALES["laptop"]
        | {"sizes": [10, 50], "arms": _arms([100], short_training(200, 3), 1000) | {"vae": []}},
        "smoke": DESIGN_SCALES["smoke"]
        | {"sizes": [8], "arms": _arms([10, 20], short_training(3, 4), 100)},
    },
    plan,
)
