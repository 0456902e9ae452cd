"""Small image sets and the two-dimensional VAEs on them, which the lecture's studies share."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from workflow_lib.models.settings import (
    FlowSettings,
    MetricSettings,
    ModelSettings,
    TrainingSettings,
)
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.members import one_model
from workflow_lib.studies.shared.study import Setup

SHAPES = "shapes"  # the simulated discs and rings

ModelName = Literal["VAE", "VAMP", "HVAE", "RHVAE published", "RHVAE exact"]
MODELS: dict[ModelName, dict[str, Any]] = {
    "VAE": {},
    "VAMP": {"prior": "vamp"},
    "HVAE": {"posterior": "hamiltonian"},
    "RHVAE published": {"posterior": "riemannian", "objective": "published"},
    "RHVAE exact": {"posterior": "riemannian"},
}


class ImageSet(NamedTuple):
    """Classes of a source. `published` is the authors' own training set, under `data_dir`."""

    source: str
    classes: tuple[int, ...] = ()
    published: str | None = None


class SmallVAESettings(Settings):
    """The defaults are those of the RHVAE authors' MNIST checkpoints, with clipping added."""

    repeats: PositiveInt = Field(3, description="Each has its own weights and drawn images")
    hidden: tuple[PositiveInt, ...] = Field((400,), description="Widths of the ReLU layers")
    flow: FlowSettings = FlowSettings(step_size=0.01)
    exact_flow: FlowSettings = Field(
        FlowSettings(), description="For the RHVAE's exact bound; ε is pythae's default"
    )
    metric: MetricSettings = MetricSettings()
    training: TrainingSettings = TrainingSettings(
        optimiser="adam", epochs=10_000, batch_size=200, patience=20, clip_norm=100
    )

    def parts(self, model: ModelName) -> ModelSettings:
        return ModelSettings(
            latent_dim=2,
            hidden=self.hidden,
            activation="relu",
            likelihood="bernoulli",
            flow=self.exact_flow if model == "RHVAE exact" else self.flow,
            metric=self.metric,
            **MODELS[model],
        )

    def trained(self, model: ModelName, data: Job, seed: int, setup: Setup) -> Job:
        label = f"{data.label}-{model}"
        return one_model(label, data, self.parts(model), self.training, seed, setup)


def small_set(name: str, images: ImageSet, size: int, seed: int, setup: Setup) -> Job:
    """The job that draws `size` training images, or reads the authors' if they are at hand."""
    files, published, folder = {}, None, setup.config.data_dir
    if images.source == SHAPES:
        setup.data["Simulated binary discs and rings of random radius and thickness."] = None
    else:
        files = setup.files(images.source)
    if images.published:
        if folder and (folder / images.published).is_file():
            published = folder / images.published
            note = f"The RHVAE authors' training sets: {images.published}, for {name}."
        else:
            note = f"Equivalent random draws: for {name}, as data_dir has no {images.published}."
        setup.data[note] = None
    return Job(
        "small_set",
        f"{name}-seed{seed}",
        source=None if images.source == SHAPES else images.source,
        files=files,
        classes=images.classes,
        size=size,
        seed=seed,
        published=published,
    )
