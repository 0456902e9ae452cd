"""Settings of the held-out likelihood. Imports nothing heavy, so planning stays quick."""

from pydantic import Field, PositiveInt

from workflow_lib.settings import Settings


class EvidenceSettings(Settings):
    """The defaults are the metric paper's (section 6.1)."""

    draws: PositiveInt = Field(5000, description="Importance samples for a test sample")
    samples: int | None = Field(
        None, ge=2, description="Test samples that get all the draws; null for every one"
    )
    rough_draws: PositiveInt = Field(
        20, description="Importance samples for every test sample, if `samples` is set"
    )
    constant_draws: int = Field(
        2**20, ge=1000, description="Draws that estimate the energy-based prior's constant"
    )
