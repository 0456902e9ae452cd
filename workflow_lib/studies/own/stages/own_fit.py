"""Fit `LatentGeometry` to a user's data set. Its folder `model` loads as one."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workflow_lib.analysis.estimator import OURS, LatentGeometry
from workflow_lib.analysis.settings import EmbeddingSettings
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.export import as_table
from workflow_lib.data.settings import DataError, told
from workflow_lib.evaluation.rows import Rows
from workflow_lib.methods import own_code
from workflow_lib.report.tables import write_csv
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.own import given, scoring
from workflow_lib.studies.own.exhibits import joined
from workflow_lib.studies.own.settings import DistanceSettings
from workflow_lib.studies.shared.own_metric import seed_everything

FEWEST_ROWS = 20
STEP = 2  # every second point of a geodesic is decoded
WIDE = 500  # features


def main(
    out: Path,
    data: Path,
    clusters: int | None,
    counts: bool | None,
    embedding: EmbeddingSettings,
    distances: DistanceSettings | None,
    context: Context,
    device: Device,
    encoder: Path | None = None,
    codes: Path | None = None,
    reads: tuple[Path, ...] = (),
) -> None:
    """With `distances`, it also exports. `reads` only makes the job depend on those files."""
    own, seed = Data.load(data), int(context["seed"])
    rows = Rows(context, resolve_device(device))
    options: dict[str, Any] = {"embedding": embedding.model_dump(), "counts": counts}
    with told(f"{own.source}: "), own_code(encoder) if encoder else nullcontext():
        if len(own) < FEWEST_ROWS:
            raise DataError(f"{len(own)} rows are too few: at least {FEWEST_ROWS} are needed")
        if encoder:
            seed_everything(seed)
            options |= given.load_functions(encoder)
        elif codes:
            options["codes"] = given.load_codes(codes, own)
        space = LatentGeometry(clusters, **options, device=device, random_state=seed).fit(own)
        if distances:
            found = scoring.save_geometry(out, space, "conformal", distances)
            if not codes and (space.decode or not encoder):
                _save_decoded(out, space, own, found)
    space.save(out / "model")
    rows.add(OURS, space.measures_ | {"d": space.codes_.shape[1]})
    scoring.add_comparison(rows, space.compare(own.y))
    medoids = scoring.add_medoids(rows, space, own, "conformal", "conformal")
    rows.save(out)
    alternatives = space.alternatives(clusters).reset_index(drop=True)
    alternatives.join(medoids).to_csv(out / "clusters.csv", index=False)
    arrays = {"codes": space.codes_, "map": space.map_, "held_out": space.held_out_}
    np.savez(out / "space.npz", allow_pickle=False, centres=space.centres_, **arrays)
    told_of = {"notes": space.notes_[len(own.notes) :], "method": space.method_}
    told_of |= {
        "markers": space.markers_.to_dict("list"),
        "tracks": space.nuisances_.to_dict("list"),
    }
    (out / "space.json").write_text(json.dumps(told_of), encoding="utf-8")


def _save_decoded(
    out: Path, space: LatentGeometry, data: Data, found: dict[str, np.ndarray]
) -> None:
    """What the decoder makes of the points along each drawn geodesic, in the user's units."""
    paths, stops, dim = (codes := found["codes"][:, ::STEP]).shape
    x = space.inverse_transform(codes.reshape(-1, dim)).reshape(paths * stops, *data.x.shape[1:])
    if data.kind != "table":
        np.save(out / "decoded.npy", x.reshape(paths, stops, *x.shape[1:]).astype(np.float32))
        return
    ends = np.array(data.names, object)[found["ends"]]
    place = {
        "from": ends[:, 0].repeat(stops),
        "to": ends[:, 1].repeat(stops),
        "converged": found["converged"].repeat(stops),
        "share of the way": np.tile(np.linspace(0, 1, stops).round(2), paths),
    }
    if x.shape[1] > WIDE:  # expected counts are fractions, and only markers are worth a column
        shown = pd.Index(data.features).get_indexer(space.markers_["feature"].unique())
        shown = shown if len(shown) else np.sort((-x.var(0)).argsort()[:WIDE])
        table = pd.DataFrame(x[:, shown].astype(np.float32), columns=np.array(data.features)[shown])
    else:
        table = as_table(x, data)
    write_csv(joined(pd.DataFrame(place), table), out / "geodesics.csv")
