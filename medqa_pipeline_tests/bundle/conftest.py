import zipfile

import pytest

from medqa_pipeline_tests.servers import ModelServer, completion, failure
from medqa_pipeline_tests.study import LONGEST, Study, picture, questions, served

KEY = "sk-test-0123456789abcdef"
OPEN = dict.fromkeys("ABCD", "") | {"id": "o", "question": "Case 9: which organ?", "answer": "liver", "image": ""}
AGENT = """
import pathlib
pathlib.Path(__file__).with_name("ran").touch()
def answer(prompt):
    if "Case 2" in prompt:
        open(pathlib.Path(__file__).with_name("absent.txt"))
    return "B"
"""
VERDICTS = "benchmark,item,verdict,correct key\nexam,q1,,A\nSECRET-ward,SECRET-1,exclude,\n"
SUITE = '{"expectations": [{"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "question"}}]}'


def contents(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stored(study):
    """Every file that a merge may add."""
    files = (path for folder in ("archive", "inputs") for path in (study.data / folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def _answer(asked):
    if asked.body["model"] == "judge":
        return "CORRECT"
    if "Case 3: which is it?" in asked.text:
        return failure(400, message=f"bad request with {KEY}")
    if "Case 1: which is it?" in asked.text and asked.body["temperature"]:
        return completion("It is", finish="halt")
    return "SECRET reply" if "SECRET" in asked.text else "A"


@pytest.fixture(scope="session")
def author(tmp_path_factory):
    """A public and a private benchmark that share their models, their judge and a file of recorded replies."""
    study = Study(tmp_path_factory.mktemp("author") / "Ada Lovelace")
    for shade in range(3):
        study.write(f"{shade}.png", picture(shade))
    study.write_questions([*questions(4, image=lambda n: "0.png"), OPEN])
    private = questions(2, id=lambda n: f"SECRET-{n}", question=lambda n: f"Case {n}: SECRET?", image=lambda n: "1.png")
    study.write_questions([*private, OPEN | {"id": "SECRET-o", "question": "Case 9: SECRET organ?"}], "SECRET.csv")
    study.write_questions(questions(1, question=lambda n: "A worked example?", image=lambda n: "2.png"), "worked.csv")
    study.write("saved.csv", "item_id,reply,is_correct\nq0,A,1\nSECRET-0,SECRET,0\nq1,C,1\no,hepar,0\n")
    study.write("saved-SECRET.csv", "item_id,reply\nSECRET-1,B\n")
    study.write("notes.txt", "Asthma narrows the airways.")
    study.write("agent.py", AGENT)
    study.write("suite.json", SUITE)
    study.write("verdicts.csv", VERDICTS)
    with ModelServer(_answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAB_API_KEY", KEY)
        table = {"format": "table", "judge": "judge", "corrections": "verdicts.csv"}
        study.configure(
            {
                "m": served(server, api_key_env="LAB_API_KEY", input_price=1, output_price=2, protocols=["vote"]),
                "shown": served(server, shots=1, benchmarks=["exam"]),
                "reader": served(server, corpus="notes.txt", benchmarks=["exam", "SECRET-ward"]),
                "judge": served(server, model="judge", benchmarks=[]),
                "agent": {"provider": "python", "model": "agent.py:answer"},
                "saved": {"provider": "recorded", "files": {"with_image": "saved*.csv"}},
                "longest": LONGEST,
            },
            {
                "exam": table | {"source": "questions.csv", "examples": "worked.csv", "expectations": "suite.json"},
                "SECRET-ward": table | {"source": "SECRET.csv", "private": True},
            },
            protocols={"vote": {"samples": 2, "temperature": 0.7}},
            seed=7,
        )
        study.steps()
        study.steps(label="night-1")
        for name, options in {"public.zip": [], "whole.zip": ["--include-private"]}.items():
            said = study.medqa("bundle", "-o", study.folder / name, *options)
            assert said.status == 0, said.text
        (study.folder / "ran").unlink()
        study.server = server
        yield study
