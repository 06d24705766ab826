"""Few-shot likelihoods from a whole run, beside lm-evaluation-harness's on the same examples.

    python perf/local_shots.py [--questions 100] [--shots 5] [--model NAME] [--peer-python PATH]

The harness is given each question's examples as rows, and lays the prompt out itself. The exit status is 1 if the
answers differ.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from local_models import DATA, TOLERANCE, run_lm_eval

import medqa_pipeline
from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.items import LETTERS, Question
from medqa_pipeline.pipeline.study import open_study

SETTINGS = """
[benchmarks.head-qa]
source = {source}
languages = ["en"]
conditions = ["without_image"]
examples = "train"

[models.m]
provider = "transformers"
model = {model}
method = "likelihood"
device = "cpu"
shots = {shots}
"""


def row_of(question: Question, key: str) -> dict[str, Any]:
    return {"text": question.text, "options": question.options, "key": LETTERS.index(key)}


def compare(arguments: argparse.Namespace, path: Path) -> bool:
    source, model = json.dumps(str(arguments.data.resolve() / "head-qa")), json.dumps(arguments.model)
    path.write_text(SETTINGS.format(source=source, model=model, shots=arguments.shots))
    medqa_pipeline.run(path, limit=arguments.questions)
    with medqa_pipeline.connect(path) as database:
        query = "SELECT item_id, answer, likelihoods FROM scores JOIN items USING (item_id) WHERE len(likelihoods) > 0"
        scored = database.execute(query).fetchall()
        ours = dict(
            database.execute("SELECT metric, value FROM metrics WHERE (language, slice) = ('all', 'all')").fetchall()
        )
    config = load_config(path)
    with open_study(config) as study:
        requests = study.requests("head-qa", "m")
        prompter = requests.prompter
    questions = []
    for item_id, key, _ in scored:
        question, _ = prompter.questions[item_id]
        examples, _ = prompter.pool.draw(question, None)
        questions.append(row_of(question, key) | {"examples": [row_of(*example) for example in examples]})
    job = {"model": arguments.model, "revision": requests.provider.revision, "questions": questions}
    peer = run_lm_eval(job | {"threads": 1, "batch_sizes": [1]}, arguments.peer_python)

    pairs = zip([likelihoods for _, _, likelihoods in scored], peer["likelihoods"], strict=True)
    worst = max(abs(our - their) for pair in pairs for our, their in zip(*pair, strict=True))
    print(f"{arguments.model}, {len(scored)} HEAD-QA test questions, {arguments.shots} examples each")
    print(f"  largest difference in an option's likelihood: {worst:.1e} (allowed {TOLERANCE})")
    for metric in ("acc", "acc_norm"):
        print(f"  {metric}: ours {ours[metric]:.3f}, lm-eval {peer[metric]:.3f}")
    return worst <= TOLERANCE and all(abs(ours[metric] - peer[metric]) < 1e-9 for metric in ("acc", "acc_norm"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds head-qa/")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--peer-python", type=Path, help="an interpreter that has the harness; default: install it")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if compare(parser.parse_args(), Path(folder, "medqa.toml")) else 1)


if __name__ == "__main__":
    main()
