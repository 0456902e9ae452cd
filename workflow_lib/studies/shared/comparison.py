"""The jobs of an augmentation comparison on one fixed cohort."""

from pathlib import Path
from typing import Any, get_args

from workflow_lib.augmentation.design import CohortDesign
from workflow_lib.augmentation.settings import COVARIATES, METHODS, ClassifierName
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import Setup

OPTIMISED = "optimised CNN"


class Comparison(Settings):
    """The folders of the jobs that `compare` plans. Those of scores and generators go by size."""

    name: str
    cohort: Path
    external: Path | None
    deal: Path
    scores: dict[str, list[Path]]
    generators: dict[str, list[Path]]
    search: list[Path]
    samples: Path | None


def own_classifiers(setup: Setup) -> dict[str, Path]:
    return setup.methods("classifier", [*get_args(ClassifierName), OPTIMISED, COVARIATES])


def own_generators(setup: Setup) -> dict[str, Path]:
    return setup.methods("generator", METHODS)


def compare(
    design: CohortDesign,
    setup: Setup,
    name: str,
    cohort: Job,
    external: Job | None = None,
    full: bool = False,
    same_names: bool = False,
    elsewhere: dict[str, Job] | None = None,
) -> dict[str, Any]:
    """The jobs that compare the arms on a cohort, as a `Comparison`.

    The cohort's folder holds `x.npy` and `participants.csv`, and if `full` also `x_full.npy`.
    The folders `elsewhere` hold samples that the user made.
    """
    seeds, sets = list(setup.seeds(design.repeats)), {"cohort": cohort, "external": external}
    deal = Job(
        "split_cohort", name, **sets, same_names=same_names, settings=design.splits, seeds=seeds
    )
    draws = range(design.search.draws if design.classifier == "CNN" else 0)
    search = [
        Job(
            "search_cnn",
            f"{name}-{part}",
            cohort=cohort,
            deal=deal,
            network=design.network,
            search=design.search,
            draws=list(draws[part :: design.search.jobs]),
            seed=seeds[0],
            device=setup.device,
        )
        for part in range(min(design.search.jobs, len(draws)))
    ]
    recipes: dict[str, dict[str, Any]] = {
        method: {"settings": design.generator_of(method), "files": {}, "count": count}
        for method, count in design.counts().items()
    }
    own = {title: {"generator": file} for title, file in own_generators(setup).items()}
    own |= {title: {"samples": folder} for title, folder in (elsewhere or {}).items()}  # type: ignore[dict-item]
    for method, files in own.items():
        recipes[method] = {"settings": None, "files": files, "count": design.arms.own}

    def batches(size: str) -> dict[str, dict[str, Any]]:
        """The built-in classifiers share a job. The last CNN on all scans can classify new ones."""
        sized = design.model_copy(update={"refit": design.refit and size == "full"})
        trials = [sized.trial(classifier, own, full) for classifier in design.classifiers()]
        last = sized.trial("CNN", own, full).model_copy(update={"keep": size == "full"})
        found: dict[str, dict[str, Any]] = {"built-in": {"trials": trials}}
        if search:
            optimised = last.model_copy(update={"name": OPTIMISED, "full_dense": None})
            found[OPTIMISED] = {"trials": [optimised], "search": search}
        else:
            trials[:] = [last if trial.classifier == "CNN" else trial for trial in trials]
        for title, file in own_classifiers(setup).items():
            found[f"own {title}"] = {"trials": [sized.trial(title, own)], "own": {title: file}}
        return found

    sizes = ("small", "full") if design.splits.small else ("full",)
    scores, generators, samples = (
        {s: list[Job]() for s in sizes},
        {s: list[Job]() for s in sizes},
        None,
    )
    for size in sizes:
        for repeat, seed in enumerate(seeds):
            label, place = f"{name}-{size}-s{seed}", {"deal": deal, "repeat": repeat, "size": size}
            context = {"dataset": name, "training set": size, "seed": seed}
            shared: dict[str, Any] = {
                "place": place | {"cohort": cohort},
                "context": context,
                "device": setup.device,
            }
            fitted = {
                method: Job("synthesise", f"{label}-{method}", **shared, method=method, **recipe)
                for method, recipe in recipes.items()
            }
            generators[size] += fitted.values()
            if (size, repeat) == ("full", 0) and design.counts() and design.export:
                first, count = next(iter(fitted.values())), design.export
                samples = Job(
                    "decode_cohort", name, place=shared["place"], generator=first, count=count
                )
            shared |= {"place": place | sets, "generators": fitted, "changes": design.changes}
            for title, batch in batches(size).items():
                scores[size].append(Job("classify", f"{label}-{title}", **shared, **batch))
    found = {"scores": scores, "generators": generators, "search": search, "samples": samples}
    return {"name": name, **sets, "deal": deal, **found}
