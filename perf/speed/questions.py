"""Made-up questions, all distinct and about as long as an exam's, with or without images."""

import csv
import io
import json
import random
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from medqa_pipeline.core.items import Question
from medqa_pipeline.prompting.templates import NAMED

IMAGE_BYTES = 270_000
QUESTIONS_AN_IMAGE = 5
_WIDTH, _HEIGHT = 1024, 768
_LETTERS = "ABCD"
_VOCABULARY = """acute chronic bilateral proximal distal renal hepatic cardiac pulmonary cerebral retinal venous
pain fever cough oedema lesion stenosis effusion infarction murmur anaemia biopsy therapy dose serum level patient
with after without during shows reports denies and of the in history onset weeks raised reduced normal"""


@dataclass(frozen=True)
class Questions:
    """The same questions twice: as a `table` for medqa, and as JSON Lines with finished `prompts` for the peers."""

    count: int
    table: Path
    prompts: Path


def write_questions(folder: Path, count: int, images: Sequence[Path] = (), seed: int = 0) -> Questions:
    folder.mkdir(parents=True, exist_ok=True)
    questions = Questions(count, folder / f"questions-{count}.csv", folder / f"prompts-{count}.jsonl")
    rng, words = random.Random(seed), _VOCABULARY.split()
    with questions.table.open("w", newline="") as table, questions.prompts.open("w") as prompts:
        rows = csv.writer(table)
        rows.writerow(["id", "question", *_LETTERS, "answer", *(["image"] if images else [])])
        for n in range(count):
            text = f"Case {n}: {' '.join(rng.choices(words, k=rng.randint(20, 50)))}. Which is the most likely cause?"
            options = tuple(" ".join([first, *rng.choices(words, k=3)]) for first in rng.sample(words, len(_LETTERS)))
            answer = rng.choice(_LETTERS)
            image = images[n // QUESTIONS_AN_IMAGE] if images else None
            rows.writerow([f"q{n}", text, *options, answer, *([image.relative_to(folder)] if image else [])])
            prompt = NAMED["letter-v1"].render(Question(text, options, "en"))
            row = {"prompt": prompt, "question": text, "options": options, "answer": answer, "image": str(image or "")}
            print(json.dumps(row), file=prompts)
    return questions


def write_rubrics(folder: Path, count: int) -> tuple[Path, int]:
    """Conversations with rubrics, shaped like HealthBench's. Returns their file and the number of criteria."""
    rng, words, path, total = random.Random(0), _VOCABULARY.split(), folder / f"rubrics-{count}.jsonl", 0

    def prose(least: int, most: int) -> str:
        return " ".join(rng.choices(words, k=rng.randint(least, most)))

    with path.open("w") as file:
        for n in range(count):
            turns = [{"role": "user", "content": f"Case {n}: {prose(15, 60)}?"}]
            for _ in range(rng.choice([0, 0, 0, 1, 3])):
                turns += [{"role": "assistant", "content": prose(30, 120)}, {"role": "user", "content": prose(5, 30)}]
            rubric = [
                {
                    "criterion": f"{place}. {prose(15, 50)}",
                    "points": rng.choice([-8, -4, 3, 5, 7, 9]) if place else 5,
                    "tags": ["level:example", f"axis:{rng.choice(words[:5])}"],
                }
                for place in range((5, 9, 11, 12, 20)[n % 5])
            ]
            total += len(rubric)
            print(json.dumps({"id": f"q{n}", "messages": turns, "rubric": rubric, "theme": words[n % 7]}), file=file)
    return path, total


def write_images(folder: Path, count: int) -> list[Path]:
    """Noisy pictures. Their weight is all picture data, where padding would cost a decoder nothing."""
    noise = np.random.default_rng(0).normal(size=(_HEIGHT, _WIDTH, 3))
    shading = np.linspace((60, 40, 30), (200, 150, 120), _WIDTH)

    def picture(grain: float) -> np.ndarray:
        return (shading + grain * noise).clip(0, 255).astype(np.uint8)

    grains = np.arange(0, 40, 0.05)
    pixels = picture(grains[bisect_left(grains, IMAGE_BYTES, key=lambda grain: len(_jpeg(picture(grain))))])
    folder.mkdir()
    paths = [folder / f"{n}.jpg" for n in range(count)]
    for n, path in enumerate(paths):
        path.write_bytes(_jpeg(np.roll(pixels, divmod(n, _WIDTH), axis=(0, 1))))
    return paths


def _jpeg(pixels: np.ndarray) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=85)
    return content.getvalue()
