"""The named models and samplers. Imports nothing heavy, so planning stays quick."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from workflow_lib.models.settings import ModelSettings
from workflow_lib.settings import merged

_POINT = {"posterior": "point", "beta": 0}
_RAE = {"posterior": "point", "beta": 0.1}
# Each model's changes to a plain VAE. docs/family.md says where the weights come from.
MODELS: dict[str, dict[str, Any]] = {
    "AE": _POINT,
    "VAE": {},
    "mixture prior": {"prior": "mixture"},
    "VampPrior": {"prior": "vamp"},
    "energy prior": {"prior": "energy"},
    "VQ-VAE": {"posterior": "quantised", "beta": 3},
    "RAE-L2": _RAE | {"regulariser": "decoder-norm", "weight": 1e-4},
    "RAE-GP": _RAE | {"regulariser": "decoder-gradient", "weight": 0.01},
    "S-VAE": {"posterior": "spherical"},
    "beta-VAE": {"beta": 2},
    "disentangled beta-VAE": {"beta": 0, "regulariser": "capacity", "weight": 3},
    "beta-TC-VAE": {"regulariser": "total-correlation", "weight": 1},
    "FactorVAE": {"regulariser": "factor", "weight": 6},
    "WAE": _POINT | {"regulariser": "mmd", "weight": 100},
    "InfoVAE": {"regulariser": "mmd", "weight": 100},
    "adversarial AE": _POINT | {"regulariser": "adversary", "weight": 1},
    "MS-SSIM VAE": {"reconstruction": "ms-ssim"},
    "VAE-GAN": {"reconstruction": "features", "beta": 2, "critic_weight": 5},
    "IWAE": {"importance_samples": 5},
    "linear flow": {"posterior": "planar", "transforms": 4},
    "IAF": {"posterior": "autoregressive"},
    "HVAE": {"posterior": "hamiltonian", "flow": {"step_size": 0.1, "tempering": 0.8}},
    "RHVAE": {"posterior": "riemannian", "objective": "published"},
}
SamplerName = Literal["cover", "prior", "mixture", "flow", "geometry"]
SAMPLERS: tuple[SamplerName, ...] = get_args(SamplerName)


def compose(name: str, shared: Mapping[str, Any] | None = None, **changes: Any) -> ModelSettings:
    """The settings of a named model: `shared` ones, then the model's own, then `changes`."""
    if name not in MODELS:
        raise ValueError(f"unknown model '{name}'; choose from {', '.join(MODELS)}")
    return ModelSettings(**merged(merged(shared or {}, MODELS[name]), changes))
