"""Try some draws of the random search, in each distinct fold."""

from pathlib import Path

import pandas as pd

from workflow_lib.augmentation.dealing import Deal
from workflow_lib.augmentation.folds import folds_of, mapped
from workflow_lib.augmentation.search import FILE, candidate, inner_folds, try_candidate
from workflow_lib.augmentation.settings import NetworkSettings, SearchSettings
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.runtime import progress, resolve_device
from workflow_lib.settings import Device


def main(
    out: Path,
    cohort: Path,
    deal: Path,
    network: NetworkSettings,
    search: SearchSettings,
    draws: list[int],
    seed: int,
    device: Device,
    resume: Path,
) -> None:
    dealt, checkpoint, lines = Deal.load(deal), Checkpoint(resume / "scores"), []
    scores = checkpoint.load("search")
    for repeat in range(len(dealt.parts)):
        source = 0 if dealt.parts.shape[1] == 1 else repeat  # a held-out test set never changes
        for index, fold in enumerate(folds_of(mapped(cohort), dealt, repeat)):
            inner = inner_folds(fold, search.folds, seed)
            for draw in progress(draws, "draws"):
                settings = candidate(network, search, seed, draw)
                if (key := f"{source} {index} {draw}") not in scores:
                    scores[key] = try_candidate(inner, settings, seed, resolve_device(device))
                    checkpoint.save("search", scores)
                lines.append((repeat, index, draw, scores[key], settings.model_dump_json()))
    columns = ["repeat", "fold", "draw", "score", "settings"]
    pd.DataFrame(lines, columns=columns).to_csv(out / FILE, index=False)
