"""The lecture's two augmentation tables ("Robustness Across Data Sets"), with controls."""

from typing import Any, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat

from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.settings import Context, Several
from workflow_lib.studies.augmentation.design import (
    DESIGN_SCALES,
    Comparison,
    DesignSettings,
    repeat,
    short_training,
)
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

Column = Literal["MNIST", "MNIST unbalanced", "EMNIST unbalanced", "Fashion"]
COLUMNS: tuple[Column, ...] = get_args(Column)
LETTERS = list(range(1, 11))  # a to j
Recipe = Literal["plain", "tuned"]
PLAIN = {"weight_decay": 0, "label_smoothing": 0, "real_share": None}


class AugmentationSettings(DesignSettings):
    """The defaults have the lecture's data sizes and arms."""

    columns: Several[Column] = Field(COLUMNS, description="Data sets")
    recipes: Several[Recipe] = Field(
        ("plain", "tuned"),
        description="Of the DenseNet. `plain` has no decay or smoothing, and pools all samples",
    )
    plain_rate: PositiveFloat = Field(1e-3, description="The plain recipe's learning rate")
    least_share: float = Field(
        0.2, gt=0, le=1, description="Unbalanced sets: the smallest class over the largest"
    )
    mnist_repeats: NonNegativeInt = Field(0, description="Further repeats of the MNIST column")
    mnist: Comparison = Field(Comparison(), description="The MNIST column")
    others: Comparison = Field(Comparison(), description="The other columns")
    longer: Comparison = Field(
        Comparison(
            basic=(),
            vae=(),
            published=(),
            exact=(),
            rhvae=(),
            network=NetworkSettings(steps=30_000, growth=16),
        ),
        description="The MNIST column's best arms again, with a wider network and more steps",
    )


def plan(settings: AugmentationSettings, setup: Setup) -> dict[str, Any]:
    runs = []
    for column in settings.columns:
        source, classes = {
            "EMNIST unbalanced": ("emnist-letters", LETTERS),
            "Fashion": ("fashion-mnist", None),
        }.get(column, (settings.digits, None))
        data, draw = setup.prepared(source, classes), settings.draw
        if column.endswith("unbalanced"):
            draw = draw.model_copy(update={"least_share": settings.least_share})
        arms, repeats = settings.mnist if column == "MNIST" else settings.others, settings.repeats
        changes: dict[str, Any] = {"plain": PLAIN | {"learning_rate": settings.plain_rate}}
        trials = [
            arms.trial(recipe, "DenseNet", True, **changes.get(recipe, {}))
            for recipe in settings.recipes
        ]
        if column == "MNIST":
            longer = settings.longer.trial("longer", "DenseNet")
            trials.append(longer.model_copy(update={"arms": longer.arms[1:]}))  # no baseline
            repeats += settings.mnist_repeats
        for seed in setup.seeds(repeats):
            context: Context = {"dataset": column, "seed": seed}
            runs.append(repeat(settings, setup, data, draw, trials, context))
    return {"runs": runs}


_FIRST, _SECOND = (f"{LECTURE}, Robustness Across Data Sets, table {n}" for n in (1, 2))
_POOLED = "in points, mean over both MNIST columns and Fashion"
_CHOSEN = f"counts chosen on validation, {_POOLED}"
_BEST = ("89.9% to 94.3%", "81.5% to 89.7%", "82.6% to 87.6%", "76.0% to 80.2%")

