"""The solvers study's section."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.report.figures import COLOURS, literal, panels
from workflow_lib.report.tables import in_percent, number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section

PROBLEM, ENTRY = ["metric", "d"], ["method", "setting"]
MEASURES = ["pairs", "ms a pair", "failed", "within 0.1%", "within 1%", "median miss"]
FLOOR, CEILING = 1e-9, 10  # errors are drawn within these


def main(
    out: Path,
    study: StudyRun,
    races: Sequence[Path],
    batches: Sequence[Path],
    forms: Mapping[str, str],
    own: Sequence[str],
) -> None:
    """`forms` names the settings of our solver's headline runs, and `own` the user's solvers."""
    rows = read_rows([*races, *batches])
    scaling = rows[rows["batch"].notna()].astype({"batch": int})
    raced = rows[rows["batch"].isna() & (rows["measure"] != "not run")].sort_values(
        PROBLEM, kind="stable"
    )
    defaults, swept = (
        raced[raced["default"].astype(bool)],
        raced[raced["seed"] == raced["seed"].min()],
    )
    with write_section(out, study, rows) as section:
        if not swept["default"].all():
            section.figure(
                "error_against_time",
                _figure(swept, hidden=[forms["float32"], forms["callable"]]),
                "Each point is one setting of a solver, in the first repeat; lower left is better. Top: "
                "the Log map's error, as the median distance by which Exp(Log) misses the end point, "
                "relative to the chord. Bottom: the share of curves more than 0.1% longer than the "
                "shortest found by any solver.",
                headline=True,
            )
        _speedups(section, defaults, forms, own)
        section.table(
            "defaults",
            in_percent(over_repeats(defaults, PROBLEM + ENTRY, MEASURES), MEASURES[2:5]),
            "Each solver at its default setting, mean ± SD over repeats. Shares are in per cent. "
            "“failed” is the solver's own "
            "report: stochman has one flag for the whole batch, and geomstats none. A “callable” is the "
            "same metric given as a plain function, differentiated by autograd.",
        )
        table = scaling.pivot_table("value", "batch", "measure", sort=False).reset_index()
        section.table(
            "scaling",
            table.rename(columns={"batch": "pairs"}),
            f"One call on random pairs of codes: conformal metric, d = {scaling['d'].iloc[0]}, float32, "
            f"{scaling['device'].iloc[0]}. Memory includes Python and torch on a CPU.",
        )
        largest = table.iloc[-1]
        section.finding(
            f"{largest['batch']:,.0f} conformal geodesics in one call take {number(largest['seconds'])} s "
            f"and {number(largest['peak MB'])} MB; {largest['not converged']:,.0f} do not converge."
        )


def _speedups(
    section: SectionWriter, defaults: pd.DataFrame, forms: Mapping[str, str], own: Sequence[str]
) -> None:
    """Ratios within each run, each against our solver in the peer's own precision unless named."""
    times = defaults[defaults["measure"] == "ms a pair"]
    ours = times[times["method"] == OURS].pivot(
        index=[*PROBLEM, "seed"], columns="setting", values="value"
    )
    peers = times[times["method"] != OURS].pivot(
        index=[*PROBLEM, "seed"], columns="method", values="value"
    )
    comparisons = [
        ("stochman", "float32"),
        *(("SciPy", form) for form in forms),
        *((peer, "float64") for peer in ("geomstats", *own)),
    ]
    ratios = pd.DataFrame(
        {
            f"{peer} / {form}": peers[peer] / ours[forms[form]]
            for peer, form in comparisons
            if peer in peers
        }
    )
    table = over_repeats(
        ratios.reset_index().melt([*PROBLEM, "seed"], var_name="measure"), PROBLEM, list(ratios)
    )
    section.table(
        "speedups",
        table,
        "A peer's time a pair over latentbench's, at default settings in the same process, mean ± SD "
        "over repeats. Each column names the peer and the form of latentbench's run."
        + (" Your own solvers run in processes of their own." if own else ""),
    )
    quality = defaults.pivot_table("value", ["metric", *ENTRY], "measure")
    for metric, limit in (("conformal", "within 0.1%"), ("pull-back", "within 1%")):
        mine = table[table["metric"] == metric]
        names = [peer for peer in ("SciPy", "stochman") if peer in peers]
        faster = " and ".join(
            f"{span(mine[f'{peer} / float32'])}× as fast as {peer}" for peer in names
        )
        shares = ", ".join(
            f"{peer} {quality.loc[(metric, peer), limit].iloc[0]:.1%}" for peer in names
        )
        close = quality.loc[(metric, OURS, forms["float32"]), limit]
        section.finding(
            f"Under the {metric} metric latentbench in float32 is {faster}, and {close:.1%} of its "
            f"curves are {limit} of the shortest found ({shares})."
        )


def _figure(rows: pd.DataFrame, hidden: Sequence[str]) -> Figure:
    rows = rows.assign(method=rows["method"].map(literal))
    wide = rows.pivot_table(
        "value", PROBLEM + ENTRY + ["default"], "measure", sort=False
    ).reset_index()
    wide = wide[~wide["setting"].isin(hidden)].sort_values("ms a pair")
    wide["Log error"] = wide["median miss"].clip(FLOOR, CEILING)
    wide["Curves too long (%)"] = 100 * (1 - wide["within 0.1%"])
    problems = [(key, part) for key, part in wide.groupby(PROBLEM) if not part["default"].all()]
    solvers = list(rows["method"].unique())
    figure, axes = panels(2, len(problems), 2.6, 2.6, sharey="row", sharex="col")
    for column, ((metric, d), part) in zip(axes.T, problems, strict=True):
        for panel, measure in zip(column, ("Log error", "Curves too long (%)"), strict=True):
            sns.lineplot(
                part,
                x="ms a pair",
                y=measure,
                hue="method",
                hue_order=solvers,
                palette=sns.color_palette(COLOURS, len(solvers)),
                marker="o",
                estimator=None,
                legend=panel is axes[0, -1],
                ax=panel,
            )
        column[0].set(title=f"{metric}, d = {d}", xscale="log")
        column[1].tick_params("x", which="minor", labelbottom=False)
    axes[0, 0].set_yscale("log")
    sns.move_legend(axes[0, -1], "upper left", bbox_to_anchor=(1, 1), title=None)
    return figure
