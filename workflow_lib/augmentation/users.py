"""Users' own classifiers and generators: a file, or an object from Python."""

import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workflow_lib.augmentation.provenance import digest, digests
from workflow_lib.data.splits import Samples
from workflow_lib.methods import Kind, MethodError, load_method, own_code

Own = Any  # a file's Path, an object that is copied for each fold, or a function of the seed


def in_use(own: Own, kind: Kind, seed: int) -> Any:
    """A new, unfitted object. One of scikit-learn's kind that has no `random_state` gets `seed`."""
    from sklearn.base import clone

    own = load_method(own, kind) if isinstance(own, Path) else own
    if isinstance(own, type):
        own = own()
    elif not (hasattr(own, "fit") or hasattr(own, "fit_resample")):
        return own(seed)
    own = clone(own, safe=False)
    if hasattr(own, "get_params") and own.get_params().get("random_state", 0) is None:
        own.set_params(random_state=seed)
    return own


@contextmanager
def guarded(own: Own, seed: int) -> Iterator[None]:
    """Seed the global random streams for a while. A file's crash becomes its failure."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng([]), own_code(own) if isinstance(own, Path) else nullcontext():
        for reseed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            reseed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002


def own_samples(own: Own, train: Samples, count: int, seed: int) -> Samples:
    """Fit the user's generator to the flattened `train`, and return what it adds.

    `fit_resample(x, y)` decides on the numbers itself. `fit(x)` and `sample(n)` serve one class at
    a time. If `fit` needs `y`, it serves all classes, and `sample(n)` gives samples and labels.
    """
    x, labels = np.array(train.x).reshape(len(train), -1), np.unique(train.y)
    with guarded(own, seed):
        generator = in_use(own, "generator", seed)
        if hasattr(generator, "fit_resample"):
            made, y = map(np.asarray, generator.fit_resample(x.copy(), train.y.copy()))
            new = _beyond(made, x)
            made, y = made[new], y[new]
        elif _needs_labels(generator.fit):
            generator.fit(x, train.y.copy())
            made, y = map(np.asarray, generator.sample(count * len(labels)))
        else:
            parts = []
            for label in labels.tolist():
                generator = in_use(own, "generator", seed + label)
                generator.fit(x[train.y == label])
                drawn = generator.sample(count)  # a mixture also gives each one's component
                parts.append(np.asarray(drawn[0] if isinstance(drawn, tuple) else drawn))
            made, y = np.concatenate(parts), labels.repeat(list(map(len, parts)))
    if not len(made):
        raise MethodError("it added no samples; a resampler may add none to equal classes")
    if made.size != len(y) * x.shape[1] or not np.isin(y, labels).all():
        raise MethodError(f"it must give samples of {x.shape[1]} values, each with a known label")
    if not np.isfinite(made := made.astype(np.float32)).all():
        raise FloatingPointError("its samples are not finite")
    order = np.random.default_rng(seed).permutation(len(y))  # any first few are a sample
    return Samples(made.reshape(-1, *train.x.shape[1:]), y.astype(int)).take(order)


def _needs_labels(fit: Any) -> bool:
    parameters = inspect.signature(fit).parameters.values()
    return sum(p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


def _beyond(made: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The rows of `made` that are not the first appearance of a row of `x`."""
    if len(made) >= len(x) and np.array_equal(made[: len(x)], x):
        return np.arange(len(x), len(made))
    known, rows = digests(x), []
    for row, key in enumerate(map(digest, made)):
        rows += [row] * (key not in known)
        known.discard(key)
    return np.array(rows, int)
