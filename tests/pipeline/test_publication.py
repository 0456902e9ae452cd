"""results/ is shared with users: a run removes only what it wrote, and studies accumulate."""

import json
import os
import shutil
from pathlib import Path

import pytest

from workflow_lib.evaluation.claims import About, StudyRun
from workflow_lib.pipeline.checksums import checksum, seal
from workflow_lib.pipeline.environment import ROOT
from workflow_lib.pipeline.launch import launch
from workflow_lib.pipeline.publication import KEPT, LEDGER, Ledger, stale
from workflow_lib.planning import ASSETS
from workflow_lib.report.section import Section

ABOUT = {name: About(name=name, title=f"Study {name}", description="") for name in "ab"}
RESULTS = Path("results")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def section(name, version, files):
    folder = Path(f"results/store/summarise/{name}-{version}")
    run = StudyRun(about=ABOUT[name], scale="smoke", settings={}, reductions={}, limits=[], data=[])
    write(folder / "section.json", Section(study=run, findings=["It is so."]).model_dump_json())
    for file, text in files.items():
        write(folder / file, text)
    seal(folder)
    return str(folder)


def publish(name, source, inputs=(), seed=0):
    arguments = {
        "sections": {name: source},
        "catalogue": [about.model_dump() for about in ABOUT.values()],
        "references": {},
        "config": {"scale": "smoke", "seed": seed},
        "inputs": list(inputs),
        "assets": str(ASSETS),
    }
    job = f"results/store/publish/{Path(source).name}"
    shutil.rmtree(job, ignore_errors=True)
    launch(str(ROOT / "scripts" / "publish.py"), json.dumps(arguments), job)
    return job


def texts(*folders):
    files = (file for folder in folders for file in (RESULTS / folder).rglob("*"))
    return {str(f.relative_to(RESULTS)): f.read_text() for f in files if f.is_file()}


def test_studies_accumulate_beside_the_users_files_each_with_its_run():
    mine = {"tables/cohort.csv": "data", "figures/a_mine.png": "drawn", "local/a/notes": "n"}
    for path, text in mine.items():
        write(RESULTS / path, text)
    publish("a", section("a", 1, {"tables/a_x.csv": "1", "tables/a_old.csv": "1", "local/e": "1"}))
    publish("b", section("b", 1, {"tables/b_x.csv": "b"}), seed=7)
    publish("a", section("a", 2, {"tables/a_x.csv": "2", "local/e": "2"}), seed=3)
    ours = {"tables/a_x.csv": "2", "local/a/e": "2", "tables/b_x.csv": "b"}
    assert texts("tables", "figures", "local") == mine | ours
    record = json.loads((RESULTS / "run.json").read_bytes())["studies"]
    assert {name: run["config"]["seed"] for name, run in record.items()} == {"a": 3, "b": 7}
    page = (RESULTS / "report.html").read_text()
    assert all(text in page for text in ("Study a", "Study b", "seed 3", "seed 7"))


def test_an_edited_file_stays_and_a_new_version_goes_beside_it():
    publish("a", section("a", 1, {"local/e.csv": "1", "local/gone.csv": "1"}))
    for path in ("local/a/e.csv", "local/a/gone.csv", "report.html"):
        write(RESULTS / path, "edited")
    edited = {"local/a/e.csv": "edited", "local/a/gone.csv": "edited"}
    for version in "234":
        publish("a", section("a", version, {"local/e.csv": version}), seed=1)
        assert texts("local") == edited | {"local/a/e.new.csv": version}
    assert (RESULTS / "report.html").read_text() == "edited"
    assert "e.new.csv" in Ledger.load().notes[0] and (RESULTS / "report.new.html").exists()


def test_an_export_that_became_an_input_stays():
    publish("a", section("a", 1, {"local/codes.csv": "1", "local/model/m": "1"}))
    inputs = ["./results/local/a/codes.csv", "./results/local/a/model"]
    publish("a", section("a", 2, {"local/codes.csv": "2"}), inputs)
    kept = {"local/a/codes.csv": "1", "local/a/model/m": "1"}
    assert texts("local") == kept | {"local/a/codes.new.csv": "2"}