# "RHVAE" is the published objective and sampler. "As good as" allows a loss of one point.
_CLAIMS = {
    str(column): Claim(
        text=f"RHVAE samples improve the DenseNet on reduced {column}",
        source=_FIRST,
        published=f"{best}, at the best count",
        quantity="RHVAE minus baseline at equal steps, count chosen on validation, in points",
        above=0,
        needs="the lecture's EMNIST classes, which it does not name" * column.startswith("EMNIST"),
    )
    for column, best in zip(COLUMNS, _BEST, strict=True)
} | {
    "level": Claim(
        text="With 2,000 RHVAE samples a class, reduced MNIST reaches the published accuracy",
        source=_FIRST,
        published="94.3 ± 0.8%",
        quantity="test accuracy in percent, against the published mean less its SD",
        above=93.5,
    ),
    "beats_basic": Claim(
        text="RHVAE samples do better than basic augmentation",
        source=_FIRST,
        published="+1.6 points, best count against best count",
        quantity=f"RHVAE minus basic, {_CHOSEN}",
        above=0,
    ),
    "beats_vae": Claim(
        text="RHVAE samples do better than a plain VAE's",
        source=_FIRST,
        published="+1.6 points, best count against best count",
        quantity=f"RHVAE minus VAE, {_CHOSEN}",
        above=0,
    ),
    "more_is_better": Claim(
        text="More RHVAE samples do better than fewer",
        source=_FIRST,
        published="+3.1 points",
        quantity=f"2,000 minus 200 samples a class at equal steps, {_POOLED}",
        above=0,
    ),
    "vae_like_basic": Claim(
        text="A plain VAE does as well as basic augmentation",
        source=_FIRST,
        published="+0.1 points, best count against best count",
        quantity=f"VAE minus basic, {_CHOSEN}",
        above=-1,
    ),
    "basic_depends": Claim(
        text="Basic augmentation depends on the data set: its factors rank differently",
        source=_FIRST,
        published="×5 minus ×10 is +4.6 points on MNIST and −1.7 on Fashion",
        quantity="×5 minus ×10 on MNIST, less the same on Fashion, in points",
        above=0,
    ),
    "alone_like_real": Claim(
        text="RHVAE samples alone train a classifier as well as the real samples, or better",
        source=f"{_SECOND}, and Conclusion",
        published="+4.0 points, at the best count",
        quantity=f"RHVAE alone minus baseline, {_CHOSEN}",
        above=-1,
    ),
    "alone_beats_vae": Claim(
        text="Without real samples, 200 RHVAE samples a class do better than 200 of a plain VAE",
        source=_SECOND,
        published="+11.8 points",
        quantity=f"RHVAE alone minus VAE alone, {_POOLED}",
        above=0,
    ),
}
# The lecture does not say how its DenseNet was trained, so each claim is judged under both recipes.
CLAIMS = {
    f"{recipe} {key}": claim.model_copy(
        update={"text": f"{claim.text} ({recipe} recipe)", "evidence": "gains"}
    )
    for recipe in get_args(Recipe)
    for key, claim in _CLAIMS.items()
}

_LECTURE_ARMS: dict[str, Any] = {"exact": [], "morphs": [], "warped": []}
_LAPTOP: dict[str, Any] = {"basic": [], "vae": [], "published": [300], "exact": [], "rhvae": [300]}
_LAPTOP |= {"warps": [1000], "morphs": [], "warped": [], "network": short_training(300, 3)}
_SMOKE_CONTROLS = {
    "warps": [20],
    "morphs": [20],
    "warped": [],
    "network": short_training(3, 4),
    "test_size": 100,
}
_SMOKE = {
    "basic": [2],
    "vae": [20],
    "published": [10, 20],
    "exact": [20],
    "rhvae": [20],
} | _SMOKE_CONTROLS

STUDY = Study(
    About(
        name="augmentation",
        title="Does augmentation with an RHVAE help a classifier?",
        question="Do RHVAE samples help a classifier that has 50 images a class?",
        featured=True,
        description=(
            "A DenseNet learns from about 50 images a class, with or without samples from one "
            "generator a class, or from those samples alone. Beside the lecture's arms stand "
            "strong affine and elastic warps, and morphs between training images. Every arm "
            "takes the same number of optimisation steps, and every repeat draws a new training set."
        ),
        claims=CLAIMS,
    ),
    AugmentationSettings,
    {
        "reference": DESIGN_SCALES["reference"]
        | {
            "mnist": _LECTURE_ARMS | {"network": short_training(600, 2)},
            "others": _LECTURE_ARMS | {"network": short_training(600, 3), "test_size": 4000},
            "longer": {"morphs": [], "network": short_training(2000, 2)},
        },
        "laptop": DESIGN_SCALES["laptop"]
        | {
            "columns": ["MNIST"],
            "recipes": ["tuned"],
            "mnist": _LAPTOP,
            "others": _LAPTOP,
            "longer": {"warps": [], "morphs": [], "warped": [], "network": short_training(800, 2)},
        },
        "smoke": DESIGN_SCALES["smoke"]
        | {"columns": ["MNIST"], "mnist": _SMOKE, "others": _SMOKE, "longer": _SMOKE_CONTROLS},
    },
    plan,
)
