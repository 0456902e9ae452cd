"""Settings for comparing both metrics on a surface. Imports nothing heavy."""

from pydantic import Field

from workflow_lib.models.settings import CalibrationSettings, PrecisionSettings
from workflow_lib.settings import Settings

UNREGULARISED, REGULARISED = "unregularised", "regularised"  # kinds of model
NARROW, WIDE = "narrow", "wide"  # RBF kernels
SIMILAR = 0.1  # the largest gap between similar paths, over their chord


class ComparisonSettings(Settings):
    """The defaults are the metric paper's, where it states them (App. E.3)."""

    pairs: int = Field(100, ge=4, description="Random pairs of the surface's codes to join")
    widening: float = Field(1.5, gt=1, description="Width of the wide RBF kernels over the narrow")
    neighbourhood: float = Field(1.5, ge=1, description="Radius of the mid-surface, in the data")
    precision: PrecisionSettings = PrecisionSettings()
    calibration: CalibrationSettings = CalibrationSettings()
