"""The priors study's tables, figures and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.linear.pca import Whitening
from workflow_lib.report.figures import panels
from workflow_lib.report.tables import number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.settings import Settings
from workflow_lib.studies.priors.priors_plan import LEVEL, PRIORS, PUBLISHED_NLL

ROW = ["dataset", "inputs"]  # what names a row of the paper's table
GAIN = "gain over standard"
EPOCHS = 500  # the paper's
COLOURS = {prior: f"C{index}" for index, prior in enumerate(PRIORS)}


class PriorRun(Settings):
    """The folders of one row of the table."""

    dataset: str
    inputs: str
    scores: Path
    whitening: Path | None


def main(out: Path, study: StudyRun, runs: Sequence[PriorRun]) -> None:
    rows = read_rows(folder for run in runs for folder in (run.scores / "training", run.scores))
    with write_section(out, study, rows) as section:
        if (rows["measure"] == "NLL").any():
            nll = rows[rows["measure"] == "NLL"].pivot_table(
                "value", [*ROW, "seed"], "method", sort=False
            )
            nll = nll.reindex(columns=list(dict.fromkeys([*PRIORS, *nll.columns])))
            _likelihoods(section, nll)
            _checks(section, rows)
            _claims(section, nll, rows)
            section.figure(
                "training",
                _training(runs),
                "Training loss of every VAE, from the second epoch. The energy-based prior's loss "
                "uses the biased constant of App. C, so only the test likelihood compares priors.",
            )
        kept = [Whitening.load(run.whitening).explained.sum() for run in runs if run.whitening]
        if kept:
            limit = "only one data set was run" if len(kept) < 2 else None
            section.claim("variance", [min(kept)] * rows["seed"].nunique(), limit=limit)


def _epochs(section: SectionWriter, inputs: str) -> int:
    key = "pixel_training.epochs" if inputs == "pixels" else "whitened_training.epochs"
    return int(str(section.study.settings[key]))


def _likelihoods(section: SectionWriter, nll: pd.DataFrame) -> None:
    gains = nll.rsub(nll["standard"], axis=0)
    long = pd.concat({"NLL": nll, GAIN: gains}, names=["measure"]).stack().rename("value")
    table = over_repeats(long.reset_index(), [*ROW, "method"], ["NLL", GAIN])
    published = pd.DataFrame(
        [
            (*row, prior, f"{value:.2f}", values[0] - value)
            for row, (_, values) in PUBLISHED_NLL.items()
            for prior, value in zip(PRIORS, values, strict=True)
        ],
        columns=[*ROW, "method", "published NLL", "published gain"],
    )
    table = table.merge(published, "left").fillna({"published NLL": "–"})
    settings = section.study.settings
    subset = (
        f" All the draws go to {count} test images, which correct the score of every image with "
        f"{settings['evidence.rough_draws']} draws."
        if (count := settings["evidence.samples"])
        else ""
    )
    section.table(
        "likelihood",
        table.assign(NLL=table["NLL"].map("{:.2f}".format)).rename(columns={"method": "prior"}),
        f"The paper's Table 1: test negative log-likelihood in nats from {settings['evidence.draws']} "
        f"importance samples, averaged over repeats; lower is better.{subset} Gains are paired by "
        f"seed. Pixels are {settings['pixels']}; rows of pixels and of components are not comparable.",
        source="Paper, Table 1",
    )
    section.figure(
        "gains",
        _gains(gains.drop(columns="standard"), published),
        "Gain in test log-likelihood over the standard normal prior. Each dot is one repeat.",
        headline=True,
    )
    means = gains.groupby(level=ROW).mean()
    short = (means["vamp"] < 0).any() and _epochs(section, "whitened") < EPOCHS
    wins = int((means["energy"] > 0).sum())
    section.finding(
        f"The energy-based prior beats the standard normal in {wins} of {len(means)} settings, and "
        f"gains {span(means['energy'])} nats of test log-likelihood (the paper: 1.82–3.81)."
    )
    section.finding(
        f"The VampPrior gains {span(means['vamp'])} nats (the paper: 2.1–5.34)."
        + (" It is the slowest to train, so short runs understate it." if short else "")
    )
    levels = [
        f"{value:.1f} on {PUBLISHED_NLL[row][0]} after {_epochs(section, row[1])} epochs "
        f"(published: {PUBLISHED_NLL[row][1][0]:.1f})"
        for row, value in nll["standard"].groupby(level=ROW, sort=False).mean().items()
        if row in PUBLISHED_NLL
    ]
    if levels:
        section.finding(
            f"The standard VAE's test negative log-likelihood is {', '.join(levels)}. Lower is "
            f"better, and the paper trains for {EPOCHS} epochs."
        )


def _checks(section: SectionWriter, rows: pd.DataFrame) -> None:
    names = ["subset error", "log C error", "effective draws", "training seconds"]
    table = over_repeats(rows, [*ROW, "method"], names)[[*ROW, "method", *names]]
    section.table(
        "checks",
        table.rename(columns={"method": "prior"}),
        "Standard errors of one repeat's score, in nats: from scoring a subset in full, and from the "
        "energy-based prior's constant, with the effective number of draws behind that. Seconds are "
        "one model's CPU time, or on a GPU its share of the wall time.",
    )


def _claims(section: SectionWriter, nll: pd.DataFrame, rows: pd.DataFrame) -> None:
    for row, scores in nll.groupby(level=ROW):
        if row in PUBLISHED_NLL:
            name, values = PUBLISHED_NLL[row]
            distance = (scores[list(PRIORS)] - list(values)).max(axis=1, skipna=False)
            epochs = _epochs(section, row[1])
            # A short run that reaches the level settles the claim; one that falls short does not.
            missed = epochs < EPOCHS and not distance.mean() < LEVEL
            short = f"{epochs} of the paper's {EPOCHS} epochs" if missed else None
            section.claim(f"values {name}", distance, limit=short)
            section.claim(f"gain {name}", scores["standard"] - scores["energy"])
    shortfall = (nll["energy"] - nll["vamp"]).unstack(ROW)
    missing = len(set(PUBLISHED_NLL) - set(shortfall.columns))
    partial = f"{missing} of the table's rows were not run" if missing else None
    section.claim("comparable", shortfall.max(axis=1, skipna=False), limit=partial)
    lead = nll[["standard", "energy"]].min(axis=1, skipna=False) - nll["vamp"]
    # The VampPrior is the slowest to train, so here too only a short run that wins settles it.
    behind = lead.groupby(level=ROW).mean().loc[lambda means: means <= 0].index.unique("inputs")
    epochs = min((_epochs(section, inputs) for inputs in behind), default=EPOCHS)
    short = f"it trails after {epochs} of the paper's {EPOCHS} epochs" if epochs < EPOCHS else None
    section.claim("vamp_best", lead.unstack(ROW).min(axis=1, skipna=False), limit=partial or short)
    ratios = rows[rows["measure"] == "largest log ratio"]
    if len(ratios):
        section.claim("bounded", ratios.groupby("seed")["value"].max())
        error = rows.loc[rows["measure"] == "log C error", "value"].max()
        section.finding(
            f"The energy-based prior was normalised afresh for scoring, to within {number(error)} "
            "nats (largest standard error)."
        )


def _gains(gains: pd.DataFrame, published: pd.DataFrame) -> Figure:
    groups = list(gains.groupby(level=ROW, sort=False))
    figure, (axes,) = panels(1, len(groups), 2.6, 3.2, sharey=True)
    for panel, (row, values) in zip(axes, groups, strict=True):
        sns.stripplot(
            values.reset_index(drop=True), jitter=False, alpha=0.7, palette=COLOURS, ax=panel
        )
        stated = published[
            (published[ROW] == list(row)).all(axis=1) & (published["method"] != "standard")
        ]
        panel.scatter(
            stated["method"], stated["published gain"], 500, "black", marker="_", label="Published"
        )
        panel.axhline(0, color="grey", linewidth=0.6)
        panel.set(title=", ".join(row), xlabel="Prior", xlim=(-0.5, len(values.columns) - 0.5))
    axes[0].set_ylabel("Gain over the standard normal (nats)")
    if any(row in PUBLISHED_NLL for row, _ in groups):
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right")
    return figure


def _training(runs: Sequence[PriorRun]) -> Figure:
    figure, (axes,) = panels(1, len(runs), 3.4, 3)
    for panel, run in zip(axes, runs, strict=True):
        curves = [
            (*name.rsplit(maxsplit=1), epoch, loss)
            for name, losses in np.load(run.scores / "losses.npz").items()
            for epoch, loss in list(enumerate(losses, 1))[len(losses) > 1 :]
        ]
        sns.lineplot(
            pd.DataFrame(curves, columns=["Prior", "seed", "Epoch", "Loss (nats)"]),
            x="Epoch",
            y="Loss (nats)",
            hue="Prior",
            hue_order=PRIORS,
            palette=COLOURS,
            units="seed",
            estimator=None,
            linewidth=0.7,
            legend=panel is axes[0],
            ax=panel,
        )
        panel.set_title(f"{run.dataset}, {run.inputs}")
    return figure
