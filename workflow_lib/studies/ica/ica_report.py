"""The ica study's tables, findings and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.linear.settings import ImageSettings
from workflow_lib.report.figures import Arrays
from workflow_lib.report.tables import SPREAD, in_percent, number, over_repeats
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.ica import figures as ica_figures


def main(
    out: Path, study: StudyRun, runs: Sequence[Path], timings: Sequence[Path], images: ImageSettings
) -> None:
    rows, arrays = read_rows([*runs, *timings]), dict(np.load(runs[0] / "arrays.npz"))
    with write_section(out, study, rows) as section:
        _clouds(section, rows[rows["dataset"].str.contains("cloud")], arrays)
        _images(section, rows[rows["dataset"] == "images"].astype({"n": int}), arrays, images)
        _recovery(section, rows)
        _scaling(section, rows[rows["dataset"] == "scaling"].astype({"n": int, "pixels": int}))


def _clouds(section: SectionWriter, rows: pd.DataFrame, arrays: Arrays) -> None:
    section.figure(
        "clouds",
        ica_figures.clouds(arrays),
        "Two simulated clouds with one covariance, the directions that PCA and BG-ICA find in "
        "them, and points drawn from each fitted model. The first repeat.",
        source='Lecture, "PCA"; Lecture, "Independent Component Analysis"',
    )
    table = over_repeats(
        rows[rows["dataset"] != "both clouds"], ["dataset", "method"], ["angle", "told apart"]
    )
    section.table(
        "clouds",
        in_percent(table, ["told apart"]),
        "Degrees between the found and the generating directions, and the per cent of resampled "
        "and fresh points whose nearest neighbour is of their own kind (50 is a perfect model). "
        "BG takes its two sources to be independent, whereas a point lies on one arm only.",
    )
    values = rows.pivot_table("value", "seed", ["dataset", "measure", "method"])
    apart = values["crossed cloud", "told apart"]
    section.claim("equivalent", values["both clouds", "covariance gap", "PCA"])
    section.claim("sources", values["crossed cloud", "angle", "BG"])
    section.claim("resampling", apart["PCA"] - apart["BG"])
    section.claim("identifiable", values["Gaussian cloud", "angle", "BG"])


def _images(
    section: SectionWriter, rows: pd.DataFrame, arrays: Arrays, settings: ImageSettings
) -> None:
    section.figure(
        "images",
        ica_figures.data_and_spectrum(arrays, settings),
        f"Simulated training images, and the PCA spectrum of {max(settings.sizes)} of them.",
        source='Lecture, "Results of the PCA decomposition"',
    )
    section.figure(
        "sources",
        ica_figures.sources(arrays, settings),
        "The two images that each method finds in the first repeat, each on its own colour scale.",
        headline=True,
        source="; ".join(
            f'Lecture, "Comparison: {n} images per training set"' for n in ImageSettings().sizes
        ),
    )
    angles = rows[rows["measure"] == "angle"]
    methods = list(angles["method"].unique())
    table = over_repeats(angles.assign(measure=angles["method"]), ["n", "σ"], methods)
    section.table(
        "angles",
        table,
        "Degrees between the found and the true images, after matching order and sign. The true "
        'law is BG. "known sources" regresses the images on the true β, and shows what the '
        "noise alone costs.",
    )
    means = table[methods].mean()
    laws = means[list(settings.laws)]
    law = "BG" if "BG" in laws else laws.idxmin()
    section.finding(
        f"{'Yes' if means[law] < means['PCA'] else 'No'}: noisy ICA's images are {means[law]:.0f}° "
        f"from the true ones on average, and PCA's are {means['PCA']:.0f}° away (0° is exact)."
    )
    section.finding(
        f"That is under the {law} source law; the {len(laws)} laws range from {laws.min():.0f}° to "
        f"{laws.max():.0f}° ({laws.idxmax()}). FastICA is {means['FastICA']:.0f}° away, and noise "
        f"alone costs {means['known sources']:.0f}°."
    )
    values = rows.pivot_table("value", "seed", ["measure", "method", "n", "σ"])
    most, noises = max(settings.sizes), settings.noises
    section.claim("spectrum", values["eigenvalue gap", "PCA", most, max(noises)])
    section.claim("orthogonal", values["angle", "PCA", most, min(noises)])
    for n in settings.sizes:
        if "BG" in methods and f"{n} images" in section.claims:
            gain = values["angle", "PCA", n] - values["angle", "BG", n]
            section.claim(f"{n} images", gain.mean(axis=1))


def _recovery(section: SectionWriter, rows: pd.DataFrame) -> None:
    true, found = (
        rows[rows["dataset"] == name].groupby(["method", "measure"], sort=False)["value"]
        for name in ("own law, truth", "own law")
    )
    table = pd.DataFrame(
        {"true": true.mean(), "found": found.mean(), f"found{SPREAD}": found.std()}
    )
    section.table(
        "recovery",
        table.rename_axis(["law", "parameter"]).reset_index(),
        "Each law fitted to its own simulated data: 3 sources in 16 dimensions. The vectors' angle "
        "is in degrees from the true ones, and their length is relative to the true ones'.",
    )


def _scaling(section: SectionWriter, rows: pd.DataFrame) -> None:
    section.table(
        "scaling",
        over_repeats(rows, ["n", "pixels", "method"], ["seconds", "angle"]),
        "CPU seconds on one thread for a whole fit to simulated IFA data, from one start, and the "
        "degrees between its vectors and the true ones. FastICA fits no noise and no source law.",
    )
    seconds = rows[rows["measure"] == "seconds"].pivot_table("value", ["n", "pixels"], "method")
    lines = {
        "observations": seconds.xs(rows["pixels"].min(), level="pixels"),
        "pixels": seconds.xs(rows["n"].min(), level="n"),
    }
    section.figure("scaling", ica_figures.scaling(lines), "The same times, on logarithmic axes.")
    for name, line in lines.items():
        if len(line) > 1:
            (small, first), *_, (large, last) = line["IFA"].items()
            section.finding(
                f"With {number(large / small)} times the {name} ({large:,}), a fit of noisy ICA "
                f"takes {number(last / first)} times as long: {number(last)} s."
            )
