"""The decision on each scan."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from workflow_lib.mri.records import Record


def quality_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        (r.participant, r.session, r.file, "exclude" if r.reason else "keep", np.nan, r.reason)
        for r in records
    ]
    return pd.DataFrame(
        rows, columns=["participant", "session", "file", "decision", "score", "reason"]
    )
