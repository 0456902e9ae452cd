"""Input files: their checksums, their number, and their paths, which stay on the machine."""

import hashlib
import json
import os
from pathlib import Path

import pandas as pd
import pytest

from workflow_lib.evaluation.claims import About, StudyRun
from workflow_lib.pipeline import checksums
from workflow_lib.pipeline.checksums import checksum, remembered
from workflow_lib.pipeline.jobs import Job
from workflow_lib.planning import STUDIES, plan_workflow
from workflow_lib.report.section import Section
from workflow_lib.report.writer import write_section
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import Study

ROOT = Path(__file__).parents[2]


def test_a_checksum_is_remembered_until_the_file_changes(tmp_path, monkeypatch):
    file, memory = tmp_path / "scan", tmp_path / "memory.json"
    file.write_text("one")
    with remembered(memory):
        assert checksum(file) == hashlib.md5(b"one").hexdigest()
    assert str(file) not in checksums._known  # too young: it may change within a clock tick
    monkeypatch.setattr(checksums, "SETTLED_NS", -1)
    memory.write_text("{damaged")
    with remembered(memory):
        checksum(file)
    checksums._known.clear()
    with remembered(memory), monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert checksum(file) == hashlib.md5(b"one").hexdigest()
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # same size and modification time
        file.write_text("two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert checksum(file) == hashlib.md5(b"two").hexdigest()


def test_a_folder_counts_by_its_names_and_contents(tmp_path):
    (file := tmp_path / "cats" / "1.png").parent.mkdir()
    file.write_text("a")
    sums = [checksum(tmp_path)]
    (tmp_path / ".DS_Store").touch()
    assert checksum(tmp_path) == sums[0]
    file.write_text("b")
    sums.append(checksum(tmp_path))
    file.parent.rename(tmp_path / "dogs")
    (tmp_path / "dogs" / "loop").symlink_to(tmp_path)
    sums.append(checksum(tmp_path))
    (tmp_path / "broken").symlink_to("nowhere")
    assert len({*sums, checksum(tmp_path)}) == 4


def test_arguments_may_exceed_the_system_limit(tmp_path, snakemake):
    (tmp_path / "Snakefile").write_text(
        f'include: "{ROOT}/rules/common.smk"\n'
        "from workflow_lib.pipeline.jobs import Job, Plan\n"
        "from workflow_lib.pipeline.stages import Stages\n"
        "SCRIPTS = [Path('count.py')]\n"
        "JOB = Plan(Stages(SCRIPTS)).add(Job('count', 'all', words=['it\\'s {a} $HOME é'] * 50_000))\n"
        "rule count:\n    output: directory(JOB.folder)\n    log: 'log'\n"
        "    params: command=lambda _: command(JOB)\n    shell: RUN\n"
    )
    (tmp_path / "count.py").write_text(
        "def main(out, words):\n    print(len(words), ascii(set(words)))\n"
    )
    snakemake(tmp_path, "-s", tmp_path / "Snakefile", "--config", "studies=[clustering]")
    assert (tmp_path / "log").read_text() == '50000 {"it\'s {a} $HOME \\xe9"}\n'


def test_no_local_path_is_published(tmp_path, monkeypatch):
    class Toy(Settings):
        cohort: Path | None = None
        masks: dict[str, tuple[Path, ...]] = {}

    about = About(name="solvers", title="", description="")
    nothing = {"races": [], "batches": [], "forms": {}, "own": []}
    monkeypatch.setitem(
        STUDIES, "solvers", Study(about, Toy, {}, lambda *_: nothing, inputs=("masks",))
    )
    (file := tmp_path / "own.py").write_text("solver = print")
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    config = {
        "studies": ["solvers"],
        "data_dir": str(tmp_path),
        "datasets": {"mine": {"path": str(table), "label": "b"}},
        "methods": {"own": {"kind": "solver", "file": str(file)}},
        "settings": {"solvers": {"cohort": str(table), "masks": {"a": [str(file)]}}},
    }
    workflow = plan_workflow(config)
    assert all(str(tmp_path) not in job.arguments for job in workflow.jobs.values())
    record = json.loads(workflow.publication.arguments)["config"]
    assert record["settings"] == {"solvers": {"cohort": "table.csv", "masks": {"a": ["own.py"]}}}
    assert any("settings were changed (cohort)" in job.arguments for job in workflow.jobs.values())


@pytest.mark.parametrize(
    ("reason", "published"),
    [
        ("No such file: '/home/a b/x.npy'", "No such file: 'x.npy'"),
        ("cannot read /home/a/x.npy (/lib/y.py)", "cannot read x.npy (y.py)"),
        ("1/2 or 3 / 4, see https://a.org/b/c", "1/2 or 3 / 4, see https://a.org/b/c"),
    ],
)
def test_a_reason_loses_its_folders(tmp_path, reason, published):
    about = About(name="toy", title="", description="")
    run = StudyRun(about=about, scale="smoke", settings={}, reductions={}, limits=[], data=[])
    row = {"method": "m", "measure": "not run", "reason": reason, "device": "", "versions": ""}
    with write_section(tmp_path, run, pd.DataFrame([row])):
        pass
    assert Section.load(tmp_path).failures == [f"m: {published}"]


def test_a_long_label_still_names_a_folder():
    assert len(Job("train", "é/" + "x" * 300).label) == 120
