"""LAND against Gaussian mixtures on mouse cortex cells (metric paper, section 6.5, App. E.6)."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.data.sources import RemoteFile, Source
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Several
from workflow_lib.studies.land import settings as kinds
from workflow_lib.studies.land.jobs import SMOKE_MIXTURE, mixture_jobs
from workflow_lib.studies.land.settings import CLASSIFIER, MixtureSettings
from workflow_lib.studies.shared.latent_metrics import CHAIN_SCALES, LatentSettings, chains_on
from workflow_lib.studies.shared.members import soap
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study

_CREDIT = "Zeisel et al. 2015, doi:10.1126/science.aaa1934; GEO GSE60361"
_TABLE = "expression_mRNA_17-Aug-2014.txt"
_URL = f"https://storage.googleapis.com/linnarsson-lab-www-blobs/blobs/cortex/{_TABLE}"
_PART = "expression_mRNA_4000genes.txt.gz"
WHOLE = Source(
    title="Mouse cortex and hippocampus cells",
    credit=_CREDIT,
    files={"table": RemoteFile(name=_TABLE, url=_URL, md5=None)},
)
SUBSET = Source(
    title="Mouse cortex and hippocampus cells, 4,000 of their 19,972 genes",
    credit=f"{_CREDIT}; the genes that scGeneFit distributes, MIT licence",
    files={"table": RemoteFile(name=_PART, url=_URL, md5=None)},
)


class CortexSettings(LatentSettings):
    """The defaults are the paper's, where it states them."""

    genes: PositiveInt = Field(558, description="The most variable genes to keep")
    log_counts: bool = Field(True, description="Model log(1 + count) rather than the count")
    latent_dims: Several[PositiveInt] = Field((2,), description="One VAE for each d")
    mixture: MixtureSettings = MixtureSettings(centres=200)
    all_codes: int = Field(5, ge=0, description="Repeats that also fit all codes, unquantised")


def _has_only_subset(root: Path | None) -> bool:
    if root is None:
        return False
    return (root / "cortex" / _PART).is_file() and not (root / "cortex" / _TABLE).is_file()


def cortex_table(setup: Setup) -> Job | Path:
    subset = _has_only_subset(setup.config.data_dir)
    return setup.files("cortex", SUBSET if subset else WHOLE)["table"]


def plan(settings: CortexSettings, setup: Setup) -> dict[str, Any]:
    cells = Job(
        "prepare_cortex",
        "cortex",
        table=cortex_table(setup),
        genes=settings.genes,
        log_counts=settings.log_counts,
    )
    data = Job("whiten", "cortex", data=cells, components=settings.components)
    chains = chains_on(data, "cortex", settings, setup)
    return {
        "cells": cells,
        "subset": _has_only_subset(setup.config.data_dir),
        "mixtures": mixture_jobs(chains, kinds.FITS, settings.mixture, setup)
        + mixture_jobs(chains, [kinds.LAND_ALL], settings.mixture, setup, settings.all_codes),
    }


_APPENDIX = f"{METRIC_PAPER}, App. E.6"

_CLAIMS = {
    "clustered": Claim(
        text="The cortex cells' codes cluster by cell type",
        source=f"{_APPENDIX}, Fig. 13",
        published="a natural clustering",
        quantity=f"share of test cells that {CLASSIFIER} on the codes types correctly",
        evidence="scores",
        above=0.8,
    ),
    "land_adapts": Claim(
        text="A LAND mixture adapts better to the cortex cells' codes than a GMM",
        source=f"{METRIC_PAPER}, section 6.5, Fig. 6",
        published="adapts better, by eye",
        quantity="log-likelihood of a test code, LAND minus GMM, in nats",
        evidence="scores",
        above=0,
    ),
    "components_uncover": Claim(
        text="LAND components uncover the cell clusters better than a GMM's",
        source=f"{_APPENDIX}, Fig. 12",
        published="uncover the structure of each cluster",
        quantity="adjusted Rand index with the test cells' types, LAND minus GMM",
        evidence="components",
        above=0,
    ),
    "means_differ": Claim(
        text="The centres of the LAND mixture and the GMM differ",
        source=_APPENDIX,
        published="they differ",
        quantity="mean distance between matched centres, in SD of the codes",
        evidence="densities",
        above=0.1,
    ),
    "means_denser": Claim(
        text="LAND means lie in denser regions than the GMM's",
        source=_APPENDIX,
        published="closer to the high-density region",
        quantity="weighted mean of log10 √det M at the means, LAND minus GMM",
        evidence="densities",
        below=0,
    ),
    "principal_geodesics": Claim(
        text="Principal geodesics follow the data's variance better than a GMM's straight axes",
        source=f"{_APPENDIX}, Fig. 13",
        published="the directions of highest variance on the data manifold",
        quantity="share of the test cells' variance on the decoded leading curves, LAND minus GMM",
        evidence="principal_geodesics",
        above=0,
    ),
}
CLAIMS = {
    key: claim.model_copy(update={"needs": f"a reference run on the whole table, {_TABLE}"})
    for key, claim in _CLAIMS.items()
}

STUDY = Study(
    About(
        name="cortex",
        title="LAND and Gaussian mixtures on mouse cortex cells",
        description=(
            "A VAE with an energy-based prior embeds the gene counts of mouse brain cells. A "
            "mixture of locally adaptive normal distributions (LAND) under its conformal metric "
            "is compared with a Gaussian mixture (GMM), by held-out likelihood and by agreement "
            f"with the known cell types ({METRIC_PAPER}, section 6.5)."
        ),
        question="Does a mixture that bends with the metric describe brain cells better?",
        claims=CLAIMS,
    ),
    CortexSettings,
    {
        "reference": {
            "repeats": 3,
            "training": soap(50, 200, 0.005),
            "mixture": {"sample": 700, "nodes": 1024, "steps": 5, "resolution": 40},
            "all_codes": 0,
        },
        "laptop": {
            "repeats": 1,
            "training": soap(50, 200, 0.005),
            "mixture": {
                "sample": 400,
                "nodes": 512,
                "steps": 2,
                "test_points": 200,
                "resolution": 32,
            },
            "all_codes": 0,
        },
        "smoke": {key: CHAIN_SCALES["smoke"][key] for key in ("repeats", "training", "precision")}
        | {"genes": 30, "components": 10, "mixture": SMOKE_MIXTURE, "all_codes": 0},
    },
    plan,
    by_default=False,
)
