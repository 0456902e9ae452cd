"""The family_speed study's table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.report.tables import number, over_repeats
from workflow_lib.report.writer import write_section

RATIOS = {"pythae": "times faster", "pythae, fused Adam": "times faster, fused Adam"}


def main(out: Path, study: StudyRun, runs: Sequence[Path]) -> None:
    rows = read_rows(runs)
    times = rows[rows["measure"] == "ms"].pivot_table(
        "value", ["model", "seed"], "method", sort=False
    )
    times = times.reindex(columns=[OURS, *RATIOS])
    wide = times[[OURS]].add_suffix(" ms").assign(**{"pythae ms": times["pythae"]})
    wide = wide.assign(**{ratio: times[peer] / times[OURS] for peer, ratio in RATIOS.items()})
    long = pd.melt(wide, var_name="measure", ignore_index=False).reset_index()
    table = over_repeats(long, ["model"], list(wide))
    with write_section(out, study, rows) as section:
        section.table(
            "steps",
            table,
            "CPU time of one Adam step, averaged over repeats. pythae's trainers use PyTorch's "
            "default Adam; the last column gives pythae PyTorch's faster fused one. A dash "
            "is a model that pythae lacks. Its AE, VQ-VAE, RAEs and WAE have the squared error only, "
            "its FactorVAE decodes half of the batch, and its HVAE always detaches the forces.",
        )
        for ratio, who in zip(RATIOS.values(), ("pythae", "pythae with a fused Adam"), strict=True):
            if len(gains := table.set_index("model")[ratio].dropna()):
                slower = ", ".join(f"{m} ({number(gain)})" for m, gain in gains[gains < 1].items())
                section.finding(
                    f"Over {len(gains)} comparisons, a step is {number(gains.min())} to "
                    f"{number(gains.max())} times as fast as in {who}, with the median "
                    f"{number(gains.median())}. "
                    + (f"Slower: {slower}." if slower else "None is slower.")
                )
