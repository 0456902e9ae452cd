"""The ica_groups study's tables, figures and claims. Nothing here shows a participant."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import Arrays, draw_vectors, name_rows, panels, save_figure
from workflow_lib.report.tables import in_percent, number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section

STAND_IN = "OASIS-1 slices stand in for the lecture's hippocampus deformations"
SLIDE = 'Lecture, "101 hippocampus deformations"'
PRIVATE = 0.5  # a vector with more of one sample than this is a likeness of that sample
CROWD = 2  # and with fewer samples than this for each image drawn, those images give them away
NAMED_FEATURES = 40


def main(out: Path, study: StudyRun, run: Path, stand_ins: Mapping[str, str]) -> None:
    rows, arrays = read_rows([run]), dict(np.load(run / "arrays.npz"))
    sizes = ", ".join(f"{g} ({n})" for g, n in zip(arrays["groups"], arrays["sizes"], strict=True))
    with write_section(out, study, rows) as section:
        if (rows["measure"] == "p").any():
            _tests(section, rows.dropna(subset=["groups", "value"]))
        section.finding(
            f"{STAND_IN if stand_ins else 'Data: ' + rows['dataset'].iloc[0]}. Groups: {sizes}."
        )
        if len(notes := arrays["notes"]):  # they may name rows
            (section.local() / "notes.txt").write_text("\n".join(notes) + "\n", encoding="utf-8")
            section.finding(
                "Something in the data was left out, merged or guessed: see "
                "results/local/ica_groups/notes.txt."
            )
        _vectors(section, arrays)
        figure, ((axes,),) = panels(1, 1, 4, 2.6)
        axes.plot(100 * np.append(0, arrays["cumulative"]))
        axes.set(xlabel="principal components", ylabel="cumulative variance (%)")
        section.figure("spectrum", figure, "The spectrum of the data as they are decomposed.")
        if stand_ins:
            _claims(section, rows, stand_ins)
        adni = rows.query("dataset == 'ADNI' and method == 'logistic' and measure == 'p'")
        if len(adni):
            section.claim("ADNI", adni.groupby("seed")["value"].max())


def _tests(section: SectionWriter, rows: pd.DataFrame) -> None:
    measures = ["vectors", "p", "permutation p", "false alarms"]
    table = over_repeats(rows, ["groups", "method"], measures).sort_values("groups", kind="stable")
    table = in_percent(table, ["false alarms"]).drop(columns=["vectors sd", "false alarms sd"])
    section.table(
        "tests",
        table,
        "Hotelling's test of equal mean coefficients, over runs. The permutation p-value assumes "
        "no Gaussian, and cannot be below 1/(shuffles + 1). False alarms are the per cent of "
        "shuffled labellings with p < 0.05, and should be 5. Runs share their data, so their spread "
        "is not sampling error. Nothing is adjusted for covariates or for the number of tests.",
        source=SLIDE,
    )
    p = table.pivot_table("p", "groups", "method", sort=False)
    if laws := [method for method in p if not method.startswith("PCA")]:
        differ = p[laws[0]] < 0.05
        section.finding(
            f"{'Yes' if differ.all() else 'Partly' if differ.any() else 'No'}: the groups differ "
            f"(p < 0.05) in {differ.sum()} of {len(differ)} comparisons."
        )
        for groups, values in p.iterrows():
            section.finding(
                f"{str(groups).replace(' / ', ' against ')}: p = {number(values[laws[0]])} from "
                f"ICA's coefficients, and {number(values['PCA'])} from as many principal components."
            )
    section.finding(
        f"With the labels shuffled, the test finds a difference {span(table['false alarms'])}% of "
        "the time; a sound test does so 5% of the time."
    )


def _vectors(section: SectionWriter, arrays: Arrays) -> None:
    figure = _images(arrays) if arrays["mean"].ndim > 1 else _profiles(arrays)
    few = arrays["sizes"].sum() < CROWD * (1 + arrays["vectors"].shape[1])
    if few or arrays["dominance"] > PRIVATE:
        save_figure(figure, section.local(), "vectors")
        section.finding(
            "The vectors could show a single sample, because there are few samples or one is an "
            "outlier. They are drawn in results/local/ica_groups/, and left out of this report."
        )
    else:
        caption = "The mean and the first run's vectors, each on its own scale."
        section.figure("vectors", figure, caption, headline=True, source=SLIDE)


def _images(arrays: Arrays) -> Figure:
    mean, vectors = arrays["mean"], arrays["vectors"]
    if mean.ndim == 3:  # the middle coronal slice, head up
        mean, vectors = (
            np.rot90(a[..., a.shape[-2] // 2, :], axes=(-2, -1)) for a in (mean, vectors)
        )
    count, sources = vectors.shape[:2]
    figure = Figure((1.5 * (sources + 2), 1.5 * count), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[1.3, sources])
    left.imshow(mean, "gray")
    left.set_title("mean")
    left.set_axis_off()
    draw_vectors(right, vectors)
    name_rows(right, list(arrays["methods"]))
    return figure


def _profiles(arrays: Arrays) -> Figure:
    vectors, features = arrays["vectors"], arrays["features"]
    figure, axes = panels(1 + vectors.shape[1], 1, 7, 1.2, sharex=True)
    axes[0, 0].plot(arrays["mean"].round(6), color="black")
    axes[0, 0].set_ylabel("mean")
    for index, panel in enumerate(axes[1:, 0]):
        for method, vector in zip(arrays["methods"], vectors[:, index], strict=True):
            panel.plot(vector / (np.abs(vector).max() or 1), label=method, linewidth=1)
        panel.set_ylabel(f"vector {index + 1}")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    if len(features) <= NAMED_FEATURES:
        panel.set_xticks(range(len(features)), features, rotation=90, parse_math=False)
    else:
        panel.set_xlabel("feature")
    return figure


def _claims(section: SectionWriter, rows: pd.DataFrame, stand_ins: Mapping[str, str]) -> None:
    for patients, groups in stand_ins.items():
        tests = rows[(rows["groups"] == groups) & (rows["measure"] == "p")]
        for method, values in tests.groupby("method")["value"]:
            if f"{patients} {method}" in section.claims:
                section.claim(f"{patients} {method}", values, stand_in=STAND_IN)
    angles = rows[rows["measure"] == "angle to the first law"]
    if angles["method"].iloc[0] == "logistic" and "ET" in set(angles["method"]):
        section.claim("patterns", angles.loc[angles["method"] == "ET", "value"], stand_in=STAND_IN)
