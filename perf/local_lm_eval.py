"""lm-evaluation-harness's side of local_models.py and local_shots.py, which run this in the harness's own environment.

    python local_lm_eval.py JOB.json RESULT.json

Only its `loglikelihood` calls are timed: loading the model, building the task and the metrics are left out.
"""

import json
import sys
import time
from pathlib import Path

import datasets
import lm_eval
import torch
from lm_eval.api.samplers import ContextSampler
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM


class TimedModel(HFLM):
    def loglikelihood(self, requests, disable_tqdm=True):
        cpu, wall = time.process_time(), time.perf_counter()
        results = super().loglikelihood(requests, disable_tqdm=True)
        self.seconds = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        return results


class OwnExamples(ContextSampler):
    def sample(self, n, eval_doc=None, **_):
        return eval_doc["examples"]


def evaluate(model: TimedModel, questions: list[dict], batch_size: int) -> dict:
    task = ConfigurableTask(
        config={
            "task": "head_qa",
            "custom_dataset": lambda **_: datasets.DatasetDict(test=datasets.Dataset.from_list(questions)),
            "test_split": "test",
            "fewshot_split": "test",
            "fewshot_config": {"sampler": OwnExamples},
            "num_fewshot": len(questions[0].get("examples", ())),
            "output_type": "multiple_choice",
            "doc_to_text": "Question: {{text}}\nAnswer:",
            "doc_to_choice": "options",
            "doc_to_target": "key",
            "metric_list": [{"metric": name, "aggregation": "mean"} for name in ("acc", "acc_norm")],
        }
    )
    model.batch_size_per_gpu = batch_size
    report = lm_eval.evaluate(model, {"head_qa": task}, bootstrap_iters=0, log_samples=True)
    samples = sorted(report["samples"]["head_qa"], key=lambda sample: sample["doc_id"])
    return {
        "likelihoods": [[value for value, _ in sample["filtered_resps"]] for sample in samples],
        "acc": report["results"]["head_qa"]["acc,none"],
        "acc_norm": report["results"]["head_qa"]["acc_norm,none"],
        "batch_size": batch_size,
        **model.seconds,
    }


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    torch.set_num_threads(job["threads"])
    model = TimedModel(job["model"], revision=job["revision"], device="cpu", dtype="float32")
    if model.backend == "seq2seq":
        # The harness ties the output layer to the embeddings, which ruins a model that has its own, such as flan-t5.
        loader = model.AUTO_MODEL_CLASS
        model._model = loader.from_pretrained(job["model"], revision=job["revision"], dtype=torch.float32)
    questions = job["questions"]
    evaluate(model, questions[:2], 1)
    best, *others = job["batch_sizes"]
    if others:
        trials = [evaluate(model, questions[:32], size) for size in job["batch_sizes"]]
        print({trial["batch_size"]: round(trial["cpu"], 1) for trial in trials}, "CPU s by batch size, 32 questions")
        best = min(trials, key=lambda trial: trial["cpu"])["batch_size"]
    Path(sys.argv[2]).write_text(json.dumps(evaluate(model, questions, best)), encoding="utf-8")


if __name__ == "__main__":
    main()
