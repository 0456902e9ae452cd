"""Terms that the report explains where they first appear, and the manual lists."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path


class Glossary:
    """The terms of `assets`/glossary.tsv, each with the pattern that finds it, and its meaning."""

    def __init__(self, assets: Path) -> None:
        lines = (assets / "glossary.tsv").read_text(encoding="utf-8").splitlines()
        entries = list(csv.DictReader(lines, delimiter="\t"))
        self.meanings = {entry["term"]: entry["meaning"] for entry in entries}
        self._unseen = {entry["term"]: rf"\b(?:{entry['pattern']})\b" for entry in entries}

    def first_used(self, texts: Iterable[str]) -> dict[str, str]:
        """The meanings of the terms in `texts` that no earlier call has given."""
        text = "\n".join(texts)
        found = [term for term, pattern in self._unseen.items() if re.search(pattern, text)]
        for term in found:
            del self._unseen[term]
        return {term: self.meanings[term] for term in found}
