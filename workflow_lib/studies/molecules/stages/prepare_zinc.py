"""Read the ZINC molecules into splits of one-hot strings."""

from pathlib import Path

from workflow_lib.data.zinc import ALPHABET, read_zinc, split_strings


def main(out: Path, files: dict[str, Path], count: int, length: int | None) -> None:
    """Without a `length`, no string is cut."""
    strings = read_zinc(files)
    splits, alphabet = split_strings(strings, count, length or max(map(len, strings)))
    splits.save(out)
    (out / ALPHABET).write_text(alphabet, encoding="utf-8")
