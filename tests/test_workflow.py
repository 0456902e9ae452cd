"""The whole workflow at the smoke scale, from a copy of the project with an awkward path."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from workflow_lib.cli import references
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import STUDIES, plan_workflow
from workflow_lib.report import reference
from workflow_lib.report.latex import latex

ROOT = Path(__file__).parents[1]
SMOKE = ("--config", "scale=smoke", "device=cpu")


@pytest.fixture(scope="module")
def project(tmp_path_factory, snakemake):
    folder = tmp_path_factory.mktemp("workflow") / "a 'b' c"
    for name in ("rules", "scripts", "workflow_lib", "envs", "profiles", "results/reference"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, folder)
    snakemake(folder, *SMOKE, root=folder)
    return folder


@pytest.fixture
def run(project, snakemake):
    return lambda *arguments, **options: snakemake(project, *arguments, root=project, **options)


def pending(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def test_the_outputs_are_whole(project):
    results = project / "results"
    page = (results / "report.html").read_text()
    figures = list((results / "figures").glob("*.png"))
    assert page.count('src="data:image/png;base64,') == page.count('src="') == len(figures) + 1
    assert all(figure.with_suffix(".pdf").exists() for figure in figures)
    assert not re.search(r"\bnan\b", re.sub('base64,[^"]*', "", page))
    assert str(project.parent) not in page + (results / "run.json").read_text()
    for table in (results / "tables").glob("*.csv"):
        assert len(pd.read_csv(table))
        assert table.stem.endswith("_rows") or all(
            table.with_suffix(s).exists() for s in (".md", ".tex")
        )
    claims = pd.read_csv(results / "claims.csv")
    assert " ".join(claims) == "claim source published measured scale verdict stand_in to_settle"
    assert claims["to_settle"].notna().all()
    assert len(claims) == sum(len(study.about.claims) for study in STUDIES.values())
    assert set(claims["verdict"]) <= {"inconclusive", "not run"}  # a smoke run settles nothing


def test_the_run_is_recorded(project):
    record = json.loads((project / "results" / "run.json").read_bytes())
    assert (record["config"]["scale"], record["config"]["seed"]) == ("smoke", 0)
    study = record["studies"]["geodesics"]
    assert study["settings"]["training.epochs"] == 8 and study["reductions"]["repeats"] == 5
    assert "MNIST" in study["data"][0] and re.search("CPU; Python 3.*torch 2", study["machines"][0])


def test_our_solver_is_right_in_the_workflow(project):
    rows = pd.read_csv(project / "results" / "tables" / "geodesics_rows.csv")
    ours = rows.query("method == 'latentbench' and metric == 'conformal'").groupby("measure")[
        "value"
    ]
    assert ours.max()["failed"] == 0 and ours.min()["within 0.1%"] == 1


def test_a_second_run_does_nothing_even_without_metadata(project, run):
    shutil.rmtree(project / ".snakemake")
    assert "Nothing to be done" in run(*SMOKE)


@pytest.mark.parametrize(
    ("file", "old", "new", "rules"),
    [
        ("studies/geodesics/figures.py", "crimson", "navy", {"summarise"}),
        ("report/assets/page.html", "What was found", "Findings", set()),
        (
            "geometry/_newton.py",
            "REACH = 0.25",
            "REACH = 0.2",
            {"solve", "score_curves", "interpolate", "explore", "summarise"},
        ),
    ],
)
def test_an_edit_reruns_only_what_it_affects(project, run, file, old, new, rules):
    path = project / "workflow_lib" / file
    text = path.read_text()
    path.write_text(text.replace(old, new))
    output = run("--dry-run", *SMOKE, "studies=[geodesics]")
    path.write_text(text)
    assert pending(output) == rules | {"publish", "all"}


def test_the_same_seed_gives_the_same_numbers(project, snakemake, tmp_path):
    snakemake(
        tmp_path,
        "--until",
        "magnify",
        *SMOKE,
        "studies=[geodesics]",
        "settings={geodesics: {latent_dims: [2]}}",
    )
    (again,) = tmp_path.glob("results/store/magnify/*/pull-back.npz")
    np.testing.assert_array_equal(
        np.load(again)["box"], np.load(project / again.relative_to(tmp_path))["box"]
    )


def test_a_wrong_key_stops_before_any_job(run):
    output = run("--config", "sede=1", succeeds=False)
    assert "did you mean 'seed'" in output and not pending(output) and "Traceback" not in output


def test_cuda_without_a_gpu_stops_before_any_job(snakemake, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = snakemake(tmp_path, "--config", "device=cuda", succeeds=False)
    assert "finds no GPU" in output and not pending(output) and "Traceback" not in output


def test_a_diverged_model_is_a_row_beside_the_others(snakemake, tmp_path):
    settings = "settings={rhvae: {flow: {step_size: 1e30}}}"  # the VampPrior has no flow
    snakemake(tmp_path, *SMOKE, "studies=[rhvae]", settings)
    rows = pd.read_csv(tmp_path / "results" / "tables" / "rhvae_rows.csv")
    (lost,) = rows[rows["measure"] == "not run"].itertuples()
    assert "RHVAE" in lost.method and "diverged" in lost.reason and lost.dataset == "shapes"
    assert "VAMP" in (tmp_path / "results" / "tables" / "rhvae_fit.md").read_text()
    top = (tmp_path / "results" / "report.html").read_text().split("</header>")[0]
    assert "training diverged" in top


def test_own_methods_join_the_tables(project, run):
    (project / "bad.py").write_text("def solver(metric, start, end):\n    return 1 / 0\n")
    example = str(ROOT / "examples" / "own_geometry.py")
    methods = {
        "=descent <b>": {"kind": "solver", "file": example},
        "density": {"kind": "metric", "file": example},
        "bad": {"kind": "solver", "file": "bad.py"},
    }
    output = run(*SMOKE, "studies=[solvers]", f"methods={json.dumps(methods)}")
    assert pending(output) == {"compare_solvers", "summarise", "publish", "all"}
    table = pd.read_csv(project / "results" / "tables" / "solvers_defaults.csv")
    assert len(table[table["method"] == "'=descent <b>"]) == table["metric"].nunique() == 5
    assert table.query("metric == 'density' and method == 'latentbench'")["failed"].max() == 0
    page = (project / "results" / "report.html").read_text()
    assert "bad: ZeroDivisionError: division by zero (bad.py, line 2)" in page.split("</header>")[0]
    assert "<b>" not in page and str(ROOT) not in page + (project / "results/run.json").read_text()
    run(*SMOKE)


def test_a_reference_is_stale_once_its_code_changes(project, monkeypatch):
    """Of a study whose rule `train_repeats` runs the script `train`."""
    monkeypatch.chdir(project)
    plan = plan_workflow({"scale": "smoke", "device": "cpu", "studies": ["priors"]})
    monkeypatch.setattr(reference, "export", lambda study, origin, _: origins.append(origin))
    origins = []
    launch(plan.reference.script, plan.reference.arguments, None)
    record = json.loads((project / "results" / "run.json").read_bytes())
    monkeypatch.setattr(references, "REFERENCES", folder := project / "references")
    (folder / "priors").mkdir(parents=True)
    for code, state in (({}, "current"), ({"train": "other"}, "stale: train changed")):
        origin = {"code": origins[0]["code"] | code}
        (folder / "priors" / "run.json").write_text(json.dumps(record | {"origin": origin}))
        assert dict(references.states())["priors"] == state and "train" in origins[0]["code"]


def test_snakemake_makes_its_own_report(project, run):
    run("--report", "snakemake.html", *SMOKE)
    assert "geodesics_efficiency.png" in (project / "snakemake.html").read_text()


def test_going_back_to_an_earlier_selection_publishes_it_again(project, run):
    record = (project / "results" / "run.json").read_text()
    run(*SMOKE, "studies=[solvers]")
    assert list((project / "results" / "tables").glob("geodesics_*"))
    shutil.rmtree(project / ".snakemake")
    assert pending(run(*SMOKE)) == {"publish", "all"}
    assert (project / "results" / "run.json").read_text() == record


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_and_fits_a_page(project, tmp_path):
    awkward = [["name ‖z‖² μ₁", "Zoë 50% & ą 日本"], ["x" * 120, "a b " * 40], *[["1", "2"]] * 90]
    wide = [[f"measure {column}" for column in range(24)], ["−1.23 ± 0.45"] * 24]
    tables = [file.read_text() for file in (project / "results" / "tables").glob("*.tex")]
    body = "\n\\clearpage\n".join([*tables, latex(awkward), latex(wide)])
    head = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{head}\n{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert not re.findall("Overfull.*|Missing character.*", done.stdout)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(("media", "width"), [("screen", 375), ("screen", 1280), ("print", 718)])
def test_every_page_fits_a_phone_and_paper_and_has_a_dark_mode(project, browser, media, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.emulate_media(media=media, color_scheme="dark")
    results = project / "results"
    for file in (results / "report.html", *(results / "local").rglob("*.html")):
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, file.name
        red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).color"))[0])
        assert (red > 128) == (media == "screen"), file.name


def test_the_page_alone_links_downloads_and_explores(project, browser, tmp_path):
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", errors.append)
    page.goto(Path(shutil.copy(project / "results" / "report.html", tmp_path)).as_uri())
    links = "[...document.querySelectorAll('a[href^=\"#\"]')].map(a => a.hash.slice(1))"
    assert page.evaluate(f"{links}.filter(id => !document.getElementById(id))") == []
    page.evaluate("location.hash = 'table-geodesics_solvers'")  # in a folded part
    for file in ("tables/geodesics_solvers.csv", "figures/geodesics_latent_space.png"):
        with page.expect_download() as download:
            page.click(f"a[download='{Path(file).name}']")
        assert download.value.path().read_bytes() == (project / "results" / file).read_bytes()
    page.hover(".map")
    assert re.match(r"Class [012], decoded", page.inner_text(".explorer output"))
    strip = "document.querySelector('.strips canvas').toDataURL()"
    before = page.evaluate(strip)
    page.select_option(".explorer select", index=1)
    assert page.evaluate(strip) != before and "geodesic" in page.inner_text(".strips")
    assert not errors
