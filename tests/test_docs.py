"""The manual's examples run, and its links lead somewhere."""

import doctest
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from workflow_lib.cli.describing import settings_of
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.planning import STUDIES, plan_workflow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ABSENT = "there is no (such )?(file|folder|scan)|set data_dir"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_and_links(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec("\n".join(blocks(page, "python")), {})
    for config in blocks(page, "yaml"):
        try:
            assert plan_workflow(yaml.safe_load(config)).jobs
        except ConfigError as error:  # an example may name the reader's own files, but not ours
            assert all(re.search(ABSENT, line) for line in str(error).splitlines()), error
            assert "examples/" not in str(error)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_is_listed_and_its_settings_are_described(name):
    assert f"`{name}`" in (ROOT / "docs" / "studies.md").read_text()
    assert [key for key, meaning, _ in settings_of(STUDIES[name]) if not meaning] == []


def test_the_generated_pages_and_the_schema_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs" / "build.py"))["generated"]().items():
        assert path.read_text() == text, f"{path.name}: run `make format`"
    command = [Path(sys.executable).with_name("latentbench"), "schema"]
    assert subprocess.check_output(command) == (ROOT / "config.schema.json").read_bytes()


def test_the_site_builds_without_a_warning(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    assert "from_model" in (tmp_path / "docs" / "reference" / "api.html").read_text()


def test_the_first_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "tutorials" / "reproduce.md"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    (commands,), (session,) = blocks(page, "console"), blocks(page, "pycon")
    subprocess.run(["bash", "-ec", commands], env=os.environ | {"PATH": path}, check=True)
    assert Path(re.search(r"results/\S+", commands)[0]).stat().st_size
    examples = doctest.DocTestParser().get_doctest(session, {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 5)
