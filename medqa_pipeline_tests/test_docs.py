"""The manual's commands, queries and settings, run as they are written."""

import io
import os
import re
import runpy
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import typer

from medqa_pipeline.benchmarks import benchmark_for
from medqa_pipeline.cli import app
from medqa_pipeline.config.reading import parse_config
from medqa_pipeline.prompting.templates import NAMED
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.study import Study, questions

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("demo"))
    assert "invented for the demo" in shell("medqa demo", study.folder)
    study.config = study.folder / "data/demo/medqa.toml"
    return study


def test_ci_runs_the_readmes_first_commands():
    commands = [line.partition("#")[0].strip() for line in blocks("README.md", "sh")[0].splitlines()]
    assert commands == ["make demo", "make test"]
    assert "\n".join(commands) in text_of(".ci/run")


def test_the_readmes_three_runs_work_against_a_hub_and_a_server(tmp_path, shared_data, hub, server):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as merged:
        for name in ("HEAD", "HEAD_EN"):
            with zipfile.ZipFile(shared_data / f"head-qa/{name}.zip") as part:
                [member] = [member for member in part.namelist() if member.endswith(f"/test_{name}.json")]
                merged.writestr(f"{name}/test_{name}.json", part.read(member))
    commit = hub.commit({"data/head-qa-es-en-pdfs.zip": archive.getvalue()})
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").touch()
    study = Study(tmp_path / "study")
    study.write_questions(questions(3))
    study.write_questions([{"question": "My chest hurts.", "rubric": "+5 Advises an ambulance"}], "chats.csv")
    server.answer = lambda asked: '{"criteria_met": true}' if "criteria_met" in str(asked.body) else "A"
    printed = shell(
        "".join(blocks("README.md", "sh")[1:]),
        tmp_path,
        HF_ENDPOINT=hub.url,
        HF_HOME=str(tmp_path / "hf"),
        OPENAI_BASE_URL=f"{server.url}/v1",
        OPENAI_API_KEY="made-up-key",
    )
    assert [asked.headers["Authorization"] for asked in server.asked] == ["Bearer made-up-key"] * (20 + 3 + 2)
    assert "head-qa: 5,484 items" in printed
    assert study.metric("score", where="benchmark = 'ward'") == pytest.approx(1 / 3)
    assert study.metric("score", where="benchmark = 'triage' AND n > 0") == 1
    assert study.sql("SELECT revision FROM benchmarks WHERE benchmark = 'head-qa'") == [(commit,)]


def test_the_commands_to_try_after_the_demo_work(demo):
    [script] = blocks("docs/commands.md", "sh")
    assert "0 are damaged" in shell(script, demo.folder)
    assert (demo.folder / "scores.csv").read_text("utf-8-sig").startswith("benchmark,model,")


def test_the_python_example_works(study, monkeypatch, capsys):
    study.write_questions(questions(4))
    monkeypatch.chdir(study.folder)
    [example] = blocks("docs/commands.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.startswith("True ()")


@pytest.mark.parametrize("query", blocks("docs/tables.md", "sql"), ids=lambda query: query[:50])
def test_each_example_query_finds_rows_in_the_demo(demo, query):
    assert demo.sql(query)


def test_the_example_table_is_read(study):
    study.write("questions.csv", blocks("docs/questions.md", "csv")[0])
    study.configure()
    assert [(item["answer"], item["image_required"]) for item in study.items()] == [("A", False), ("left", True)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_each_example_configuration_is_valid(page):
    for example in blocks(page, "toml"):
        written = tomllib.loads(example)
        config = parse_config(written, ROOT, page.name)
        for name, section in written.get("benchmarks", {}).items():
            assert benchmark_for(name, config.benchmarks[name]).settings.model_fields_set >= section.keys()
        for name, section in written.get("models", {}).items():
            assert config.models[name].model_fields_set >= section.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_table_of_commands_has_a_row_for_each():
    rows = re.findall(r"^\| `medqa (\w+)", text_of("docs/commands.md"), re.MULTILINE)
    assert sorted(rows) == sorted(typer.main.get_command(app).commands)


def test_the_table_of_prompts_has_a_row_for_each():
    rows = re.findall(r"^\| `([\w-]+-v\d+)` \|", text_of("docs/protocols.md"), re.MULTILINE)
    assert sorted(rows) == sorted(NAMED)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_each_command_and_option_that_a_page_shows_exists(page):
    commands = typer.main.get_command(app).commands
    for name, rest in re.findall(r"(?:^|`)medqa ([a-z]+)([^`\n#]*)", text_of(page), re.MULTILINE):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest)) <= options, f"medqa {name}{rest}"


def test_the_generated_references_are_current():
    for page, content in runpy.run_path(str(ROOT / "tools/make_docs.py"))["pages"]().items():
        assert text_of(page) == content, "run `make docs`"
