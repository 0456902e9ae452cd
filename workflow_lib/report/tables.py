"""One table as CSV, Markdown, LaTeX and cells for the page. Text stays text in each.

A column "x sd" holds the spread of column "x": the CSV keeps both as numbers, and the other
forms show "x ± sd".
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.report.latex import latex

SPREAD = " sd"


def number(value: float) -> str:
    """Three significant digits, or a whole number; a dash for a missing value."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def span(values: pd.Series) -> str:
    """The range of `values`, as "low–high" or as one number. A dash would blur a minus."""
    between = " to " if values.min() < 0 else "–"
    return between.join(dict.fromkeys([number(values.min()), number(values.max())]))


def over_repeats(rows: pd.DataFrame, by: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """A table of each measure's mean and standard deviation over repeats, in the rows' order."""
    wide = rows.pivot_table("value", [*by, "seed"], "measure", sort=False)
    groups = wide.reindex(columns=measures).groupby(level=list(by), sort=False)
    table = groups.mean().join(groups.std().add_suffix(SPREAD))
    return table[[name for m in measures for name in (m, m + SPREAD)]].reset_index()


def in_percent(table: pd.DataFrame, shares: Sequence[str]) -> pd.DataFrame:
    """The table with these columns and their spreads in per cent, to one decimal."""
    names = [name + suffix for name in shares for suffix in ("", SPREAD)]
    return table.assign(**{name: (100 * table[name]).round(1) for name in names})


def cells(table: pd.DataFrame) -> list[list[str]]:
    """The table as text, header first."""

    def text(value: object) -> str:
        return number(value) if isinstance(value, float) else str(value)

    spreads = {f"{name}{SPREAD}" for name in table.columns} & set(table.columns)
    columns = []
    for name in table.columns.drop(list(spreads)):
        spread = table.get(f"{name}{SPREAD}", [math.nan] * len(table))
        body = [
            text(v) + (f" ± {number(float(f'{s:.2g}'))}" if s > 0 else "")
            for v, s in zip(table[name], spread, strict=True)
        ]
        columns.append([str(name), *body])
    return [list(row) for row in zip(*columns, strict=True)]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def defuse(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    table.map(defuse).rename(columns=defuse).to_csv(path, index=False)


def markdown(rows: list[list[str]]) -> str:
    def line(row: list[str]) -> str:
        escaped = (re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", " ".join(cell.split())) for cell in row)
        return f"| {' | '.join(escaped)} |\n"

    return line(rows[0]) + "|" + " --- |" * len(rows[0]) + "\n" + "".join(map(line, rows[1:]))


def write_table(table: pd.DataFrame, folder: Path, name: str) -> None:
    write_csv(table, folder / f"{name}.csv")
    (folder / f"{name}.md").write_text(markdown(cells(table)), encoding="utf-8")
    (folder / f"{name}.tex").write_text(latex(cells(table)), encoding="utf-8")
