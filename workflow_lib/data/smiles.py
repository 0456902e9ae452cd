"""SMILES strings as one-hot characters, and back."""

from collections.abc import Iterable, Sequence

import numpy as np

PAD = " "  # fills a string that is shorter than the others; no SMILES holds a space


def alphabet_of(strings: Iterable[str]) -> str:
    """`PAD`, then every other character of `strings`, in order."""
    return PAD + "".join(sorted(set("".join(strings)) - {PAD}))


def one_hot(strings: Sequence[str], alphabet: str, length: int) -> np.ndarray:
    """The first `length` characters of each string, padded: (n, length, len(alphabet)), float32."""
    text = "".join(string[:length].ljust(length, PAD) for string in strings)
    if unknown := set(text) - set(alphabet):
        raise ValueError(f"the characters {sorted(unknown)} are not in the alphabet {alphabet!r}")
    indices = np.fromiter(map(alphabet.index, text), int).reshape(len(strings), length)
    return np.eye(len(alphabet), dtype=np.float32)[indices]


def to_strings(scores: np.ndarray, alphabet: str) -> list[str]:
    """The highest-scoring characters of (n, length, len(alphabet)), up to the first `PAD`."""
    return ["".join(row).partition(PAD)[0] for row in np.array(list(alphabet))[scores.argmax(-1)]]
