"""Time one feature beside its peers."""

from pathlib import Path

from workflow_lib.studies.speed.measure import measure


def main(
    out: Path,
    name: str,
    inputs: Path | None,
    sizes: list[int],
    launched: list[Path],
    turns: int,
    seed: int,
) -> None:
    """`launched` only counts in the job's hash."""
    measure(name, inputs or out, sizes, turns, seed).save(out)
