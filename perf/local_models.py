"""Local models beside their peers, on a CPU in float32: do they give the same answers, and how much sooner?

    python perf/local_models.py likelihood [--questions 200] [--model NAME] [--peer-batch-sizes 1 4 16]
    python perf/local_models.py vision [--images 3] [--splitting]

`likelihood` scores HEAD-QA beside lm-evaluation-harness, which it installs into an environment of its own.
`vision` asks five VQA-RAD questions about each image beside a plain transformers loop. Both sides are timed with the
model loaded and warm, from the text and the image's bytes to the answer. The exit status is 1 if the answers differ.
"""

import argparse
import hashlib
import io
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from speed.peers import python_with

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Prompt
from medqa_pipeline.core.replies import Reply
from medqa_pipeline.prompting.templates import NAMED
from medqa_pipeline.providers.local import TransformersProvider
from medqa_pipeline.providers.local.settings import TransformersSettings

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data"
LM_EVAL = "lm-eval[hf]==0.4.13"
TOLERANCE = 1e-3
QUESTIONS_AN_IMAGE = 5
MAX_TOKENS = 32

Seconds = dict[str, float]


def timed(work: Callable[[], Any]) -> tuple[Any, Seconds]:
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}


def print_speeds(count: int, ours: list[Seconds], theirs: list[Seconds], peer: str, target: int) -> None:
    for clock in ("cpu", "wall"):
        our, their = (statistics.median(run[clock] for run in runs) for runs in (ours, theirs))
        print(
            f"  questions a {clock} second: ours {count / our:.3f}, {peer} {count / their:.3f}, "
            f"ratio {their / our:.2f} (target {target})"
        )
    ratios = ", ".join(f"{their['cpu'] / our['cpu']:.2f}" for our, their in zip(ours, theirs, strict=True))
    print(f"  cpu ratio of each run: {ratios}; load average {os.getloadavg()[0]:.1f}")


def provider_for(model: str, **more: Any) -> TransformersProvider:
    settings = TransformersSettings(provider="transformers", model=model, device="cpu", **more)
    return TransformersProvider(settings, TransformersProvider.current_revision(settings))


def ask(provider: TransformersProvider, prompts: Sequence[Prompt], images: dict[ImageRef, bytes]) -> list[Reply]:
    requests = [provider.request(prompt) for prompt in prompts]
    results = {request.sha256: result for request, result, _ in provider.answer(requests, images.__getitem__)}
    if errors := [result for result in results.values() if not isinstance(result, Reply)]:
        raise errors[0]
    return [results[request.sha256] for request in requests]


def head_qa(folder: Path, count: int) -> list[dict[str, Any]]:
    with zipfile.ZipFile(folder / "HEAD_EN.zip") as archive:
        exams = json.loads(archive.read("HEAD_EN/test_HEAD_EN.json"))["exams"]
    questions = [
        {"text": row["qtext"], "options": [answer["atext"] for answer in row["answers"]], "key": int(row["ra"]) - 1}
        for name in sorted(exams)
        for row in exams[name]["data"]
    ]
    return random.Random(0).sample(questions, count)


def peer_python() -> Path:
    """The harness on this environment's torch and transformers, so that only the harness differs."""
    shared = (f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers"))
    return python_with("lm-eval-local", (LM_EVAL, *shared))


def run_lm_eval(job: dict[str, Any], python: Path | None = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job.json"), Path(folder, "result.json")
        job_file.write_text(json.dumps(job), encoding="utf-8")
        command = [python or peer_python(), "-P", HERE / "local_lm_eval.py", job_file, result_file]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"DO_NOT_TRACK": "1"})
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(result_file.read_text(encoding="utf-8"))


def choices(questions: list[dict[str, Any]], likelihoods: list[Sequence[float]], metric: str) -> list[int]:
    picked = []
    for question, values in zip(questions, likelihoods, strict=True):
        sizes = [len(option) if metric == "acc_norm" else 1 for option in question["options"]]
        scores = [value / size for value, size in zip(values, sizes, strict=True)]
        picked.append(scores.index(max(scores)))
    return picked


def compare_likelihoods(arguments: argparse.Namespace) -> bool:
    questions = head_qa(arguments.data / "head-qa", arguments.questions)
    asked = [Question(question["text"], tuple(question["options"]), "en") for question in questions]
    prompts = [Prompt.single(NAMED["continuation-v1"].render(question), question) for question in asked]
    provider = provider_for(arguments.model, method="likelihood")
    job = {"model": arguments.model, "revision": provider.revision, "questions": questions}
    job |= {"threads": arguments.threads, "batch_sizes": arguments.peer_batch_sizes}
    ask(provider, prompts[:2], {})
    ours, theirs = [], []
    for _ in range(arguments.repeats):
        theirs.append(peer := run_lm_eval(job))
        job["batch_sizes"] = [peer["batch_size"]]
        replies, seconds = timed(lambda: ask(provider, prompts, {}))
        ours.append(seconds)

    likelihoods = [reply.likelihoods for reply in replies]
    pairs = zip(likelihoods, peer["likelihoods"], strict=True)
    worst = max(abs(our - their) for pair in pairs for our, their in zip(*pair, strict=True))
    print(f"{arguments.model}, {len(questions)} HEAD-QA test questions; lm-eval at batch size {peer['batch_size']}")
    print(f"  largest difference in an option's likelihood: {worst:.1e} (allowed {TOLERANCE})")
    agrees = worst <= TOLERANCE
    for metric in ("acc", "acc_norm"):
        picked = choices(questions, likelihoods, metric)
        same = sum(map(int.__eq__, picked, choices(questions, peer["likelihoods"], metric)))
        value = statistics.fmean(choice == question["key"] for choice, question in zip(picked, questions, strict=True))
        print(f"  {metric}: ours {value:.3f}, lm-eval {peer[metric]:.3f}; the same choice on {same}")
        agrees &= same == len(questions) and abs(value - peer[metric]) < 1e-9
    print_speeds(len(questions), ours, theirs, "lm-eval", 2)
    return agrees


