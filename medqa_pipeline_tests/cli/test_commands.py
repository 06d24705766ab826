import csv
import json
import re
import subprocess
import sys
import tomllib

import pyarrow.parquet as pq
import pytest

from medqa_pipeline.cli import app
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.tables import TABLES
from medqa_pipeline.storage.digests import file_sha256
from medqa_pipeline_tests.conftest import ROOT
from medqa_pipeline_tests.servers import ModelServer, completion
from medqa_pipeline_tests.study import LONGEST, Study, key_of, picture, questions, served

REPLIES = ["Clearly the answer is A.", "=1+1", "\x1b[2J[bold]gone[/bold]", "'); DROP TABLE items; --"]
ODD_NAME = "it's_50% [b]|x"


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("commands") / "a folder's [name]=x")
    study.write("a.png", picture())
    study.write_questions(questions(4, image=lambda n: "a.png" * (n == 0), ward=lambda n: "ab"[n % 2]))
    with ModelServer(lambda asked: REPLIES[asked.number]) as server:
        study.configure({ODD_NAME: served(server), "longest": LONGEST})
        said = study.medqa("run")
    assert said.status == 0, said.text
    return study


def test_results_show_the_score_with_its_interval(exam):
    line = next(line for line in exam.medqa("results").text.splitlines() if line.startswith(ODD_NAME))
    assert line.removeprefix(ODD_NAME).split()[:2] == ["25.0%", "4.6–69.9"]
    by_ward = exam.medqa("results", "--by", "ward", "--model", "longest").text
    assert [line.split()[1] for line in by_ward.splitlines() if "longest" in line] == ["0.0%", "50.0%"]


def test_results_name_cut_off_replies_and_put_a_lucky_trial_last(study, server):
    study.write_questions(questions(20))
    study.configure({"trial": served(server)})
    server.answer = lambda asked: key_of(asked.number)
    study.steps(limit=2)
    study.configure({"full": served(server, model="other")})
    server.answer = lambda asked: completion("Let me think", "length") if asked.number < 5 else "A"
    study.steps()
    text = study.medqa("results").text
    assert re.findall(r"^(\w+) +[\d.]+%", text, re.MULTILINE) == ["full", "trial"]
    assert "For full (without_image), 25.0% of its replies were cut off by `max_tokens`." in text
    exported = study.medqa("export", "leaderboard", "--format", "jsonl").text.splitlines()
    assert [json.loads(line)["model"] for line in exported] == ["full", "trial"]


