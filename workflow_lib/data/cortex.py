"""The mouse cortex cells of Zeisel et al. (2015), in the layout of their published table."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from workflow_lib.data.splits import Samples, Splits

HEADER_ROWS, TYPE_ROW, FIRST_CELL = 11, "level1class", 2
TEST_SHARE = 0.2


def read_counts(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Molecule counts (cells, genes) and each cell's type (cells,)."""
    try:
        header = pd.read_table(path, header=None, nrows=HEADER_ROWS, dtype=str, index_col=1)
        types = header.loc[TYPE_ROW].iloc[FIRST_CELL - 1 :]
        table = pd.read_table(path, header=None, skiprows=HEADER_ROWS)
        counts = table.iloc[:, FIRST_CELL:].to_numpy(np.float32).T
    except (ValueError, KeyError, IndexError, EOFError, OSError) as error:
        raise ValueError(
            f"{path} is not the cortex table ({HEADER_ROWS} tab-separated header rows, one of "
            f"them `{TYPE_ROW}`, then a row of counts for each gene): {error!r}"
        ) from error
    if len(counts) != len(types) or types.isna().any() or not (counts >= 0).all():
        raise ValueError(f"{path} must give every cell a type, and a count ≥ 0 for every gene")
    return counts, types.to_numpy(str)


def read_cortex(path: Path, genes: int, log_counts: bool) -> tuple[Splits, list[str]]:
    """A stratified split, and the types' names in the order of their labels.

    It keeps the `genes` whose counts vary most among the training cells.
    """
    counts, types = read_counts(path)
    if genes > counts.shape[1]:
        raise ValueError(f"{genes} genes were asked for, but {path} holds {counts.shape[1]}")
    names, labels = np.unique(types, return_inverse=True)
    train, test = train_test_split(
        np.arange(len(labels)), test_size=TEST_SHARE, random_state=0, stratify=labels
    )
    kept = counts[:, counts[train].var(0).argsort(kind="stable")[::-1][:genes]]
    cells = Samples(np.log1p(kept) if log_counts else kept, labels)
    return Splits(cells.take(train), cells.take(test)), names.tolist()
