"""Settings of the VAE that embeds a user's data. Imports nothing heavy."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from workflow_lib.settings import Settings


class EmbeddingSettings(Settings):
    """A VAE with an energy-based prior. Its sizes are counted so that they suit any data."""

    latent_dim: int | None = Field(
        None,
        ge=2,
        le=32,
        description="Dimension d of the codes; null for 2 to 10, as the data need",
    )
    held_out: float = Field(
        0.2, gt=0, le=0.5, description="Share of the rows that the VAE is not shown"
    )
    components: int = Field(50, ge=5, description="More features are reduced to this many by PCA")
    hidden: tuple[PositiveInt, ...] = Field(
        (64, 64), min_length=1, description="Widths of the tanh layers"
    )
    noise: NonNegativeFloat = Field(
        0.3, description="Added to training rows, in standard deviations of a feature"
    )
    steps: PositiveInt = Field(600, description="Of the optimiser, at most; few rows get fewer")
    learning_rate: PositiveFloat = Field(6e-3, description="The optimiser's largest step size")