def test_a_reply_stays_text_in_the_terminal_and_in_a_spreadsheet(exam, tmp_path):
    assert r"\x1b[2J[bold]gone[/bold]" in exam.medqa("sql", "SELECT reply FROM scores").text
    exam.medqa("export", "scores", "-o", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(newline="", encoding="utf-8") as file:
        assert [row["reply"] for row in csv.DictReader(file)][:4] == [REPLIES[0], "'=1+1", *REPLIES[2:]]


def test_every_table_exports_whole_as_parquet_and_json_lines(exam, tmp_path):
    for name, table in TABLES.items():
        [(count,)] = exam.sql(f"SELECT count(*) FROM {name}")
        exam.medqa("export", name, "-o", tmp_path / "out.parquet")
        saved = pq.read_table(tmp_path / "out.parquet")
        lines = exam.medqa("export", name, "--format", "jsonl").text.splitlines()
        assert saved.num_rows == count
        assert saved.column_names == table.names
        assert len(lines) == count
    assert json.loads(exam.medqa("export", "scores", "--format", "jsonl").text.splitlines()[1])["reply"] == "=1+1"


def test_the_leaderboard_exports_as_markdown_and_latex(exam):
    assert r"| it's_50% \[b\]\|x | 25.0% | 4.6–69.9 |" in exam.medqa("export", "leaderboard").text
    latex = exam.medqa("export", "leaderboard", "--format", "latex").text
    assert r"it's\_50\% {[}b]\textbar{}x & 25.0\% & 4.6--69.9 &" in latex


def test_trace_leads_from_a_metric_to_its_files_prompt_and_run(exam):
    text = exam.medqa("trace", "--model", ODD_NAME, "--slice", "ward=a").text
    [(run_id, scorer)] = exam.sql("SELECT DISTINCT run_id, scorer_version FROM runs, models")
    expected = [file_sha256(exam.folder / "questions.csv"), "0.5000", "letter-v1", "served-1", run_id, scorer]
    assert [fact for fact in expected if fact not in text] == []
    assert len(exam.sql(text.partition("its scores")[2])) == 2


def test_trace_leads_from_an_item_to_its_row_image_request_and_deciding_passage(exam):
    text = exam.medqa("trace", "q0", "--model", ODD_NAME).text
    expected = [
        "questions.csv, row 2",
        file_sha256(exam.folder / "a.png"),
        "Options:\\nA. Pneumonia",
        '"finish_reason"',
    ]
    assert [fact for fact in expected if fact not in text] == []
    assert "the answer is A" in text.partition("from the passage")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--model", "longst"], "Did you mean longest?"),
        (["run", "--benchmark", "headqa"], "Did you mean head-qa?"),
        (["run", "--model", "baseline:best"], "the baselines are"),
        (["run", "--limit", "0"], "--limit"),
        (["nightly", "--label", "main"], "cannot label a night"),
        (["results", "--by", "colour"], "Known: language, ward"),
        (["sql", "FROM nothing"], "The tables are items"),
        (["sql", "DROP TABLE items"], "read-only"),
        (["trace", "q99"], "there is no item q99"),
        (["export", "items", "--format", "latex"], "only the leaderboard"),
        (["images", "exam", "--search-root", "nowhere"], "is not a folder"),
        (["forget", "longest"], "is in the configuration"),
        (["init"], "was left as it is"),
    ],
)
def test_bad_arguments_exit_with_2_and_a_remedy(exam, arguments, message):
    said = exam.medqa(*arguments)
    assert said.status == 2, said.text
    assert message in said.text, said.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.m\n", "line 1"),
        ('[models.m]\nprovider = "openai"\nmodel = "m"\nconcurency = 4', "models.m.concurency: unknown setting; did you mean `concurrency`?"),
        ('[models.gpt-4.1]\nprovider = "openai"', "needs quotes"),
        ('[models.m]\nprovider = "baseline"\nmodel = "random"\ntemperature = 1', "means nothing to the provider"),
        ('[models.m]\nprovider = "openai"\nmodel = "m"\nmax_cost = 1', "needs `input_price`"),
        ('[models.m]\nprovider = "openai"\nmodel = "m"\napi_key_env = "sk-SECRET"', "not the secret"),
        ('[models.m]\nprovider = "openai"\nmodel = "m"\nbase_url = "http://u:SECRET@127.0.0.1"', "may hold no secret"),
        ('[benchmarks.head-qa]\nprompt = "{question} {answer}"', "{answer} is no placeholder"),
        ('[benchmarks.head-qa]\nsplits = ["val"]', "Choose among train, dev, test"),
        ("[benchmarks.mine]", "the format mine is unknown"),
        ('[benchmarks.head-qa]\nsource = "."\n[nightly]\ncron = "at night"', "no cron expression"),
    ],
    ids=range(11),
)  # fmt: skip
def test_a_bad_configuration_exits_with_2_and_names_the_setting(study, text, message):
    study.write("medqa.toml", text)
    said = study.medqa("run")
    assert said.status == 2, said.text
    assert message in said.text, said.text
    assert "SECRET" not in said.text, said.text


def test_init_writes_a_configuration_whose_every_example_is_valid(study):
    assert study.medqa("init").status == 0
    first, *rest = study.config.read_text(encoding="utf-8").splitlines()
    study.write("medqa.toml", "\n".join([first, *(line.removeprefix("# ") for line in rest)]))
    providers = {model.provider for model in load_config(study.config).models.values()}
    assert providers >= {"baseline", "openai", "python"}


def test_the_help_opens_with_the_way_in_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "medqa_pipeline", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    first_panel = done.stdout.partition("Start here:")[2].partition("\n\n")[0]
    assert re.findall(r"^  (\w+)", first_panel, re.MULTILINE) == ["demo", "init", "run", "ui"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"typer", "dagster", "duckdb", "pyarrow", "numpy", "pydantic", "matplotlib", "openpyxl"} == {
        "typer"
    }


def test_the_manual_lists_every_command():
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\| `medqa (\w+)", manual, re.MULTILINE))
    assert listed == {command.callback.__name__ for command in app.registered_commands}


def test_the_checkouts_configuration_is_the_demos():
    demo = tomllib.loads((ROOT / "medqa_pipeline/cli/demo.toml").read_text("utf-8"))
    assert tomllib.loads((ROOT / "medqa.toml").read_text("utf-8")) == demo | {"data_dir": "data/demo"}
