"""The family study's tables, findings and claims."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.tables import number, over_repeats
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.family import figures as family_figures
from workflow_lib.studies.family.figures import FRECHET
from workflow_lib.studies.family.settings import JUDGE, NO_SAMPLER, REAL
from workflow_lib.studies.family.strips import load_strips

FIT = [
    "reconstruction RMSE",
    "log p(x)",
    "ELBO",
    "code accuracy",
    "active dimensions",
    "training seconds",
]
SAMPLES = [FRECHET, "precision", "recall", "relative distance", "copies", "R-hat"]
HEALTH = ["spread", "coverage", "rarest class", "commonest class"]
UNMIXED = 1.2  # R-hat


def main(out: Path, study: StudyRun, runs: Sequence[Path], judged: Path) -> None:
    folders = [path.parent for run in runs for path in sorted(run.rglob("rows.json"))]
    rows, strips = read_rows([judged, *folders]), load_strips([judged, *runs])
    measured = rows[rows["measure"] != "not run"].rename(columns={"method": "model"})
    judge = measured[measured["model"] == JUDGE].set_index("measure")["value"]
    real = measured[measured["model"] == REAL]
    models = measured[~measured["model"].isin([JUDGE, REAL])]
    order = {name: place for place, name in enumerate(models["model"].unique())}
    models = models.sort_values("model", key=lambda names: names.map(order), kind="stable")
    fit, sampled = (models[(models["sampler"] == NO_SAMPLER) == own] for own in (True, False))
    features = (
        f"{judge['samples']:,.0f} samples against as many test images, in the "
        f"{study.settings['judge.features']} features of a convolutional classifier that was "
        f"trained here (test accuracy {judge['accuracy']:.1f}%)"
    )
    with write_section(out, study, rows) as section:
        if len(sampled):
            _samples(section, sampled, real, features)
            _health(section, sampled, real)
            section.figure(
                "samples",
                family_figures.samples(strips),
                "The first samples of each model and sampler, as the decoder's means.",
                headline=True,
                source='Lecture, "Extensive comparison of data generation based on VAEs"',
            )
        if len(fit):
            _fit(section, fit)
            section.figure(
                "reconstructions",
                family_figures.reconstructions(strips),
                "Test images, and each model's reconstructions from their codes.",
                headline=True,
            )
        _failures(section, rows)
        _claims(section, models)


def _failures(section: SectionWriter, rows: pd.DataFrame) -> None:
    failed = rows[rows["measure"] == "not run"]
    names = failed["method"].where(failed["sampler"] == NO_SAMPLER, "sampler " + failed["sampler"])
    if parts := [f"{name} ({count})" for name, count in names.value_counts(sort=False).items()]:
        section.finding(f"Runs that failed, and so are left out of the means: {', '.join(parts)}.")


def _samples(section: SectionWriter, rows: pd.DataFrame, real: pd.DataFrame, features: str) -> None:
    table, floor = (over_repeats(part, ["model", "sampler"], SAMPLES) for part in (rows, real))
    section.figure(
        "quality",
        family_figures.quality(rows, floor.iloc[0]),
        f"Quality and coverage of {features}. Dots are means, and any bars span the repeats. The "
        "dashed line is what real training images score.",
        headline=True,
    )
    distances = rows[rows["measure"] == FRECHET].assign(measure=lambda part: part["sampler"])
    section.table(
        "frechet",
        over_repeats(distances, ["model"], list(distances["sampler"].unique())),
        f"Fréchet distance by model and sampler: {features}. Lower is "
        f"better; real training images score {number(floor[FRECHET][0])}.",
    )
    section.table(
        "samplers",
        pd.concat([floor, table], ignore_index=True),
        "Precision is the percentage of samples near the test images in those features, and recall "
        "the reverse. Relative distance is the median pixel distance to the nearest training image "
        "over that of test images, and copies the percentage of samples below a third on that "
        "scale; blur also shortens it. R-hat is 1 for well mixed chains.",
    )
    best = table.loc[table[FRECHET].idxmin()]
    winners = table.loc[table.groupby("model")[FRECHET].idxmin(), "sampler"].value_counts()
    medians = table.groupby("sampler", sort=False)[FRECHET].median()
    section.finding(
        f"The most realistic samples come from {best['model']} with the {best['sampler']} sampler: "
        f"their Fréchet distance is {number(best[FRECHET])}, and that of real images "
        f"{number(floor[FRECHET][0])}."
    )
    section.finding(
        "The median Fréchet distance over "
        f"the models is {', '.join(f'{number(v)} for {name}' for name, v in medians.items())}. The "
        f"best sampler is {', '.join(f'{name} for {n}' for name, n in winners.items())} of the "
        f"{winners.sum()} models."
    )
    closest = table.loc[table["copies"].idxmax()]
    section.finding(
        f"Near copies of training images are at most {closest['copies']:.1f}% of the samples"
        + (f" ({closest['model']}, {closest['sampler']})." if closest["copies"] else ".")
    )
    if len(unmixed := table.loc[table["R-hat"] >= UNMIXED, "model"]):
        section.finding(f"The geometry sampler's chains did not mix for {', '.join(unmixed)}.")


def _collapsed(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """Each model and sampler that collapsed in some repeat."""
    found = rows[(rows["measure"] == "collapsed") & (rows["value"] > 0)]
    return list(dict.fromkeys(zip(found["model"], found["sampler"], strict=True)))


def _health(section: SectionWriter, rows: pd.DataFrame, real: pd.DataFrame) -> None:
    table = over_repeats(rows, ["model", "sampler"], HEALTH)
    section.table(
        "health",
        pd.concat([over_repeats(real, ["model", "sampler"], HEALTH), table], ignore_index=True),
        "Each generator's health, in percent of what real images have: the samples' spread in "
        "pixels, their coverage of the training images, and the least and the largest share that a "
        "class gets. Below a third of the spread or the coverage, a generator has collapsed.",
    )
    if len(default := table[table["sampler"] == "cover"]):
        section.finding(
            f"Under the default sampler, every class gets {default['rarest class'].min():.0f}% to "
            f"{default['commonest class'].max():.0f}% of its real share, over all the models."
        )
    if names := [f"{model} ({sampler})" for model, sampler in _collapsed(rows)]:
        section.finding(f"These generators collapsed, and settle no claim: {', '.join(names)}.")


def _fit(section: SectionWriter, rows: pd.DataFrame) -> None:
    table, settings = over_repeats(rows, ["model"], FIT), section.study.settings
    section.table(
        "models",
        _with_gains(table),
        "Each model on the test images. The error is per pixel. log p(x), "
        f"from {settings['scores.likelihood_draws']:,} importance samples, and the ELBO are in nats "
        "for images thresholded at 0.5; a model without a likelihood has neither. Code accuracy, in "
        "percent, is a logistic regression's. Seconds are CPU time on a CPU. On a GPU they are a "
        "stack's wall time over its models, and include waiting for jobs that share the card.",
    )
    parts = [
        f"{measure} is {table.loc[row, 'model']} ({table.loc[row, measure]:.4g})"
        for measure, sign in (("reconstruction RMSE", -1), ("log p(x)", 1), ("code accuracy", 1))
        if table[measure].notna().any()
        for row in [(sign * table[measure]).idxmax()]
    ]
    section.finding(f"The best model by {'; by '.join(parts)}.")


def _with_gains(table: pd.DataFrame) -> pd.DataFrame:
    """Likelihoods differ in their fourth digit, so their gains on the VAE's get a column."""
    if "VAE" not in set(table["model"]):
        return table
    gains = table["log p(x)"] - table.set_index("model").loc["VAE", "log p(x)"]
    table = table.copy()
    table.insert(list(table).index("ELBO"), "gain on the VAE", gains.round(1))
    return table


