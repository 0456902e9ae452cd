"""The front door for Python users: names only, each imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latentbench import geometry, models
    from workflow_lib.analysis.estimator import LatentGeometry
    from workflow_lib.augmentation.comparison import compare_augmentation
    from workflow_lib.data import DataError, DataWarning, load

__all__ = [
    "DataError",
    "DataWarning",
    "LatentGeometry",
    "compare_augmentation",
    "geometry",
    "load",
    "models",
]

_HOMES = {
    "DataError": "workflow_lib.data",
    "DataWarning": "workflow_lib.data",
    "compare_augmentation": "workflow_lib.augmentation.comparison",
    "LatentGeometry": "workflow_lib.analysis.estimator",
    "load": "workflow_lib.data",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
