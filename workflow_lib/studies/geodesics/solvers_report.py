"""The solvers study's section."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import LENGTHS, OURS
from workflow_lib.report.figures import COLOURS, literal, panels
from workflow_lib.report.tables import in_percent, number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.geodesics.figures import spread

PROBLEM, ENTRY = ["metric", "d"], ["method", "setting"]
MEASURES = [
    "pairs",
    "ms a pair",
    "failed",
    "unsettled",
    "within 0.1%",
    "within 0.5%",
    "median miss",
]
FLOOR, CEILING = 1e-4, 100  # errors are drawn within these, in per cent
COLUMNS = 4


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
        _matched(section, raced, forms["float32"])
        if not swept["default"].all():
            section.figure(
                "error_against_time",
                _figure(swept, hidden=forms["callable"]),
                "Each point is one setting of a solver, in the first repeat; lower left is better. The "
                "error is the median excess of a curve's length over the shortest that any solver "
                f"found; smaller ones are drawn at {FLOOR:g}%.",
                headline=True,
            )
        _speedups(section, defaults, forms, own)
        section.table(
            "defaults",
            in_percent(over_repeats(defaults, PROBLEM + ENTRY, MEASURES), MEASURES[2:6]),
            f"Each solver at its default setting{spread(defaults)}. Shares are in per cent. “failed” "
            "is the solver's own report of no convergence: stochman has one flag for the whole batch, "
            "geomstats none, and under a ReLU decoder no curve converges. “unsettled” lengths were "
            "still falling. “median miss” is how far Exp(Log) lands from the end point, over the chord. "
            "A “callable” is the same metric as a plain function, differentiated by autograd.",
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


def _matched(section: SectionWriter, raced: pd.DataFrame, default: str) -> None:
    """stochman's time over that of our quickest setting whose curves are as short."""
    keys = [*PROBLEM, "seed"]
    wide = raced.pivot_table("value", keys + ENTRY + ["default"], "measure").reset_index()
    ours = wide[wide["method"] == OURS]
    theirs = wide[(wide["method"] == "stochman") & wide["default"].astype(bool)]
    if theirs.empty:
        usual = ours.loc[ours["setting"] == default, "ms a pair"]
        section.finding(f"A geodesic takes {span(usual)} ms on one CPU thread.")
        return
    both = ours.merge(theirs, on=keys, suffixes=("", " of stochman"))
    both["times as fast"] = both["ms a pair of stochman"] / both["ms a pair"]
    matched = both[both["median excess"] <= both["median excess of stochman"]]
    usual = both[both["setting"] == default].set_index(keys)
    measures = {
        "stochman's ms a pair": usual["ms a pair of stochman"],
        "stochman's median excess (%)": 100 * usual["median excess of stochman"],
        "times as fast, as accurate": matched.groupby(keys)["times as fast"].max(),
        "times as fast, by default": usual["times as fast"],
        "within 0.5% by default (%)": 100 * usual["within 0.5%"],
    }
    long = pd.DataFrame(measures).reset_index().melt(keys, var_name="measure")
    table = over_repeats(long, PROBLEM, list(measures))
    ratios = table["times as fast, as accurate"]
    section.finding(
        f"For curves as short as stochman's, latentbench is typically {number(ratios.median())} times "
        "as fast."
    )
    if ratios.notna().any():
        worst = table.iloc[ratios.argmin()]
        excess = worst["stochman's median excess (%)"]
        section.finding(
            f"Over the problems that ratio is {span(ratios)}. It is least for the {worst['metric']} "
            f"metric at d = {worst['d']}, where stochman stops at curves {number(excess)}% too long."
        )
    section.table(
        "matched",
        table,
        f"latentbench beside stochman's defaults, in float32{spread(raced)}. “As accurate” is our "
        "quickest setting whose median length is no greater than stochman's. Excess is over the "
        "shortest curve that any solver found. stochman stops at a fixed size of gradient, so under a "
        "metric of small scale it returns early, with a nearly straight line.",
    )
    decoders = usual[usual.index.get_level_values("metric").str.endswith(" decoder")]
    if len(decoders):
        section.finding(
            f"Under ReLU decoders its default is {span(decoders['times as fast'])} times as fast as "
            f"stochman's; {decoders['within 0.5%'].mean():.0%} of its curves are within 0.5% of the "
            f"shortest found (stochman {decoders['within 0.5% of stochman'].mean():.0%})."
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
        "A peer's time a pair over latentbench's, at default settings in the same process"
        f"{spread(defaults)}. Each column names the peer and the form of latentbench's run."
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
            f"Under the {metric} metric its default in float32, which also gives the Log map, is "
            f"{faster}, and {close:.1%} of its "
            f"curves are {limit} of the shortest found ({shares})."
        )


def _figure(rows: pd.DataFrame, hidden: str) -> Figure:
    first_order = rows["setting"].str.endswith(LENGTHS)
    rows = rows.assign(solver=rows["method"].map(literal).mask(first_order, OURS + LENGTHS))
    wide = rows[rows["setting"] != hidden].pivot_table(
        "value", [*PROBLEM, "solver", "setting"], "measure", sort=False
    )
    wide = wide.reset_index().sort_values("ms a pair")
    wide["Excess length (%)"] = (100 * wide["median excess"]).clip(FLOOR, CEILING)
    problems, solvers = (
        wide.groupby(PROBLEM),
        sorted(set(rows["solver"]), key=lambda s: (OURS not in s, s)),
    )
    columns = min(COLUMNS, len(problems))
    figure, axes = panels(-(-len(problems) // columns), columns, 2.7, 2.3, sharey=True)
    for panel in axes.flat[len(problems) :]:
        panel.set_axis_off()
    for panel, ((metric, d), part) in zip(axes.flat, problems, strict=False):
        sns.lineplot(
            part,
            x="ms a pair",
            y="Excess length (%)",
            hue="solver",
            hue_order=solvers,
            palette=sns.color_palette(COLOURS, len(solvers)),
            marker="o",
            estimator=None,
            legend=panel is axes[0, -1],
            ax=panel,
        )
        panel.set(title=literal(f"{metric}, d = {d}"), xscale="log", yscale="log")
        panel.tick_params("x", which="minor", labelbottom=False)
    sns.move_legend(axes[0, -1], "upper left", bbox_to_anchor=(1, 1), title=None)
    return figure
