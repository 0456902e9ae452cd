"""Results as tidy rows: one measure of one method in one repeat."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from workflow_lib.methods import is_failure
from workflow_lib.runtime import describe_device, describe_versions
from workflow_lib.settings import Context

if TYPE_CHECKING:
    import pandas as pd
    import torch

COLUMNS = ["dataset", "method", "seed", "measure", "value", "reason", "device", "versions"]


class Rows:
    """Collects a job's rows. Factors beyond the fixed columns become columns of their own."""

    def __init__(self, context: Context, device: "torch.device | None" = None) -> None:
        self._shared = {
            **context,
            "device": describe_device(device),
            "versions": describe_versions(),
        }
        self._rows: list[dict[str, object]] = []

    def add(self, method: str, measures: Mapping[str, float], **factors: object) -> None:
        for measure, value in measures.items():
            row = {"method": method, "measure": measure, "value": float(value), "reason": ""}
            self._rows.append(self._shared | row | factors)

    def fail(self, method: str, reason: str, **factors: object) -> None:
        """Record that a method gave no result, and why."""
        row = {"method": method, "measure": "not run", "value": float("nan"), "reason": reason}
        self._rows.append(self._shared | row | factors)

    @contextmanager
    def attempt(self, method: str, **factors: object) -> Iterator[None]:
        """If the method fails inside this block, record why and go on after the block."""
        try:
            yield
        except Exception as error:
            if not is_failure(error):
                raise
            self.fail(method, str(error), **factors)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows)

    def save(self, folder: Path) -> None:
        (folder / "rows.json").write_text(
            json.dumps(self._rows, default=lambda scalar: scalar.item()), encoding="utf-8"
        )


def read_rows(folders: Iterable[Path]) -> "pd.DataFrame":
    """The rows of several jobs, with factors between `dataset` and `method`."""
    import pandas as pd

    rows = pd.DataFrame(
        [row for folder in folders for row in json.loads((folder / "rows.json").read_bytes())]
    )
    return rows[[COLUMNS[0], *rows.columns.drop(COLUMNS), *COLUMNS[1:]]]
