"""A job's arguments are checked against its stage's signature, without importing the stage."""

import re
from pathlib import Path

import pytest

from workflow_lib.data.settings import Reading
from workflow_lib.evaluation.claims import Failure
from workflow_lib.pipeline.jobs import Job
from workflow_lib.pipeline.stages import Stages

STAGE = """
import no_such_package
from workflow_lib.evaluation.claims import Failure

def main(out, data: Path, lost: list[Failure], rate: float | None, resume, by: dict[str, int] = {}):
    pass
"""
GOOD = {"data": Job("prepare", "x"), "lost": [Failure(job="", reason="")], "rate": 1}


@pytest.fixture
def stages(tmp_path):
    (tmp_path / "fit.py").write_text(STAGE)
    return Stages([tmp_path / "fit.py"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rte": 1}, "`rte` is not taken"),
        ({"data": "x"}, "`data` must be Path, not str"),
        ({"rate": Job("a", "b")}, "`rate` must be float, not Job"),
        ({"lost": [{"job": "j"}]}, "`lost.reason` is missing"),
        ({"lost": [Reading()]}, "`lost.label` is not taken"),
        ({"by": {"a": "1"}}, "`by` must be int, not str"),
    ],
)
def test_a_wrong_argument_is_named(stages, change, message):
    stages.check("fit", GOOD | {"data": Path("file"), "rate": None})
    with pytest.raises(TypeError, match=re.escape(message)):
        stages.check("fit", GOOD | change)


def test_a_missing_argument_or_stage_is_named(stages):
    with pytest.raises(TypeError, match="`data` is missing"):
        stages.check("fit", {"lost": [], "rate": 1})
    with pytest.raises(TypeError, match="no stage fitt"):
        stages.check("fitt", GOOD)


@pytest.mark.parametrize("edited", ["weights.pt", "nets/layers.py", "scale.txt", "notes.txt"])
def test_a_method_counts_with_its_modules_and_the_files_that_it_names(stages, tmp_path, edited):
    (tmp_path / "nets").mkdir()
    files = {
        "method.py": "from nets import layers\nmetric = layers.load(HERE / 'weights.pt')",
        "nets/layers.py": f"SCALE = open({str(tmp_path / 'scale.txt')!r})",
    }
    for name in ("weights.pt", "scale.txt", "notes.txt", *files):
        (tmp_path / name).write_text(files.get(name, ""))
    before = stages.imports(tmp_path / "method.py")
    (tmp_path / edited).write_text(files.get(edited, "") + "\n1")
    assert (stages.imports(tmp_path / "method.py") == before) == (edited == "notes.txt")
