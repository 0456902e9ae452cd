"""Trains a member of the benchmark with each seed. A seed that fails is a row with a reason."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.timing import clock
from workflow_lib.methods import is_failure
from workflow_lib.models.own import build_model, guarded, training_for
from workflow_lib.models.samplers import subset
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.storage import save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.studies.family.settings import NO_SAMPLER, Member


def model_folder(folder: Path, index: int, seed: int) -> Path:
    """Where a training job keeps its member number `index`."""
    return folder / f"model{index}-seed{seed}"


def train_members(
    rows: Rows,
    members: Sequence[Member],
    x: Tensor,
    settings: TrainingSettings,
    centres: int,
    seeds: Sequence[int],
    out: Path,
    resume: Path,
) -> None:
    """Store the models in `out`, and their times in `rows`. An RHVAE keeps `centres` centroids."""

    def fit(index: int, member: Member, seeds: Sequence[int]) -> None:
        checkpoint = Checkpoint(resume / f"{index}-{seeds[0]}-{len(seeds)}")
        resumed = checkpoint.path.exists()
        try:
            with guarded(member.files):
                models = [build_model(member.settings, x.shape[1:], s, member.files) for s in seeds]
                training, start = training_for(models[0], settings), clock(x.device)
                train_stack(models, [x] * len(seeds), training, seeds, checkpoint=checkpoint)
        except Exception as error:
            if not is_failure(error):
                raise
            if len(seeds) == 1:
                rows.fail(member.name, str(error), sampler=NO_SAMPLER, seed=seeds[0])
            else:  # one seed's failure must not cost the others
                for seed in seeds:
                    fit(index, member, [seed])
            return
        seconds = float("nan") if resumed else (clock(x.device) - start) / len(seeds)
        for model, seed in zip(models, seeds, strict=True):
            rows.add(member.name, {"training seconds": seconds}, sampler=NO_SAMPLER, seed=seed)
            model.set_centroids(subset(x, centres, seed))
            (folder := model_folder(out, index, seed)).mkdir()
            save_model(model, folder)

    for index, member in enumerate(members):
        for stack in [seeds] if x.is_cuda or settings.stack else [[seed] for seed in seeds]:
            fit(index, member, stack)
