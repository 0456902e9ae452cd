"""Settings of the simulated surfaces. Imports nothing heavy, so planning stays quick."""

import math
from typing import Literal

from pydantic import Field, PositiveFloat

from workflow_lib.settings import Settings

Surface = Literal["plain", "hole", "ball"]


class SurfaceSettings(Settings):
    """The paper's radii, 0.3 and 0.2, are lost in the noise; here they are 0.3 × 2π and 0.2 × π."""

    points: int = Field(2000, ge=200, description="On the surface, in each split")
    noise: PositiveFloat = Field(0.1, description="Standard deviation of the surface's noise")
    hole_radius: float = Field(0.6 * math.pi, gt=0, lt=math.pi, description="Of the central hole")
    ball_radius: float = Field(0.2 * math.pi, gt=0, lt=math.pi, description="Of the central ball")
    ball_share: PositiveFloat = Field(0.25, description="Points in the ball, over `points`")

    def centre(self, surface: Surface) -> float:
        """The radius within which a path crosses the centre: half the hole's, else the ball's."""
        return self.hole_radius / 2 if surface == "hole" else self.ball_radius
