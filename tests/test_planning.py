"""Which jobs a change of config, data or code affects; and mistakes in the config."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

from workflow_lib.data.sources import SOURCES
from workflow_lib.pipeline.config import Config, ConfigError
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import STUDIES, plan_workflow

ROOT = Path(__file__).parents[1]
REPORT = {"summarise", "publish", "reference"}
SOLVING = {"solve", "solve_bvp", "score_curves", "interpolate", "explore"}


def jobs(**config):
    return plan_workflow({"studies": ["geodesics"]} | config).jobs


def rerun(before, after):
    return {job.rule for name, job in after.items() if name not in before}


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"box_samples": 7}, {"magnify"}),
        ({"paper_tolerance": "1e-2"}, {"solve_bvp", "score_curves"}),
        ({"calibration": {"quantile": 0.9}}, {"calibrate", "magnify"} | SOLVING),
        ({"precision": {"centres": 9}}, {"fit_precision", "calibrate", "magnify"} | SOLVING),
        ({"latent_dims": [5, 2]}, set()),
    ],
)
def test_a_setting_reruns_only_what_it_affects(change, rules):
    assert rerun(jobs(), jobs(settings={"geodesics": change})) == rules | REPORT


def test_more_repeats_keep_the_earlier_ones():
    before, after = jobs(), jobs(settings={"geodesics": {"repeats": 2}})
    assert rerun(after, before) == REPORT


def test_an_input_file_counts_by_content_not_by_place(tmp_path):
    folder = tmp_path / "first" / "mnist"
    folder.mkdir(parents=True)
    for remote in SOURCES["mnist"].files.values():
        (folder / remote.name).write_text(remote.name)
    shutil.copytree(folder.parent, tmp_path / "second")
    before = jobs(scale="reference", data_dir=folder.parent)
    assert not rerun(before, jobs(scale="reference", data_dir=tmp_path / "second"))
    (folder / remote.name).write_text("other")
    after = jobs(scale="reference", data_dir=folder.parent)
    assert {"prepare", "train", "solve"} <= rerun(before, after)
    summary = next(job for job in after.values() if job.rule == "summarise")
    assert "is not the published file" in summary.arguments
    (folder / remote.name).unlink()
    with pytest.raises(ConfigError, match=f"{remote.name} is missing"):
        jobs(scale="reference", data_dir=folder.parent)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"scael": "smoke"}, "scael: unknown key 'scael'; did you mean 'scale'"),
        ({"scale": "huge"}, "scale: .*'smoke'.*got 'huge'"),
        ({"studies": ["geodesic"]}, "unknown study 'geodesic'; did you mean 'geodesics'"),
        ({"studies": []}, "studies"),
        ({"device": "gpu"}, "device: .*got 'gpu'"),
        ({"seed": -1}, "seed"),
        ({"data_dir": "nowhere"}, "data_dir: there is no such folder"),
        ({"settings": {"other": {}}}, "settings: unknown study 'other'"),
        (
            {"settings": {"geodesics": {"training": {"epoch": 3}}}},
            "geodesics.training.epoch: .*did you mean 'epochs'",
        ),
        ({"settings": {"geodesics": {"latent_dims": [2, 0]}}}, "geodesics.latent_dims.1: .*got 0"),
        ({"settings": {"geodesics": {"classes": [1, 12]}}}, "geodesics.classes.1: .*got 12"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(ConfigError, match=message):
        jobs(**config)


def test_cuda_without_a_gpu_stops_a_local_run_only(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ConfigError, match="finds no GPU"):
        jobs(device="cuda")
    assert plan_workflow({"device": "cuda"}, runs_here=False).jobs


def test_the_config_file_states_the_defaults():
    assert Config(**yaml.safe_load((ROOT / "config.yaml").read_text())) == Config()


@pytest.mark.parametrize("scale", ["smoke", "laptop", "reference", "paper"])
def test_every_study_plans_at_every_scale_with_rules_that_exist(scale, tmp_path):
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    config = {"scale": scale, "datasets": {"mine": {"path": table, "label": "b"}}}
    studies = []
    for name, study in STUDIES.items():
        try:
            study.summary(study.at(scale), Config(**config))
            studies.append(name)
        except ConfigError as error:  # its data cannot be downloaded
            assert "data_dir" in str(error) and not study.by_default
    planned = jobs(**config, studies=studies)
    rules = "".join(path.read_text() for path in (ROOT / "rules").iterdir())
    assert all(
        f'stage("{rule}"' in rules or f"rule {rule}:" in rules
        for rule in {job.rule for job in planned.values()}
    )
    for rule in {job.rule for job in planned.values() if "device" in json.loads(job.arguments)}:
        assert "gpu=True" in rules.split(f'stage("{rule}"')[1].split(")")[0], rule  # or no card


@pytest.mark.parametrize("scale", ["smoke", "laptop"])
def test_the_small_scales_need_no_download(scale):
    assert "download" not in {job.rule for job in jobs(scale=scale, studies=None).values()}


def test_planning_imports_nothing_heavy():
    code = "import sys, workflow_lib.planning; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "scipy", "snakemake"} & set(modules)


def test_a_job_that_fails_leaves_no_output(tmp_path):
    script = tmp_path / "job.py"
    script.write_text("def main(out, n: int):\n    (out / 'half').touch()\n    1 / n\n")
    with pytest.raises(ZeroDivisionError):
        launch(str(script), '{"n": "0"}', str(tmp_path / "store" / "job"))
    assert not list((tmp_path / "store").iterdir())
    launch(str(script), '{"n": 1}', str(tmp_path / "store" / "job"))
    assert (tmp_path / "store" / "job" / "half").exists()


def test_every_result_of_the_metric_paper_has_a_claim():
    """Its Fig. 2 only illustrates a tangent vector."""
    sources = [claim.source for study in STUDIES.values() for claim in study.about.claims.values()]
    paper = " | ".join(source for source in sources if "Arvanitidis" in source)

    def cited(kind):
        lists = re.findall(rf"{kind} (\d+(?: and \d+)?)", paper)
        return {int(number) for found in lists for number in found.split(" and ")}

    assert cited(r"Figs?\.") == set(range(1, 15)) - {2}
    assert "Tables 1 to 3" in paper and 4 in cited("Table")
