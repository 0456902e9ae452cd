"""Reading a user's table, beside pandas."""

import numpy as np
import pandas as pd

from workflow_lib.data.own.loading import read_dataset
from workflow_lib.data.settings import Dataset
from workflow_lib.studies.speed.cases import Build, Case, Inputs, Peer

COLUMNS = 200


def table(inputs: Inputs) -> Case:
    """A CSV file of names, labels and numbers. pandas checks nothing, and is told the layout."""
    rng, path = np.random.default_rng(inputs.seed), inputs.scratch / "table.csv"
    x = rng.integers(-(10**6), 10**6, (inputs.size, COLUMNS)) / 1000
    with path.open("w", encoding="utf-8") as file:
        print("id", "label", *(f"gene {column}" for column in range(COLUMNS)), sep=",", file=file)
        for row, values in enumerate(x):
            file.write(f"s{row},{'ab'[row % 2]},{str(values.tolist())[1:-1].replace(' ', '')}\n")
    return Case(
        lambda: read_dataset(Dataset(path=path, label="label", id="id")).x,
        {"pandas": Peer(lambda: pd.read_csv(path).iloc[:, 2:].to_numpy())},
        lambda found: np.abs(found - x).max(),
    )


CASES: dict[str, Build] = {"reading a table": table}
