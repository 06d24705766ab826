"""Made-up samples, laid out as lm-evaluation-harness and Inspect write theirs."""

import io
import json

from medqa_pipeline.inputs.snapshot import zipfile
from medqa_pipeline_tests.study import OPTIONS


def question(number):
    return f"Case {number}: which is it?"


def prompt(number, options=OPTIONS, labels="ABCDE"):
    listed = "".join(f"{label}. {option}\n" for label, option in zip(labels, options, strict=False))
    return f"Question: {question(number)}\n{listed}Answer:"


def lines(samples):
    return "".join(json.dumps(sample) + "\n" for sample in samples)


def scored(number, text, endings, values, **metrics):
    return {
        "doc_id": 0,
        "doc": {"stem": question(number)},
        "arguments": {f"gen_args_{n}": {"arg_0": text, "arg_1": f" {ending}"} for n, ending in enumerate(endings)},
        "resps": [[[str(value), "False"]] for value in values],
        "filter": "none",
    } | metrics


def generated(number, text, reply, extracted, right, by="strict"):
    return {
        "doc_id": number,
        "doc": {"stem": question(number)},
        "arguments": {"gen_args_0": {"arg_0": text, "arg_1": {"until": []}}},
        "resps": [[reply]],
        "filtered_resps": [extracted],
        "filter": by,
        "exact_match": float(right),
    }


def sample(number, reply, value, answer, options=OPTIONS, stop="stop", **more):
    return {
        "id": 100 - number,
        "epoch": 1,
        "input": question(number),
        "choices": options,
        "messages": [{"role": "user", "source": "input", "content": prompt(number, options)}],
        "output": {"choices": [{"message": {"content": "attachment://reply"}, "stop_reason": stop}]},
        "scores": {"choice": {"value": value, "answer": answer}},
        "attachments": {"reply": reply},
    } | more


def as_json(samples):
    return json.dumps({"version": 2, "eval": {}, "plan": {}, "samples": samples, "reductions": [{}]}, indent=2)


def as_eval(samples):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for one in samples:
            archive.writestr(f"samples/{one['id']}_epoch_{one['epoch']}.json", json.dumps(one))
    return out.getvalue()
