"""The authors' files from end to end, against a server that has read those files for itself."""

import base64
import json
import os
import shutil
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from medqa_pipeline_tests.benchmarks.test_built_in import records
from medqa_pipeline_tests.benchmarks.test_layouts import zipped
from medqa_pipeline_tests.study import picture, served

# WHOLE_BENCHMARKS=1 asks every question.
LIMIT = None if os.environ.get("WHOLE_BENCHMARKS") else 70


class Known(NamedTuple):
    """A request is this question's if it has all of `needed`, and then must have none of `secret`."""

    reply: str
    needed: list
    secret: tuple = ()
    image: bytes | None = None


def film(row):
    return picture(size=(row["img_id"] + 1, 2))


def read_by_the_server(data):
    def loaded(name):
        return json.loads((data / name).read_text(encoding="utf-8"))

    def lettered(options):
        texts = dict(zip("ABCDEFGHIJ", map(str.strip, options), strict=False))
        # Two of MedMCQA's questions have options with labels of their own.
        if all(text[:2].upper() in (f"{letter}.", f"{letter})") for letter, text in texts.items()):
            texts = {letter: text[2:].strip() for letter, text in texts.items()}
        return [f"{letter}. {text}" for letter, text in texts.items()]

    for row in records(data / "medqa/phrases_no_exclude_test.jsonl") + records(data / "medqa/mainland_test.jsonl"):
        yield Known(row["answer_idx"], [row["question"], *lettered(row["options"].values())])
    for row in records(data / "medmcqa/dev.json"):
        secret = (row["exp"],) if len(row["exp"] or "") > 150 else ()
        yield Known("ABCD"[row["cop"] - 1], [row["question"], *lettered(row[f"op{x}"] for x in "abcd")], secret)
    for row in loaded("pubmedqa/ori_pqal.json").values():
        yield Known(row["final_decision"], [row["QUESTION"], *row["CONTEXTS"]], (row["LONG_ANSWER"],))
    for row in (row for path in (data / "medxpertqa").iterdir() for row in records(path)):
        question = row["question"].partition("\nAnswer Choices:")[0]
        options = lettered(option["content"] for option in row["options"])
        yield Known(row["label"][0], [question, *options], ("Answer Choices:",))
    for row in loaded("slake/test.json"):
        yield Known(row["answer"], [f": {row['question'].strip()}\n"], image=film(row))
    for row in pd.read_parquet(data / "medcalc/test-00000-of-00001.parquet").to_dict("records"):
        secret = row["Ground Truth Explanation"].strip(), row["Relevant Entities"]
        yield Known(row["Ground Truth Answer"], [row["Patient Note"], row["Question"]], secret)
    for row in records(next((data / "mmlu-pro").iterdir())):
        yield Known(row["answer"], [row["question"], *lettered(row["options"])], (row["model_outputs"].strip(),))


def test_a_server_that_knows_the_keys_gets_every_context_no_secret_and_full_marks(study, server, shared_data):
    slake = json.loads((shared_data / "slake/test.json").read_text(encoding="utf-8"))
    study.write("slake/imgs.zip", zipped({f"imgs/{row['img_name']}": film(row) for row in slake}))
    shutil.copy(shared_data / "slake/test.json", study.folder / "slake")
    known, leaked = defaultdict(list), []
    for each in read_by_the_server(shared_data):
        known[each.image].append(each._replace(needed=[part.strip(" ") for part in each.needed]))

    def answer(asked):
        text, image = asked.text, base64.b64decode(asked.images[0].partition(",")[2]) if asked.images else None
        fitting = [
            each
            for each in known[image]
            if each.needed[0].strip() in text and all(part.strip() in text for part in each.needed)
        ]
        best = max(fitting, key=lambda each: sum(map(len, each.needed)), default=Known("I do not know.", []))
        leaked.extend(secret for secret in best.secret if secret in text)
        return best.reply

    server.answer = answer
    benchmarks = {name: {"source": shared_data / name} for name in ("medmcqa", "pubmedqa", "medcalc")} | {
        "medqa-usmle": {"source": shared_data / "medqa", "languages": ["en", "zh"]},
        "medxpertqa": {"source": shared_data / "medxpertqa", "conditions": ["without_image"]},
        "mmlu-pro-health": {"source": shared_data / "mmlu-pro"},
        "slake": {"source": "slake"},
    }
    study.configure({"m": served(server, concurrency=16)}, benchmarks)
    assert study.steps(limit=LIMIT) == []
    assert leaked == []
    assert study.sql("SELECT benchmark, item_id, reply FROM scores WHERE outcome NOT IN ('correct', 'not_asked')") == []
    asked = "FROM scores JOIN items USING (benchmark, item_id) WHERE outcome = 'correct'"
    assert study.sql(f"SELECT count(DISTINCT benchmark), count(answer_date) > 0 {asked}") == [(7, True)]