def vqa_rad(folder: Path, count: int) -> tuple[list[Prompt], dict[ImageRef, bytes]]:
    texts = defaultdict(set)
    for row in json.loads((folder / "VQA_RAD Dataset Public.json").read_bytes()):
        texts[row["image_name"]].add(row["question"])
    seeded = random.Random(0)
    prompts, images = [], {}
    for name in seeded.sample(sorted(name for name in texts if len(texts[name]) >= QUESTIONS_AN_IMAGE), count):
        data = (folder / "VQA_RAD Image Folder" / name).read_bytes()
        image = ImageRef(hashlib.sha256(data).hexdigest(), "original", "image/jpeg")
        images[image] = data
        for text in seeded.sample(sorted(texts[name]), QUESTIONS_AN_IMAGE):
            question = Question(text, (), "en")
            prompts.append(Prompt.single(NAMED["letter-v1"].render(question), question, (image,)))
    return prompts, images


def plain_loop(model: str, revision: str | None, splitting: bool) -> Callable[[str, bytes], str]:
    """One question at a time, as a model card shows it."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(model, revision=revision, do_image_splitting=splitting)
    network = AutoModelForImageTextToText.from_pretrained(model, revision=revision, dtype=torch.float32)

    def answer(text: str, image: bytes) -> str:
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
        chat = processor.apply_chat_template(messages, add_generation_prompt=True)
        inputs = processor(text=chat, images=[Image.open(io.BytesIO(image))], return_tensors="pt")
        tokens = network.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    return answer


def compare_vision(arguments: argparse.Namespace) -> bool:
    # The first image only warms both sides up, so that ours starts each run with another image in memory.
    prompts, images = vqa_rad(arguments.data / "vqa-rad", arguments.images + 1)
    warming, prompts = prompts[:2], prompts[QUESTIONS_AN_IMAGE:]
    provider = provider_for(arguments.model, max_tokens=MAX_TOKENS, image_splitting=arguments.splitting)
    ask(provider, warming, images)
    answer = plain_loop(arguments.model, provider.revision, arguments.splitting)
    answer(warming[0].text, images[warming[0].images[0]])
    ours, theirs = [], []
    for run in range(arguments.repeats):
        if run and arguments.images == 1:
            ask(provider, warming, images)
        expected, replies = [], []
        theirs.append(Counter())
        ours.append(Counter())
        # The sides take turns image by image, so that a machine's changing speed falls on both alike.
        for start in range(0, len(prompts), QUESTIONS_AN_IMAGE):
            group = prompts[start : start + QUESTIONS_AN_IMAGE]
            for prompt in group:
                text, seconds = timed(partial(answer, prompt.text, images[prompt.images[0]]))
                expected.append(text)
                theirs[-1].update(seconds)
            results, seconds = timed(partial(ask, provider, group, images))
            replies += results
            ours[-1].update(seconds)

    same = sum(reply.text == text for reply, text in zip(replies, expected, strict=True))
    print(f"{arguments.model}, {len(prompts)} VQA-RAD questions, splitting {'on' if arguments.splitting else 'off'}")
    print(f"  the same answer on {same}; {statistics.fmean(r.output_tokens for r in replies):.1f} tokens an answer")
    print_speeds(len(prompts), ours, theirs, "plain loop", 3)
    return same == len(prompts)


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--data", type=Path, default=DATA, help="the folder that holds head-qa/ and vqa-rad/")
    common.add_argument("--threads", type=int, default=1, help="torch's threads, on both sides")
    common.add_argument("--repeats", type=int, default=3, help="runs of each side, in turn; the median is shown")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    likelihood = commands.add_parser("likelihood", parents=[common])
    likelihood.add_argument("--model", default="distilbert/distilgpt2")
    likelihood.add_argument("--questions", type=int, default=200)
    likelihood.add_argument("--peer-batch-sizes", type=int, nargs="+", default=[1, 4, 8, 16, 32])
    likelihood.set_defaults(compare=compare_likelihoods)
    vision = commands.add_parser("vision", parents=[common])
    vision.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    vision.add_argument("--images", type=int, default=3)
    vision.add_argument("--splitting", action="store_true", help="cut images into tiles: about 15 times the work")
    vision.set_defaults(compare=compare_vision)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    sys.exit(0 if arguments.compare(arguments) else 1)


if __name__ == "__main__":
    main()
