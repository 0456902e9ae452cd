"""Settings of a cohort's splits and of the search. Imports nothing heavy."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.settings import Settings

Size = Literal["small", "full"]  # of a training set
LEAST = 5  # participants a class: two to train on, and others to choose and to score with
LECTURE_COHORTS = {"test": ("ADNI", 403, 362), "external": ("AIBL", 429, 76)}  # controls, patients
LECTURE_COUNTS = (500, 1000, 2000, 3000, 5000, 10_000)  # of synthetic scans


class SplitSettings(Settings):
    """Splits by participant, balanced for age, sex and site. Imported splits come first."""

    protocol: Literal["auto", "held-out", "cross-validation"] = Field(
        "auto", description="auto holds out a test set if each class has three times its size"
    )
    test_per_class: PositiveInt = Field(100, description="Participants of the held-out test set")
    folds: int = Field(5, ge=2, description="Of the cross-validation, dealt anew in each repeat")
    validation_share: float = Field(0.2, gt=0, lt=1, description="Of what the test set leaves")
    small: int | None = Field(
        50, ge=2, description="Participants a class in the small training set; null for none"
    )
    standardise: bool = Field(
        False, description="For tables: fill gaps and scale each column, from training rows"
    )


class SearchSettings(Settings):
    """The random search for the optimised CNN."""

    draws: NonNegativeInt = Field(100, description="Networks tried; 0 for no optimised CNN")
    folds: PositiveInt = Field(
        5, description="Cross-validation within the training set; 1 uses the validation set"
    )
    jobs: PositiveInt = Field(20, description="Jobs that share the draws")
    epochs: PositiveInt | None = Field(50, description="Replaces network.epochs, if that is set")
    most_convolutions: PositiveInt = Field(3, description="In a block")
    widest: int = Field(16, ge=4, description="Most channels of the first block")
