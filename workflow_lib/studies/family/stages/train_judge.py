"""Train the classifier whose features judge samples, and judge real training images with it."""

from pathlib import Path

import torch

from workflow_lib.evaluation.repeats import load_splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.samplers import subset
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.family.judge import Judge, train_judge
from workflow_lib.studies.family.scoring import SHOWN, strip
from workflow_lib.studies.family.settings import (
    JUDGE,
    NO_SAMPLER,
    REAL,
    JudgeSettings,
    ScoreSettings,
)
from workflow_lib.studies.family.strips import save_strips


def main(
    out: Path,
    data: Path,
    development: bool,
    settings: JudgeSettings,
    scores: ScoreSettings,
    context: Context,
    device: Device,
) -> None:
    splits, target = load_splits(data, development), resolve_device(device)
    rows, seed = Rows(context, target), int(context["seed"])
    accuracy = train_judge(splits, settings, seed, target, out)
    judge = Judge(out, settings, splits, scores, target)
    rows.add(JUDGE, {"accuracy": accuracy, "samples": judge.count}, sampler=NO_SAMPLER)
    rows.add(REAL, judge.measures(subset(judge.train, judge.count, seed)), sampler=NO_SAMPLER)
    rows.save(out)
    shown = subset(torch.from_numpy(splits.test.x), SHOWN, 0)
    save_strips({(REAL, NO_SAMPLER): strip(shown)}, out)