def _claims(section: SectionWriter, rows: pd.DataFrame) -> None:
    values = rows.pivot_table("value", "seed", ["model", "sampler", "measure"])
    collapsed = _collapsed(rows)

    def limit(*generators: tuple[str, str]) -> str | None:
        names = [f"{name} ({way})" for name, way in generators if (name, way) in collapsed]
        return f"{' and '.join(names)} collapsed" if names else None

    for model, claim in section.study.about.claims.items():
        measure = "ELBO" if "ELBO" in claim.quantity else "log p(x)"
        first, second = ((name, NO_SAMPLER, measure) for name in (model, "VAE"))
        if first in values and second in values:
            gain = values[first] - values[second]
            section.claim(model, gain, limit=limit((model, "cover"), ("VAE", "cover")))
    if len(errors := rows[rows["measure"] == "reconstruction RMSE"]):
        section.claim("reconstruction", errors.groupby("seed")["value"].max())
    # That the AE's prior gives no digits is the first claim itself, so its codes show its health.
    for key, model, rival, sound in (
        ("structure", "AE", ("VAE", "prior"), "cover"),
        ("geometry", "RHVAE", ("RHVAE", "geometry"), "prior"),
    ):
        above, below = (model, "prior", FRECHET), (*rival, FRECHET)
        if above in values and below in values:
            section.claim(key, values[above] / values[below], limit=limit((model, sound), rival))
