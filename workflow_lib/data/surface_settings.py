"""Settings of the simulated surfaces. Imports nothing heavy, so planning stays quick."""

import math
from typing import Literal

from pydantic import Field, PositiveFloat

from workflow_lib.settings import Settings

Surface = Literal["plain", "hole", "ball"]


class SurfaceSettings(Settings):
    """The paper's radii, 0.3 and 0.2, are read as shares of the square's side, 2π."""

    points: int = Field(2000, ge=200, description="On the surface, in each split")
    noise: PositiveFloat = Field(0.1, description="Standard deviation of the surface's noise")
    hole_radius: float = Field(0.6 * math.pi, gt=0, lt=math.pi, description="Of the central hole")
    ball_radius: float = Field(0.4 * math.pi, gt=0, lt=math.pi, description="Of the central ball")
    ball_share: PositiveFloat = Field(0.25, description="Points in the ball, over `points`")
