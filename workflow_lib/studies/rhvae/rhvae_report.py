"""The rhvae study's findings, tables and claims."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.tables import number, over_repeats
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.rhvae import figures
from workflow_lib.studies.rhvae.small_sets import first_repeat, title

JUDGED = "RHVAE published"
SAMPLERS = ("prior", "cover", "metric")
PATHS = ("straight", "geodesic")


def main(out: Path, study: StudyRun, runs: Sequence[Path]) -> None:
    rows, shown = read_rows(runs), first_repeat(runs)
    with write_section(out, study, rows) as section:
        section.figure(
            "samples",
            figures.samples(shown),
            "Training images, and the first samples of each model and sampler in the first repeat.",
            headline=True,
            source='Lecture, "Sampling Comparison"',
        )
        section.figure(
            "latent_spaces",
            figures.latent_spaces(shown),
            "Training codes by class, with latent samples (black) from the prior or, for an RHVAE, "
            "from its metric. Behind them is log √det G: darker is larger.",
            headline=True,
            source='Lecture, "The Learned Latent Space examples"',
        )
        _samples(section, rows)
        _health(section, rows)
        if (rows["way"] == "geodesic").any():
            section.figure(
                "interpolations",
                figures.interpolations(shown),
                "Straight (dashed) and geodesic (solid) paths between the farthest of the random "
                "pairs of codes, and their decoded images.",
                headline=True,
            )
            _interpolations(section, rows)
        section.table(
            "fit",
            _table(rows, ["fit"], ["epochs", "loss", "log p(x)"]).drop(columns="way"),
            "Epochs trained, the best training loss, and the importance-sampled log-likelihood of "
            "held-out images in nats, which errs low with few draws. Grey images are scored by "
            "cross-entropy. The published objective is no bound, so its loss does not compare with "
            "the others.",
        )
        for key, pair in (("hvae_poor", ("HVAE", "VAE")), ("posterior", (JUDGED, "HVAE"))):
            first, second = (_values(rows, method, "fit", "log p(x)") for method in pair)
            if not (first.empty or second.empty):
                section.claim(key, (first - second).mean(axis=1))


def _table(rows: pd.DataFrame, ways: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    table = over_repeats(rows[rows["way"].isin(ways)], ["dataset", "method", "way"], measures)
    return table.assign(dataset=table["dataset"].map(title))


def _values(rows: pd.DataFrame, method: str, way: str, measure: str) -> pd.DataFrame:
    """One measure, with a row for each seed and a column for each data set."""
    chosen = (rows["method"] == method) & (rows["way"] == way) & (rows["measure"] == measure)
    return rows[chosen].pivot(index="seed", columns="dataset", values="value")


def _collapsed(rows: pd.DataFrame) -> pd.DataFrame:
    """The data set, method and way of each generator that collapsed in some repeat."""
    found = rows[(rows["measure"] == "collapsed") & (rows["value"] > 0)]
    return found[["dataset", "method", "way"]].drop_duplicates()


def _collapse(rows: pd.DataFrame, *generators: tuple[str, str]) -> str | None:
    """Why these generators, each a method and a way, settle no claim."""
    found = set(_collapsed(rows)[["method", "way"]].itertuples(index=False, name=None))
    names = [f"{method} ({way})" for method, way in generators if (method, way) in found]
    return f"{' and '.join(names)} collapsed" if names else None


def _health(section: SectionWriter, rows: pd.DataFrame) -> None:
    table = _table(rows, SAMPLERS, ["spread", "coverage", "copies", "active dimensions"])
    section.table(
        "health",
        table.rename(columns={"way": "sampler"}),
        "Each generator's health. New real images would have a spread and a coverage of 1; below a "
        "third of either, a generator has collapsed. Copies is a share of the samples. `cover` is "
        "the default sampler, and `metric` the lecture's.",
    )
    names = [f"{method} ({way}) on {title(data)}" for data, method, way in _collapsed(rows).values]
    section.finding(
        f"These generators collapsed in at least one repeat, and settle no claim: {', '.join(names)}."
        if names
        else f"No generator collapsed: their samples have {table['spread'].min():.0%} to "
        f"{table['spread'].max():.0%} of the real images' spread."
    )


def _samples(section: SectionWriter, rows: pd.DataFrame) -> None:
    measures = ["to held-out", "from held-out", "to training", "grey pixels", "acceptance", "R-hat"]
    section.table(
        "sample_quality",
        _table(rows, ["–", *SAMPLERS], measures).rename(columns={"way": "sampler"}),
        "Mean pixel distances: from a sample to the nearest held-out image "
        "(realism), from a held-out image to the nearest sample (coverage), and from a sample to "
        "the nearest training image (novelty). Blur can lower all three, so the share of pixels "
        "between 0.2 and 0.8 is given too; favouring a simple class lowers the first, but not the "
        "second. The lecture has pictures, and no numbers.",
    )
    metric, prior = (_values(rows, JUDGED, way, "to training") for way in ("metric", "prior"))
    if not metric.empty:
        limit = _collapse(rows, (JUDGED, "metric"), (JUDGED, "prior"))
        section.claim("close", (metric / prior).mean(axis=1), limit=limit)
    ours = _values(rows, JUDGED, "metric", "to held-out")
    for rival in ("VAE", "VAMP", JUDGED):
        theirs = _values(rows, rival, "prior", "to held-out")
        if ours.empty or theirs.empty:
            continue
        ratios = ours / theirs
        listed = ", ".join(f"{v:.0%} on {title(k)}" for k, v in ratios.mean().items())
        whose = {JUDGED: "its own", "VAE": "a VAE's", "VAMP": "a VampPrior model's"}[rival]
        section.finding(
            f"Samples from the RHVAE's metric lie {ratios.mean(axis=None):.0%} as far from real "
            f"held-out images as those from {whose} prior ({listed})."
        )
        for kind, names in (("shapes", ["shapes"]), ("real", ["mnist", "emnist", "fashion"])):
            if rival != JUDGED and set(names) <= set(ratios):
                limit = _collapse(
                    rows[rows["dataset"].isin(names)], (JUDGED, "metric"), (rival, "prior")
                )
                section.claim(f"{kind}_{rival}", ratios[names].mean(axis=1), limit=limit)


def _interpolations(section: SectionWriter, rows: pd.DataFrame) -> None:
    measures = ["to codes", "to held-out", "grey pixels", "converged"]
    section.table(
        "interpolation_quality",
        _table(rows, PATHS, measures).rename(columns={"way": "path"}),
        "Means over the inner frames of the same random pairs: the latent "
        "distance to the nearest code, and the decoded image's distance to the nearest held-out "
        "image. A geodesic that did not converge is scored by the shortest curve found.",
    )
    if JUDGED not in set(rows["method"]):
        return
    ratios = {}
    for key, measure in (("populated", "to codes"), ("interpolation", "to held-out")):
        straight, geodesic = (_values(rows, JUDGED, way, measure) for way in PATHS)
        ratios[key] = (geodesic / straight).mean(axis=1)
        section.claim(key, ratios[key])
    section.finding(
        f"Geodesics lie {number(ratios['populated'].mean())}× as far from the codes as straight "
        f"lines, and their images {number(ratios['interpolation'].mean())}× as far from real ones."
    )
