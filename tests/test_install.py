"""Installed from a wheel and from git, and imported as a module, away from the checkout.

Each environment borrows the dependencies of the one that runs the tests.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from workflow_lib.cli.running import snakemake_command

ROOT = Path(__file__).parents[1]
PARTS = "latentbench workflow_lib rules scripts envs profiles"
PARTS += " Snakefile config.yaml config.schema.json pyproject.toml README.md"
OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
CONFIG = "scale: smoke\nstudies: [clustering]\ndevice: cpu\n"


def run(*command, cwd):
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-4000:]
    return result.stdout + result.stderr


def install(folder, requirement):
    """The `bin` folder of a new environment that has `requirement`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    pip = (folder / "bin" / "python", "-m", "pip")
    run(*pip, "install", *OFFLINE, "--no-compile", "--ignore-installed", requirement, cwd=folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository."""
    folder = tmp_path_factory.mktemp("source")
    run("cp", "-R", *PARTS.split(), folder, cwd=ROOT)
    shutil.copytree(ROOT / "results" / "reference", folder / "results" / "reference")
    (folder / ".gitignore").write_text("__pycache__/\n")
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        run("git", *words.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=folder)
    return install(folder / "env", *folder.glob("*.whl"))


@pytest.fixture(scope="module")
def work(wheel, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("work") / "my 'first' run").mkdir()
    run(wheel / "latentbench", "init", cwd=folder)
    assert (folder / "config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    (folder / "config.yaml").write_text(CONFIG)
    (folder / "numpy.py").write_text("raise SystemExit('a file of the user')")
    output = run(wheel / "latentbench", "run", "--printshellcmds", cwd=folder)
    (folder / "numpy.py").unlink()
    assert f"{wheel.parent}/lib" in output and f"{ROOT}/scripts" not in output
    return folder


def test_a_wheel_runs_a_study_in_an_empty_folder(work):
    assert "Clustering with geodesic distances" in (work / "results" / "report.html").read_text()
    assert (work / "profiles" / "slurm" / "config.yaml").is_file()


def test_init_keeps_an_edited_config(wheel, work):
    assert "kept config.yaml" in run(wheel / "latentbench", "init", cwd=work)
    assert (work / "config.yaml").read_text() == CONFIG
    assert "resolution: " in run(wheel / "latentbench", "settings", "clustering", cwd=work)


def test_an_install_from_git_reuses_the_wheels_results(source, work, tmp_path):
    command = install(tmp_path / "env", f"git+{source.as_uri()}") / "latentbench"
    (folder := tmp_path / "work").mkdir()
    run(command, "init", cwd=folder)
    shutil.copytree(work / "results" / "store" / "train", folder / "results" / "store" / "train")
    output = run(
        command, "run", "--show-snakemake", "--configfile", work / "config.yaml", cwd=folder
    )
    assert "rule cluster:" in output and "rule train:" not in output
    table = "results/tables/clustering_f1.csv"
    assert (folder / table).read_text() == (work / table).read_text()


def test_another_workflow_imports_the_rules(wheel, work, tmp_path):
    page = (ROOT / "docs" / "install.md").read_text()
    (tmp_path / "Snakefile").write_text(page.split("```snakemake\n")[1].split("```")[0])
    shutil.copytree(work / "results" / "store" / "cluster", tmp_path / "results/store/cluster")
    shutil.copytree(work / "results" / "store" / "train", tmp_path / "results/store/train")
    run(wheel / "python", "-m", "snakemake", "--cores", "1", cwd=tmp_path)
    assert (tmp_path / "paper" / "f1.tex").read_text().count(r"\begin{tabular}") == 1


@pytest.mark.parametrize(
    ("options", "adds_cores"),
    [(["--config", "seed=1"], True), (["-c2"], False), (["--profile=profiles/slurm"], False)],
)
def test_all_cores_are_only_a_default(options, adds_cores):
    assert ("all" in snakemake_command(options)) == adds_cores
