"""Join and average molecules' codes, straight and under the conformal metric, and decode them."""

from pathlib import Path

import numpy as np

from workflow_lib import geometry
from workflow_lib.data.smiles import to_strings
from workflow_lib.data.splits import Splits
from workflow_lib.data.zinc import ALPHABET
from workflow_lib.evaluation.repeats import trained
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.shapes import draw_groups, shapes
from workflow_lib.models.latent_space import conformal_metric
from workflow_lib.models.settings import CalibrationSettings
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.settings import Context
from workflow_lib.studies.molecules.paths import FRAMES, Judge, average, has_rdkit, join

REAL = 500  # real strings that are measured, as they are and as the model rebuilds them


def main(
    out: Path,
    data: Path,
    models: Path,
    calibration: CalibrationSettings,
    pairs: int,
    groups: int,
    group_size: int,
    context: Context,
) -> None:
    splits, alphabet = Splits.load(data), (data / ALPHABET).read_text(encoding="utf-8")
    rows, real = Rows(context), dict[str, float]()
    for index, (_, seed, folder) in enumerate(trained(models)):
        model, codes = load_model(folder).double(), load_codes(folder)[0].double()
        metric, rng = conformal_metric(model, codes, calibration), np.random.default_rng(seed)
        graph, judge = geometry.LatentGraph(metric, codes), Judge(model, splits.test.x, alphabet)
        real = real or judge.strings(splits.train.x[:REAL])
        curves, joined = join(metric, draw_groups(codes, pairs, 2, rng), graph)
        members = draw_groups(codes, groups, group_size, rng)
        means, averaged = average(metric, members, graph)
        for name in curves:
            rows.add(name, judge.path(curves[name]), seed=seed, points="path")
            rows.add(name, judge.mean(means[name]), seed=seed, points="mean")
        for points, share in (("path", joined), ("mean", averaged)):
            rows.add("geodesic", {"converged": share}, seed=seed, points=points)
        for points, x in (("training", splits.train.x[:REAL]), ("held-out", splits.test.x[:REAL])):
            rows.add("decoded", judge.rebuilt(x), seed=seed, points=points)
        rows.add("real", real, seed=seed, points="training")
        if not has_rdkit():
            rows.fail("validity", "RDKit is not installed (`pip install rdkit`)", seed=seed)
        if index == 0:  # the figures show the first repeat, and its group whose means differ most
            group = np.linalg.norm(means["geodesic"] - means["straight"], axis=1).argmax()
            centre = codes.new_tensor(means["geodesic"][group])
            spokes = shapes(geometry.geodesic(metric, centre, members[group], codes=graph))
            np.savez(out / "curves.npz", codes=codes, curves=curves["geodesic"], spokes=spokes)
            strings = {
                name: np.reshape(to_strings(judge.decode(c[:, FRAMES]), alphabet), (pairs, -1))
                for name, c in curves.items()
            }
            np.savez(out / "strings.npz", allow_pickle=False, **strings)
    rows.save(out)
