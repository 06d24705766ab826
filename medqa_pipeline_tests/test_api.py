"""The Python interface, and functions as models."""

import asyncio
import re
import sys

import pytest

import medqa_pipeline
from medqa_pipeline import ConfigError, ModelInput
from medqa_pipeline_tests.study import key_of, picture, questions

AGENT = """
import asyncio, re
from helper import KEYS

async def answer(prompt, images):
    await asyncio.sleep(0.01)
    number = int(re.search(r"Case (\\d+)", prompt)[1])
    if number == 1:
        raise KeyError("no such ward")
    return None if number == 2 else f"<think>{len(images)} images</think>{KEYS[number]}"
"""


@pytest.fixture
def config(study):
    study.write("a.png", picture())
    source = study.write_questions(questions(4, image=lambda n: "a.png" * (n == 0)))
    return {"data_dir": study.data, "benchmarks": {"exam": {"format": "table", "source": source}}}


def test_a_mapping_and_a_function_run_quietly_inside_an_event_loop(config, capfd, recwarn):
    given = []

    def mine(prompt):
        given.append(prompt)
        return key_of(int(re.search(r"Case (\d+)", prompt)[1]))

    async def cell():
        return medqa_pipeline.run(config | {"models": {"mine": mine}})

    assert asyncio.run(cell()).ok
    assert capfd.readouterr() == ("", "")
    assert [str(warning.message) for warning in recwarn] == []
    assert all(isinstance(prompt, ModelInput) and set(vars(prompt)) == {"images", "messages"} for prompt in given)
    assert [prompt.images for prompt in given] == [[picture()], [], [], []]
    assert medqa_pipeline.run(config, models=[mine]).ok is True
    assert len(given) == 4

    async def rewritten(prompt):
        return "A"

    rewritten.__name__ = "mine"
    assert medqa_pipeline.run(config, models={"mine": rewritten}).ok
    with medqa_pipeline.connect(config) as tables:
        assert tables.sql("SELECT DISTINCT model, reply FROM scores").fetchall() == [("mine", "A")]


def test_a_function_in_a_file_is_a_model_by_day_and_by_night(study, config):
    study.write("agent.py", AGENT)
    study.write("helper.py", "KEYS = 'ABCD'")
    study.configure({"agent": {"provider": "python", "model": "agent.py:answer"}})
    [error] = study.steps()
    assert "raised KeyError: 'no such ward'" in error
    assert "returned NoneType" in error
    assert study.sql("SELECT outcome, reasoning FROM scores") == [
        ("correct", "1 images"),
        *[("failed", None)] * 2,
        ("correct", "0 images"),
    ]
    study.write("agent.py", "def answer(prompt): return 'B'")
    study.configure({"agent": {"provider": "python", "model": "agent.py:answer", "revision": "2"}})
    assert study.steps(label="monday") == []
    assert study.sql("SELECT DISTINCT reply FROM scores") == [("B",)]
    assert study.sql("SELECT draw, n FROM drift") == [("monday", 4)]
    study.configure({"agent": {"provider": "python", "model": "agent.py:absent"}})
    assert "agent.py:absent cannot be loaded: AttributeError" in study.steps()[0]


def ask_agent(study, model, reply, ending="\n"):
    """Write the function's file, run, and return how many replies were asked for."""
    study.write("wards/edited.py", f"def answer(prompt):{ending}    return '{reply}'{ending}")
    study.configure({"agent": {"provider": "python", "model": model}})
    return int(re.search(r"(\d+) new replies", study.medqa("run").text)[1])


def test_a_function_is_asked_again_when_its_modules_file_changes(study, monkeypatch):
    model = "wards.edited:answer"
    monkeypatch.setattr(sys, "path", sys.path.copy())
    study.write_questions(questions(2))
    assert ask_agent(study, model, "A") == 2
    assert ask_agent(study, model, "B") == 2
    assert study.sql("SELECT DISTINCT reply FROM scores") == [("B",)]


@pytest.mark.parametrize(
    "arguments",
    [
        {"config": 5},
        {"config": ["medqa.toml"]},
        {"config": {"benchmarks": 5}},
        {"config": {5: object()}},
        {"config": {"models": {"m": object()}}},
        {"config": {"models": {"m": {"provider": "openai", "model": print}}, "benchmarks": 1}},
        {"benchmarks": "exam"},
        {"benchmarks": [5]},
        {"models": 5},
        {"models": print},
        {"models": [{"provider": "openai"}]},
        {"models": {"m": "openai:m"}},
        {"models": [lambda prompt: "A", lambda prompt: "B"]},
        {"limit": "5"},
        {"limit": 0.5},
    ],
)
def test_what_cannot_be_taken_is_a_config_error(config, arguments):
    with pytest.raises(ConfigError):
        medqa_pipeline.run(**{"config": config} | arguments)
