"""Writes a study's section: its findings, tables, figures and verdicts."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from workflow_lib.evaluation.claims import MIN_REPEATS, ClaimRow, StudyRun
from workflow_lib.evaluation.intervals import mean_interval, share_interval
from workflow_lib.evaluation.rows import COLUMNS, read_rows
from workflow_lib.report.figures import save_figure
from workflow_lib.report.section import EXPLORER, Exhibit, Section
from workflow_lib.report.tables import cells, number, write_csv, write_table

# The folders of an absolute path, as an error's message may give it: in quotes, or bare.
_FOLDERS = re.compile(r"""(?<=['"])/[^'"\n]*/|(?<![^\s(=,])/(?:[^\s/]+/)+""")
OPTIMISERS = {"adam": "Adam", "soap": "SOAP"}


class SectionWriter:
    """Exhibits appear in the order they are added; files are prefixed with the study's name."""

    def __init__(self, folder: Path, study: StudyRun) -> None:
        self.folder, self.study, self.section = folder, study, Section(study=study)
        self.claims = {key: ClaimRow.of(claim) for key, claim in study.about.claims.items()}

    def local(self) -> Path:
        """A folder for what must not be shared: published as results/local/<study>/."""
        self.section.local = True
        (folder := self.folder / "local").mkdir(exist_ok=True)
        return folder

    def finding(self, text: str) -> None:
        """A sentence for the top of the report, computed from the results."""
        self.section.findings.append(text)

    def table(self, name: str, table: pd.DataFrame, caption: str, source: str = "") -> None:
        """`source` is what it stands for in a source, such as "Paper, Table 1"."""
        name = f"{self.study.about.name}_{name}"
        write_table(table, self.folder / "tables", name)
        self.section.exhibits.append(
            Exhibit(name=name, caption=caption, cells=cells(table), source=source)
        )

    def figure(
        self, name: str, figure: Figure, caption: str, headline: bool = False, source: str = ""
    ) -> None:
        name = f"{self.study.about.name}_{name}"
        save_figure(figure, self.folder / "figures", name)
        self.section.exhibits.append(
            Exhibit(name=name, caption=caption, headline=headline, source=source)
        )

    def explorer(self, space: Mapping[str, Any]) -> None:
        """An interactive view, as `report.explorer.explorer` makes it."""
        (self.folder / EXPLORER).write_text(json.dumps(space), encoding="utf-8")

    def claim(
        self, key: str, values: ArrayLike, trials: int | None = None, limit: str | None = None
    ) -> None:
        """Judge a claim from its quantity in each repeat. Claims never judged stay `not run`.

        For a share, `trials` is the number of cases over all repeats. `limit` is a reason why
        this measurement cannot settle the claim.
        """
        claim, repeats = self.study.about.claims[key], np.asarray(values, float).ravel()
        limits = [*self.study.limits, *filter(None, [limit])]
        measured = f"{claim.quantity}: {number(repeats.mean())}"
        if len(repeats) < MIN_REPEATS:
            limits.append(f"{len(repeats)} of the {MIN_REPEATS} repeats needed")
        if not np.isfinite(repeats).all():
            limits.append("a repeat gave no value")
        low, high = -np.inf, np.inf
        if len(repeats) > 1 and np.isfinite(repeats).all():
            low, high = (
                mean_interval(repeats) if trials is None else share_interval(repeats, trials)
            )
            measured += f" (95% interval {number(low)} to {number(high)}, {len(repeats)} repeats)"
        measured += f"; the claim needs {claim.describe_range()}"
        settings = self.study.settings
        if used := {OPTIMISERS[str(settings[k])] for k in settings if k.endswith(".optimiser")}:
            measured += f"; VAEs trained with {' and '.join(sorted(used))}"
        if limits:
            measured += f"; no verdict: {', '.join(limits)}"
        verdict = "inconclusive" if limits else claim.judge(low, high)
        self.claims[key] = ClaimRow.of(claim, measured, self.study.scale, verdict)


@contextmanager
def write_section(folder: Path, study: StudyRun, rows: pd.DataFrame) -> Iterator[SectionWriter]:
    """Open a section in `folder`. All `rows` are published, and their failures are listed."""
    for kind in ("tables", "figures"):
        (folder / kind).mkdir()
    if study.failures:
        lost = [
            f.context | {"method": f.job, "measure": "not run", "reason": f.reason}
            for f in study.failures
        ]
        rows = pd.concat([rows, pd.DataFrame(lost)], ignore_index=True)
    rows = rows.assign(reason=rows["reason"].replace(_FOLDERS, "", regex=True))
    named = rows.assign(study=study.about.name)[["study", *rows.columns]]
    write_csv(named, folder / "tables" / f"{study.about.name}_rows.csv")
    writer = SectionWriter(folder, study)
    yield writer
    section, failed = writer.section, rows[rows["measure"] == "not run"]
    section.claims = list(writer.claims.values())
    section.failures = sorted(set(failed["method"] + ": " + failed["reason"]))
    section.machines = sorted(
        {f"{d}; {v}" for d, v in rows[["device", "versions"]].dropna().values}
    )
    (folder / "section.json").write_text(section.model_dump_json(indent=1), encoding="utf-8")


def write_remains(folder: Path, study: StudyRun, jobs: Iterable[Path]) -> None:
    """The section of a study whose failures left too little for its tables: just the rows."""
    scored = [job for job in jobs if (job / "rows.json").exists()]
    with write_section(
        folder, study, read_rows(scored) if scored else pd.DataFrame(columns=COLUMNS)
    ) as writer:
        writer.finding(
            "Too many jobs gave no result for this study's tables and figures. What was measured "
            f"is in tables/{study.about.name}_rows.csv."
        )
