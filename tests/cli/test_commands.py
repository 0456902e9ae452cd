"""The command as users call it: targets, the terminal, records, cleaning and the schema."""

import csv
import json
import os
import subprocess
import sys

import jsonschema
import pytest
import yaml

from workflow_lib.cli.describing import config_schema
from workflow_lib.cli.terminal import Terminal
from workflow_lib.models.storage import load_model
from workflow_lib.pipeline.config import Config
from workflow_lib.pipeline.environment import ROOT
from workflow_lib.pipeline.progress import Agenda, Task
from workflow_lib.pipeline.usage import Usage
from workflow_lib.planning import STUDIES, plan_workflow

CONFIG = {"scale": "smoke", "studies": ["ica"], "device": "cpu"}
TABLE = "results/tables/clustering_f1.csv"


def latentbench(folder, *arguments, succeeds=True):
    command = [sys.executable, "-c", "from workflow_lib.cli import main; main()", *arguments]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder in which a study outside the config's selection was asked for by a table's path."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    (folder / "said").write_text(latentbench(folder, "run", TABLE))
    return folder


def test_a_table_runs_only_its_study_and_the_terminal_tells_the_answer(work):
    rules = {path.name for path in (work / "results" / "store").iterdir()}
    assert rules == {"small_set", "train", "cluster", "summarise", "publish_study"}
    said = " ".join((work / "said").read_text().split())
    section = json.loads((work / "results/published/clustering/section.json").read_bytes())
    assert said.startswith("Running 5 jobs for clustering.") and section["findings"][0] in said
    assert said.endswith(f"Report: {work}/results/report.html") and "jobid" not in said
    assert "Nothing to be done" in latentbench(work, "run", "clustering")


def test_a_table_by_its_path_follows_the_config(work):
    said = latentbench(work, "run", TABLE, "-n", "--config", "seed=1")
    assert "rule train:" in said and "5 jobs for clustering.\nFrom recorded times, about" in said


def test_an_input_named_like_a_table_runs_no_other_study(tmp_path):
    (file := tmp_path / "results" / "tables" / "ica_input.csv").parent.mkdir(parents=True)
    file.write_text("a,b\n" + "1,2\n" * 50)
    data = "datasets={mine: {path: results/tables/ica_input.csv}}"
    said = latentbench(tmp_path, "run", "own_geometry", "-n", "--config", "scale=smoke", data)
    assert "jobs for own_geometry." in said and "separate_sources" not in said
    assert "is not used" not in said


def test_dates_in_the_store_do_not_count(work):
    for stamp in work.glob("results/store/small_set/*/.snakemake_timestamp"):
        stamp.touch()
    assert "Nothing to be done" in latentbench(work, "run", "clustering")


def test_models_have_readable_paths_and_files_follow_the_umask(work):
    (model,) = (work / "results" / "models" / "clustering" / "train").iterdir()
    assert (
        model.name.startswith("shapes-seed0-RHVAE") and load_model(model).settings.latent_dim == 2
    )
    usual = (work / "said").stat().st_mode
    assert {file.stat().st_mode for file in model.glob("model.*")} == {usual}


def test_resources_come_from_what_jobs_recorded(work, monkeypatch):
    monkeypatch.chdir(work)
    (file,) = (work / "results" / "benchmarks" / "train").iterdir()
    (row,) = csv.DictReader(file.read_text().splitlines(), delimiter="\t")
    assert float(row["max_rss"]) > 100 and 0 < float(row["cpu_time"]) < 600
    workflow = plan_workflow(CONFIG | {"seed": 4, "studies": ["clustering"]})
    (job,) = (job for job in workflow.jobs.values() if job.rule == "train")
    asked = Usage(workflow.config, gpu=False).mem_mb(job)
    assert asked == pytest.approx(1.5 * float(row["max_rss"]) + 300, abs=2)
    other = Config(**CONFIG, settings={"clustering": {"size": 10**5}})
    assert Usage(other, gpu=False).mem_mb(job) is None  # larger inputs may need more
    assert f"mem_mb={asked}," in latentbench(work, "run", "clustering", "-n", "--config", "seed=4")


def test_clean_lists_and_prunes_only_unused_jobs(work):
    store = work / "results" / "store"
    (mine := next(store.glob("cluster/*")) / "mine.txt").write_text("notes")
    kept = latentbench(work, "clean", "--config", "studies=[clustering]")
    assert "store/train" not in kept and "store/summarise" not in kept
    assert "Keeping 3 unused jobs" in latentbench(work, "clean", "--delete")
    listed = latentbench(work, "clean", "--all")
    assert "store/train/shapes" in listed and list(store.glob("train/*"))
    latentbench(work, "clean", "--all", "--delete")
    assert list(store.glob("*/*")) == [mine.parent] and (work / TABLE).exists()
    assert not list((work / "results" / "models").glob("*/*/*"))


def test_a_mistake_and_a_failed_job_are_told_briefly(tmp_path):
    said = latentbench(tmp_path, "run", "--config", "sede=1", succeeds=False)
    assert said.strip() == "config: sede: unknown key 'sede'; did you mean 'seed'?"
    (tmp_path / "x.npy").write_text("no array")
    config = CONFIG | {"studies": ["own_geometry"], "datasets": {"x": {"path": "x.npy"}}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    said = latentbench(tmp_path, "run", succeeds=False)
    assert "x.npy" in said and "Traceback" not in said and len(said.splitlines()) < 15


def test_the_time_left_follows_the_records_and_the_pace(tmp_path):
    times = [(600, True), (600, False), (600, False)]
    tasks = [Task(folder=tmp_path / str(i), seconds=s, alone=a) for i, (s, a) in enumerate(times)]
    agenda = Agenda(folder=tmp_path, tasks=tasks, studies=[], cores=2, warnings=[])
    assert agenda.seconds(tasks) == 1200
    assert Terminal(agenda).status(tasks[1:], {}, 600) == (
        0.5,
        "1 of 3 jobs done, about 10 min left",
    )
    assert "about 20 min left" in Terminal(agenda).status(tasks[1:], {}, 1230)[1]


def test_the_schema_takes_every_scale_and_finds_mistakes():
    check = jsonschema.Draft202012Validator(config_schema())
    check.validate(yaml.safe_load((ROOT / "config.yaml").read_text()))
    check.validate({"studies": "land", "settings": {"geodesics": {"latent_dims": 2}}})
    for name, study in STUDIES.items():
        for changes in study.scales.values():
            check.validate({"settings": {name: json.loads(json.dumps(changes))}})
    for wrong in ({"studies": ["lnd"]}, {"settings": {"geodesics": {"training": {"epoch": 1}}}}):
        assert not check.is_valid(wrong)