def test_an_exported_model_never_mixes_two_fits():
    def fit(version):
        publish("a", section("a", version, {"local/model/w": version, "local/model/j": version}))

    fit("1")
    write(RESULTS / "local/a/model/j", "edited")
    for version in "23":
        fit(version)
        new = {"local/a/model.new/w": version, "local/a/model.new/j": version}
        assert texts("local") == {"local/a/model/w": "1", "local/a/model/j": "edited"} | new


@pytest.mark.parametrize("stored", [True, False])
def test_a_damaged_part_of_the_page_is_renewed_or_left_out(stored):
    publish("a", source := section("a", 1, {}))
    (KEPT / "a" / "section.json").write_text("")
    if not stored:
        shutil.rmtree(source)
    publish("b", section("b", 1, {}))
    assert (
        ("Study a" in (RESULTS / "report.html").read_text()) == stored != bool(Ledger.load().notes)
    )


def test_a_publication_is_stale_once_replaced_or_short_of_a_file():
    first = publish("a", section("a", 1, {"tables/a_x.csv": "1"}))
    publish("b", section("b", 1, {}))
    assert not stale(first, ["a"])
    second = publish("a", section("a", 2, {"tables/a_x.csv": "2"}))
    assert stale(first, ["a"]) and not stale(second, ["a"])
    (RESULTS / "tables" / "a_x.csv").unlink()
    assert stale(second, ["a"])


@pytest.mark.parametrize("damage", ["1", "1,3", None])
def test_a_damaged_file_is_not_published(damage):
    source = section("a", 1, {"tables/a_x.csv": "1,2"})
    file = Path(source, "tables", "a_x.csv")
    file.write_text(damage) if damage else file.unlink()
    with pytest.raises(SystemExit, match=f"a_x.csv is missing or corrupt; delete {source} "):
        publish("a", source)
    assert not texts("tables")


def test_a_results_folder_of_0_3_0_is_taken_over():
    source = section("a", 1, {"tables/a_x.csv": "1", "tables/a_y.csv": "1"})
    job = RESULTS / "store" / "publish" / "all-0"
    config = {"scale": "smoke", "seed": 5}
    write(job / "arguments.json", json.dumps({"sections": [source], "config": config}))
    for path, text in {
        "tables/a_x.csv": "1",
        "tables/a_y.csv": "edited",
        "run.json": "old",
    }.items():
        write(RESULTS / path, text)
    write(job / ".snakemake_timestamp", "")
    publish("b", section("b", 1, {}))
    assert json.loads((RESULTS / "run.json").read_bytes())["studies"]["a"]["config"] == config
    publish("a", section("a", 2, {"tables/a_x.csv": "2"}))
    assert texts("tables") == {"tables/a_x.csv": "2", "tables/a_y.csv": "edited"}


def test_without_its_ledger_a_run_removes_nothing():
    publish("a", section("a", 1, {"tables/a_x.csv": "1"}))
    LEDGER.write_text("{")
    publish("a", section("a", 2, {"tables/a_x.csv": "2"}))
    assert texts("tables") == {"tables/a_x.csv": "1", "tables/a_x.new.csv": "2"}


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize("given", ["data/x.csv", "data"])
def test_an_input_edited_after_planning_gives_no_result(given, restored):
    write("data/x.csv", "120 rows")
    os.utime("data/x.csv", (0, 0))
    planned = json.dumps({given: checksum(Path(given))})
    edits = "for text in ('40 rows', '120 rows'): open('data/x.csv', 'w').write(text)"
    write("job.py", f"def main(out):\n    {edits if restored else 'pass'}\n")
    if not restored:
        write("data/x.csv", "40 rows")
    with pytest.raises(SystemExit, match=f"{given} has changed since this run began"):
        launch("job.py", "{}", "results/store/job/a-0", planned)
    assert not list(Path("results/store/job").iterdir())
