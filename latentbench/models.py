"""VAEs as compositions of parts: build, train, sample, save and load them."""

from workflow_lib.evaluation.health import health
from workflow_lib.models.catalogue import compose
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.models.priors import Prior
from workflow_lib.models.samplers import draw_latents, generate
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.terms import Term
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE

__all__ = [
    "VAE",
    "LatentSpace",
    "ModelSettings",
    "Prior",
    "Term",
    "TrainingSettings",
    "compose",
    "draw_latents",
    "generate",
    "health",
    "load_model",
    "sample_latents",
    "save_model",
    "train",
]
