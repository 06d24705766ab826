"""The questions as a task of Inspect, run in Inspect's own environment.

python inspect_task.py PROMPTS.jsonl URL IN_FLIGHT
"""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import match
from inspect_ai.solver import generate


def sample_of(row: dict[str, str]) -> Sample:
    if not row["image"]:
        return Sample(input=row["prompt"], target=row["answer"])
    message = ChatMessageUser(content=[ContentImage(image=row["image"]), ContentText(text=row["prompt"])])
    return Sample(input=[message], target=row["answer"])


def main(prompts: str, url: str, in_flight: str) -> None:
    samples = [sample_of(json.loads(line)) for line in Path(prompts).read_text().splitlines()]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, solver=generate(), scorer=match("exact")),
        model="openai-api/loopback/loopback",
        model_base_url=url,
        model_args={"api_key": "none"},
        max_connections=int(in_flight),
        display="none",
        log_images=False,
        log_realtime=False,
    )
    if log.status != "success" or log.results.completed_samples != len(samples):
        sys.exit(f"{log.status}: {log.error}")
    print(log.results.scores[0].metrics["accuracy"].value)


if __name__ == "__main__":
    main(*sys.argv[1:])
