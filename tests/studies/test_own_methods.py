"""A user's own metric and solver: the config, the plan, and what a wrong one does."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from workflow_lib.evaluation.rows import Rows, read_rows
from workflow_lib.evaluation.settings import Entry, PairSettings
from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.planning import plan_workflow
from workflow_lib.studies.geodesics.race import pose, race

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_geometry.py"
LINE = "torch.stack([start, end], 1)"


def plan(studies="solvers", **methods):
    methods = {name: {"kind": kind, "file": file} for name, (kind, file) in methods.items()}
    config = {"scale": "smoke", "studies": studies, "methods": methods}
    return plan_workflow(config)


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("mine", None, "methods.mine.file: there is no such file"),
        ("mine", "def solver(:", "methods.mine: .*not valid Python.*line 1"),
        ("mine", "def solve():\n    solver = 1", "must define an object named `solver`"),
        ("mine", "print(solver)", "must define an object named `solver`"),
        ("SciPy", "solver = 1", "methods.SciPy: a built-in solver has that name"),
    ],
)
def test_a_wrong_entry_is_a_config_error(tmp_path, name, code, message):
    if code:
        (tmp_path / "own.py").write_text(code)
    with pytest.raises(ConfigError, match=message):
        plan(**{name: ("solver", tmp_path / "own.py")})


def test_planning_does_not_run_the_file_and_warns_if_no_study_does(tmp_path):
    (file := tmp_path / "own.py").write_text("\ufeff1 / 0\nfrom nowhere import solver")
    workflow = plan(mine=("solver", file))
    assert workflow.warnings() == []
    assert any(f"own.py {checksum(file)}" in job.arguments for job in workflow.jobs.values())
    assert "methods.mine is not used" in plan("clustering", mine=("solver", file)).warnings()[0]


@pytest.mark.parametrize("kind", ["solver", "metric"])
def test_an_edit_or_an_installed_import_reruns_only_its_rows(tmp_path, monkeypatch, kind):
    file = Path(shutil.copy(EXAMPLE, tmp_path))
    plans = [plan().jobs, plan(mine=(kind, file)).jobs]
    file.write_text(file.read_text() + f"\nimport helper_of_{kind}")
    plans.append(plan(mine=(kind, file)).jobs)
    (tmp_path / f"helper_of_{kind}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    plans.append(plan(mine=(kind, file)).jobs)
    for index, after in enumerate(plans[1:]):
        new = {
            job.rule if "-mine-" not in name else "mine"
            for name, job in after.items()
            if name not in plans[index]
        }
        assert new == {"mine", "summarise", "publish", "reference"}


@pytest.mark.parametrize("study", ["geodesics", "clustering"])
def test_other_studies_take_a_metric(study):
    assert plan(study, mine=("metric", EXAMPLE)).warnings() == []  # some job reads its file


def raced(folder, file):
    """The rows of the solver in `file`, scored against the hyperbolic plane's true distances."""
    problem = pose(None, "half-plane", PairSettings(points_per_class=2, count=4), seed=0)
    a, b = problem.start.numpy(), problem.end.numpy()
    exact = np.arccosh(1 + ((a - b) ** 2).sum(1) / (2 * a[:, 1] * b[:, 1]))
    rows = Rows({"dataset": "plane", "seed": 0})
    race(problem, [Entry(solver="mine", setting="own", options={})], rows, file, [exact])
    rows.save(folder)
    return read_rows([folder]).set_index("measure")


def solver_file(folder, body):
    (file := folder / "own.py").write_text(
        f"import torch\ndef solver(metric, start, end):\n    {body}"
    )
    return file


def test_the_example_finds_hyperbolic_geodesics(tmp_path):
    found = raced(tmp_path, EXAMPLE)["value"]
    assert found["failed"] == 0 and found["within 1%"] == 1 and 0 < found["median excess"] < 2e-3
    straight = raced(tmp_path, solver_file(tmp_path, f"return {LINE}.numpy()"))["value"]
    assert all(
        straight[measure] > 5 * found[measure] for measure in ("median excess", "median miss")
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero (own.py, line 3)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return start", "curves must have shape (4, nodes, 2), not (4, 2)"),
        (f"return {LINE} * torch.nan", "every curve diverged"),
        (f"end.copy_(start); return {LINE}", "no curve runs from its `start` to its `end`"),
        (f"return dict(points={LINE}, ok=True)", "unknown keys: ['ok']"),
    ],
)
def test_a_wrong_solver_is_a_row_with_a_reason(tmp_path, body, reason):
    assert reason in raced(tmp_path, solver_file(tmp_path, body)).loc["not run", "reason"]


def test_a_curve_that_stops_short_fails_and_is_not_the_shortest(tmp_path):
    body = f"end[1:] = start[1:]; return dict(points={LINE}, converged=True, log=end - start)"
    found = raced(tmp_path, solver_file(tmp_path, body))["value"]
    assert found["failed"] == 0.75 and found["within 1%"] <= 0.25
