"""Settings of the analyses of users' own data. Imports nothing heavy."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from workflow_lib.settings import Settings


class EmbeddingSettings(Settings):
    """A VAE with an energy-based prior. Its sizes are counted so that they suit any data."""

    latent_dim: int = Field(2, ge=2, le=5, description="Dimension d of the latent space")
    held_out: float = Field(0.2, gt=0, le=0.5, description="Share of the rows kept from training")
    components: int = Field(50, ge=5, description="More features are reduced to this many by PCA")
    hidden: tuple[PositiveInt, ...] = Field(
        (64, 64), min_length=1, description="Widths of the tanh layers"
    )
    noise: NonNegativeFloat = Field(
        0.3, description="Added to training rows, in standard deviations of a feature"
    )
    steps: PositiveInt = Field(3000, description="Of Adam, at most; few rows get fewer")
    learning_rate: PositiveFloat = Field(4e-3, description="Adam's step size")


class DistanceSettings(Settings):
    """Geodesic distances among the rows; of a larger data set, among a random sample of them."""

    grid_rows: int = Field(1000, ge=20, le=5000, description="Rows measured at d = 2, on a grid")
    resolution: int = Field(100, ge=10, le=400, description="Nodes along a side of that grid")
    solver_rows: int = Field(150, ge=20, le=2000, description="Rows measured at d > 2, in pairs")
