"""Score the models of one training job with the built-in samplers, or with a user's own."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from workflow_lib.evaluation import repeats
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import Member, SamplingSettings
from workflow_lib.runtime import progress, resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.family.judge import Judge
from workflow_lib.studies.family.scoring import SamplerScorer
from workflow_lib.studies.family.settings import NO_SAMPLER, JudgeSettings, ScoreSettings
from workflow_lib.studies.family.strips import save_strips


def main(
    out: Path,
    data: Path,
    development: bool,
    trained: Path,
    members: list[Member],
    judged: Path,
    judge: JudgeSettings,
    built_in: list[str],
    own: dict[str, Path],
    settings: ScoreSettings,
    sampling: SamplingSettings,
    context: Context,
    device: Device,
) -> None:
    splits, target = repeats.load_splits(data, development), resolve_device(device)
    rows, critic = Rows(context, target), Judge(judged, judge, splits, settings, target)
    if NO_SAMPLER in built_in:  # so that the report need not read the models' large folder
        (out / "training").mkdir()
        shutil.copy(trained / "rows.json", out / "training")
    scorer = SamplerScorer(rows, splits, critic, settings, sampling)
    samplers: Mapping[str, str | Path] = {**{name: name for name in built_in}, **own}
    named = {member.name: member for member in members}
    for name, seed, folder in progress(list(repeats.trained(trained)), "models"):
        scorer.score(named[name], folder, seed, samplers)
    rows.save(out)
    save_strips(scorer.strips, out)
