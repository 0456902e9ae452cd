"""The ZINC molecules, as splits of one-hot strings."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.data.smiles import alphabet_of, one_hot
from workflow_lib.data.sources import located
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.data.zinc_source import SAMPLE

ALPHABET = "alphabet.txt"  # beside the splits


def read_zinc(files: Mapping[str, Path]) -> list[str]:
    """The distinct strings of the "sample" file, or of that sample of the "archive"."""
    if "archive" in files:
        table = pd.read_csv(located(files["archive"])).query("SPLIT == 'test'")
        rows = np.random.default_rng(0).choice(len(table), min(SAMPLE, len(table)), replace=False)
        table = table.iloc[np.sort(rows)]
    else:
        table = pd.read_csv(files["sample"], dtype=str)
    table = table.rename(columns=lambda name: name.strip().upper())
    if "SMILES" not in table:
        raise ValueError(f"the molecules need a column SMILES, not {list(table.columns)}")
    return [string for string in table["SMILES"].dropna().str.strip().unique() if string]


def split_strings(strings: list[str], count: int, length: int) -> tuple[Splits, str]:
    """`count` random strings to train on and the rest to test, cut to `length`; their alphabet."""
    if len(strings) <= count:
        raise ValueError(
            f"training on {count} molecules leaves none of the {len(strings)} to test; "
            "lower `molecules`"
        )
    alphabet = alphabet_of(string[:length] for string in strings)
    samples = Samples(one_hot(strings, alphabet, length), np.zeros(len(strings), np.int64))
    order = np.random.default_rng(0).permutation(len(strings))
    return Splits(samples.take(order[:count]), samples.take(order[count:])), alphabet
