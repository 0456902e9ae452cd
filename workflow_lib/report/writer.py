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
from workflow_lib.evaluation.rows import COLUMNS, read_rows
from workflow_lib.evaluation.verdicts import estimate, repeats_to_settle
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
        self,
        key: str,
        values: ArrayLike,
        trials: int | None = None,
        limit: str | None = None,
        stand_in: str | None = None,
    ) -> None:
        """Judge a claim from its quantity in each repeat. Claims never judged stay `not run`.

        For a share, `trials` is the number of cases over all repeats. `limit` is a reason why
        this measurement cannot settle the claim. `stand_in` says which data stand in for the
        source's: the verdict is then withheld, and has a column of its own.
        """
        claim, repeats = self.study.about.claims[key], np.asarray(values, float).ravel()
        limits = [*self.study.limits, *filter(None, [limit])]
        if len(repeats) < MIN_REPEATS:
            limits.append(f"{len(repeats)} of the {MIN_REPEATS} repeats needed")
        if not np.isfinite(repeats).all():
            limits.append("a repeat gave no value")
        mean, low, high = estimate(claim, repeats, trials)
        measured = f"{claim.quantity}: {number(mean)}"
        if np.isfinite(low):
            measured += f" (95% interval {number(low)} to {number(high)}, {len(repeats)} repeats)"
        measured += f"; the claim needs {claim.describe_range()}"
        settings = self.study.settings
        if used := {OPTIMISERS[str(settings[k])] for k in settings if k.endswith(".optimiser")}:
            measured += f"; VAEs trained with {' and '.join(sorted(used))}"
        if reasons := [*limits, *filter(None, [stand_in])]:
            measured += f"; no verdict: {', '.join(reasons)}"
        shown = "inconclusive" if limits else claim.judge(low, high)
        if self.study.scale not in ("reference", "paper"):
            lacks = ClaimRow.of(claim).to_settle
        elif reasons:
            lacks = claim.needs or f"a run free of this: {', '.join(reasons)}"
        elif shown == "inconclusive":
            lacks = repeats_to_settle(claim, len(repeats), mean, low, high)
        else:
            lacks = ""
        found = {"measured": measured, "scale": self.study.scale, "to_settle": lacks}
        found |= {"verdict": "inconclusive", "stand_in": shown} if stand_in else {"verdict": shown}
        self.claims[key] = ClaimRow.of(claim).model_copy(update=found)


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
