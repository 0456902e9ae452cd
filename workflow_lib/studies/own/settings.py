"""Settings of the analyses of users' own data. Imports nothing heavy."""

from pydantic import Field

from workflow_lib.settings import Settings


class DistanceSettings(Settings):
    """The exported geodesic distances; of a larger data set, among a random sample of its rows."""

    grid_rows: int = Field(1000, ge=10, le=5000, description="Rows measured at d = 2, on a grid")
    solver_rows: int = Field(150, ge=10, le=500, description="Rows measured at d > 2, in pairs")
