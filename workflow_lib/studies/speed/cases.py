"""What a feature gives to be timed: our call, its peers, and one judge of their results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from workflow_lib.data.splits import Samples, Splits


@dataclass(frozen=True)
class Inputs:
    """What a case is built from."""

    folder: Path  # the job's upstream: prepared images, or a latent space
    scratch: Path  # an empty folder
    size: int
    seed: int

    def images(self, train: int, test: int = 0) -> Splits:
        """The first images of each split; a split with too few is repeated."""
        import numpy as np

        def first(samples: Samples, count: int) -> Samples:
            order = np.random.default_rng(self.seed).permutation(len(samples))
            return samples.take(np.resize(order, count))

        splits = Splits.load(self.folder)
        return Splits(first(splits.train, train), first(splits.test, test))


class Clocked(NamedTuple):
    """The result of a call that keeps its own clock."""

    seconds: float
    value: Any
    peak_mb: float | None = None  # of another process, if the work was done in one


class Peer(NamedTuple):
    """A call that does `share` of the work; a module that it `needs` is optional, and not timed."""

    call: Callable[[], Any]
    share: float = 1.0
    needs: str = ""


class Case(NamedTuple):
    """Every call gives a result that `error` can judge, bare or `Clocked`, and can be repeated."""

    ours: Callable[[], Any]
    peers: Mapping[str, Peer]
    error: Callable[[Any], float]


Build = Callable[[Inputs], Case]
