"""Settings of the benchmark of models and samplers. Imports nothing heavy."""

from pydantic import Field, PositiveInt

from workflow_lib.settings import Settings

NO_SAMPLER = "–"  # in the rows that describe a model itself
JUDGE, REAL = "feature classifier", "training images"


class JudgeSettings(Settings):
    """The convolutional classifier in whose last hidden layer samples are compared."""

    channels: tuple[PositiveInt, ...] = Field(
        (32, 64, 64), min_length=1, description="Of its stride-2 convolutions"
    )
    features: PositiveInt = Field(128, description="Width of that layer")
    steps: PositiveInt = Field(3000, description="AdamW steps, on batches of 128")


class ScoreSettings(Settings):
    """The sizes of the measurements."""

    samples: int = Field(10_000, ge=10, description="From each sampler, and as many test images")
    compared: PositiveInt = Field(1000, description="Of those, compared with every training image")
    likelihood_images: PositiveInt = Field(10_000, description="Test images for log p(x), at most")
    likelihood_draws: PositiveInt = Field(1000, description="Importance samples for each")
