"""SMILES strings as counts of their symbols and of neighbouring pairs of symbols."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from workflow_lib.data.own.data import Column
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError

FRAGMENTS = 256  # the commonest are kept
_SYMBOL = re.compile(r"\[[^\[\]\s]+\]|Br|Cl|%\d\d|[BCNOPSFIbcnops*\d()=#$:/\\.\-]")


def fragment_counts(
    table: Table, index: int, most: int | None = FRAGMENTS
) -> tuple[np.ndarray, list[Column]]:
    """Counts (n, fragments). All ring numbers count as "1", since their choice means nothing."""
    counts = []
    for row, text in enumerate(table.text(index)):
        symbols = _SYMBOL.findall(text)
        rings = Counter(symbol for symbol in symbols if symbol[-1].isdigit())
        closed = text.count("(") == text.count(")") and not any(n % 2 for n in rings.values())
        if not text or "".join(symbols) != text or not closed:
            raise DataError(
                f"{table.place(index, row)}: '{text[:80]}' is not a SMILES string; correct or "
                "delete the row"
            )
        symbols = ["1" if symbol in rings else symbol for symbol in symbols]
        counts.append(Counter([*symbols, *map("".join, pairwise(symbols))]))
    spread = Counter(fragment for found in counts for fragment in found)
    kept = sorted(sorted(spread, key=lambda fragment: (-spread[fragment], fragment))[:most])
    x = np.array([[found.get(fragment, 0) for fragment in kept] for found in counts], float)
    return x, [Column(f"count of {fragment}", smiles=table.title(index)) for fragment in kept]
