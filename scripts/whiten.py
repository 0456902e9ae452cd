"""Project both splits onto the whitened principal components of the training split."""

from pathlib import Path

from workflow_lib.data.splits import Samples, Splits
from workflow_lib.linear.pca import Whitening


def main(out: Path, data: Path, components: int) -> None:
    splits = Splits.load(data)
    whitening = Whitening.fit(splits.train.x, components)
    whitening.save(out)
    Splits(*(Samples(whitening.transform(s.x), s.y) for s in (splits.train, splits.test))).save(out)
