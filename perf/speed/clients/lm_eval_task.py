"""The questions as a task of lm-evaluation-harness, run in the harness's own environment.

python lm_eval_task.py PROMPTS.jsonl URL IN_FLIGHT [stripped]

As a task is usually written, a template makes each prompt and the replies are kept. Stripped, it does neither.
"""

import json
import sys
from pathlib import Path

import datasets
import lm_eval
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.openai_completions import LocalChatCompletion

TEMPLATE = (
    "Question: {{question}}\nOptions:\nA. {{options[0]}}\nB. {{options[1]}}\nC. {{options[2]}}\nD. {{options[3]}}\n"
    "Answer with the letter of the correct option."
)


def main(prompts: str, url: str, in_flight: str, stripped: str = "") -> None:
    rows = [json.loads(line) for line in Path(prompts).read_text().splitlines()]
    rows = [
        {name: row[name] for name in (*(["prompt"] if stripped else ["question", "options"]), "answer")} for row in rows
    ]
    task = ConfigurableTask(
        config={
            "task": "bench",
            "custom_dataset": lambda **_: datasets.DatasetDict(test=datasets.Dataset.from_list(rows)),
            "test_split": "test",
            "num_fewshot": 0,
            "output_type": "generate_until",
            "doc_to_text": "prompt" if stripped else TEMPLATE,
            "doc_to_target": "answer",
            "generation_kwargs": {"until": [], "temperature": 0.0},
            "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
        }
    )
    model = LocalChatCompletion(base_url=f"{url}/chat/completions", model="loopback", num_concurrent=int(in_flight))
    # `evaluate` takes the task as it is; `simple_evaluate` and the command would first index every bundled task.
    report = lm_eval.evaluate(
        model, {"bench": task}, apply_chat_template=True, bootstrap_iters=0, log_samples=not stripped
    )
    print(report["results"]["bench"]["exact_match,none"])


if __name__ == "__main__":
    main(*sys.argv[1:])
