"""The speed study's table."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.report.tables import number
from workflow_lib.report.writer import write_section
from workflow_lib.studies.speed.catalogue import FACTOR, FEATURES

NOISE = 0.9  # parity allows for this much
MEASURES = ["seconds", "as a job", "peak MB", "error"]


def _pair(values: Iterable[float], digits: int = 2) -> str:
    rounded = (float(f"{value:.{digits}g}") for value in values)
    shown = [f"{x:g}" if digits > 3 and math.isfinite(x) else number(x) for x in rounded]
    return " → ".join(shown) if set(shown) - {"–"} else "–"


def _feature(name: str, rows: pd.DataFrame) -> tuple[dict[str, str], pd.Series]:
    """A feature's row, and by size the ratio to the peer that is fastest at the usual one."""
    wide = rows.pivot_table("value", ["method", "size"], "measure", "median")
    wide, feature = wide.reindex(columns=MEASURES), FEATURES[name]
    ours, peers = wide.loc[OURS], wide.drop(OURS)
    usual = peers[peers.index.get_level_values("size") == ours.index[0]]
    peer = usual["seconds"].idxmin()[0] if len(usual) else ""
    theirs = peers.loc[peer] if peer else ours * math.nan
    ratios = theirs["seconds"] / ours["seconds"]
    digits = 4 if "NLL" in feature.error else 2
    record = {
        "feature": name,
        "usual size": f"{ours.index[0]:,.0f} {feature.unit}",
        "repeats": str(rows["seed"].nunique()),
        "seconds": _pair(ours["seconds"]),
        "growth": _pair(ours["seconds"].iloc[1:] / ours["seconds"].iloc[0]),
        "as a job": _pair(ours["as a job"]),
        "peak MB": _pair(ours["peak MB"], 3),
        "peer": peer or "–",
        "times as fast": _pair(ratios),
        "target": str(feature.target) if peer else "–",
        "error of": feature.error,
        "error": _pair(ours["error"], digits),
        "peer's error": _pair(theirs["error"].iloc[:1], digits),
    }
    return record, ratios.dropna()


def main(out: Path, study: StudyRun, runs: Sequence[Path]) -> None:
    rows = read_rows(runs)
    found = {
        str(name): _feature(str(name), own) for name, own in rows.groupby("dataset", sort=False)
    }
    least = {name: ratios.min() for name, (_, ratios) in found.items() if len(ratios)}
    short = [
        f"{name} ({ratio:.3g}×)"
        for name, ratio in least.items()
        if ratio < (NOISE if FEATURES[name].target == 1 else FEATURES[name].target)
    ]
    with write_section(out, study, rows) as section:
        section.table(
            "features",
            pd.DataFrame([record for record, _ in found.values()]),
            f"An arrow leads from the usual size to {FACTOR} times that. Seconds are CPU time on "
            "one thread, the median over repeats. A job also pays for Python's start and imports. "
            "Memory is private memory, with Python and the inputs. The target is parity where both "
            "sides do the same dense products or library call. The peer's error is at the usual size.",
        )
        twice = sum(ratio >= 2 for ratio in least.values())
        slower = sum(ratio < NOISE for ratio in least.values())
        section.finding(
            f"Of the {len(least)} features with a peer, {twice} are at least twice as fast as the "
            f"fastest one at every size. {len(least) - twice - slower} lie between a tie and that, "
            f"and {slower} are slower."
        )
        if short:
            section.finding(f"Short of their targets: {', '.join(short)}.")
