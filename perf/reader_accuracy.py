"""How often the reply reader agrees with the reference labels, and how its time grows with a reply's length.

    python perf/reader_accuracy.py [--part development] [--disagreements] [--no-timing]

The replies are real. The reference labels are model-labelled or rule-derived.
"""

import argparse
import csv
import gzip
import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import openpyxl

from medqa_pipeline.grading.reader import read_choice

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
VERBOSE_MODELS = ("GPT4o", "GeminiPro1-5")
LOCAL_LANGUAGE = {"brazil": "pt", "israel": "he", "japan": "ja", "spain": "es"}
PARTS = ("development", "held-out")
HELD_OUT_MODELS = (
    *("Phi-3-mini-4k-instruct", "jamba-1.5-large", "Llama-3.1-8B-Instruct", "gemini-1.5-flash-latest"),
    *("o1-2024-12-17", "medalpaca-13b", "claude-haiku-4-5", "Mistral-Small-24B-Instruct-2501", "gemma-3-27b-it"),
    *("DeepSeek-V3.2", "gemini-2.5-pro", "qwen3-235b-a22b-2507", "sabia-3", "mistral-large-2411"),
)
# Each of these has one model and is its language's only source, so half of its questions are held out instead.
SPLIT_BY_QUESTION = ("gaokao", "mir-2026")


@dataclass(frozen=True)
class Labelled:
    """One recorded reply with its reference label: letters, `none`, `failed` or `unclear`."""

    place: str
    model: str
    language: str
    question: str
    options: tuple[str, ...]
    reply: str
    label: str
    part: str = "development"
    # WorldMedQA-V's labels count several picks as none.
    one_pick: bool = False

    @property
    def is_long(self) -> bool:
        return len(self.reply.strip()) > 2


def load_choices(data: Path) -> list[Labelled]:
    with gzip.open(data / "labelled-choices" / "choices.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [
        Labelled(
            place=f"choices.jsonl.gz line {line}",
            model=row["model"],
            language=row["language"],
            question=row["question"],
            options=tuple(row["options"] or [""] * row["option_count"]),
            reply=row["reply"],
            label=row["reference"],
            part=PARTS[is_held_out(row["source"], row["model"], row["question"])],
        )
        for line, row in enumerate(rows, 1)
        if row["reference"] != "unclear"
    ]


def is_held_out(source: str, model: str, question: str) -> bool:
    if source in SPLIT_BY_QUESTION:
        return hashlib.sha256(question.encode()).digest()[0] % 2 == 1
    return model in HELD_OUT_MODELS


def read_sheet(path: Path) -> list[dict[str, str]]:
    workbook = openpyxl.load_workbook(path, read_only=True)
    header, *rows = (["" if cell is None else str(cell) for cell in row] for row in workbook.worksheets[0].values)
    workbook.close()
    return [dict(zip(header, row, strict=False)) for row in rows]


def load_worldmedqa(data: Path, models: Sequence[str] | None = None) -> list[Labelled]:
    folder = data / "worldmedqa-v"
    with (folder / "reference_choices.csv").open(encoding="utf-8", newline="") as file:
        labels = list(csv.DictReader(file))
    sheets: dict[str, list[dict[str, str]]] = {}
    replies = []
    for label in labels:
        name = label["file"]
        _, model, stem = name.split("/")
        if (models is not None and model not in models) or label["choice"] in ("failed", "unclear"):
            continue
        if name not in sheets:
            sheets[name] = read_sheet(folder / "replies" / name)
        row = sheets[name][int(label["row"]) - 1]
        country = next(country for country in LOCAL_LANGUAGE if country in stem)
        replies.append(
            Labelled(
                place=f"{name} row {label['row']}",
                model=model,
                language="en" if "_english" in stem else LOCAL_LANGUAGE[country],
                question=row["question"],
                options=tuple(row[letter] for letter in "ABCD"),
                reply=row.get("prediction", ""),
                label=label["choice"],
                one_pick=True,
            )
        )
    return replies


def read(reply: Labelled) -> str:
    choice = read_choice(reply.reply, reply.options, reply.question, language=reply.language).choice
    return "none" if choice is None or (reply.one_pick and "," in choice) else choice


def agreement(replies: Sequence[Labelled]) -> dict[str, tuple[int, int, int]]:
    """For each language and for "all": the replies, those read as labelled, and those read as other letters."""
    readings = [(reply.language, read(reply), reply.label) for reply in replies]
    counts = {}
    for name in [*sorted({reply.language for reply in replies}), "all"]:
        pairs = [(ours, label) for language, ours, label in readings if name in (language, "all")]
        agreed = sum(ours == label for ours, label in pairs)
        counts[name] = (len(pairs), agreed, sum(ours not in (label, "none") for ours, label in pairs))
    return counts


def print_agreement(title: str, replies: Sequence[Labelled], *, disagreements: bool) -> None:
    print(f"\n{title}\n  {'language':<9}{'replies':>8}{'agree':>18}{'differing letter':>18}")
    for language, (total, *counts) in agreement(replies).items():
        print(f"  {language:<9}{total:>8}" + "".join(f"{f'{count} ({count / total:.2%})':>18}" for count in counts))
    for reply in replies if disagreements else ():
        if read(reply) != reply.label:
            print(f"  {reply.place}: labelled {reply.label}, read {read(reply)}")


def cpu_seconds(text: str, language: str = "en", repeats: int = 1) -> float:
    options = ("Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma")
    start = time.process_time()
    for _ in range(repeats):
        read_choice(text, options, "What is the likeliest diagnosis?", language=language)
    return (time.process_time() - start) / repeats


def print_timing(replies: Sequence[Labelled]) -> None:
    print("\nCPU time for one reply")
    for text in ("C", "Answer: C", "C. Sarcoidosis", "I would go with C."):
        cpu_seconds(text)
        print(f"  {text!r:<22}{cpu_seconds(text, repeats=5000) * 1e6:>8.1f} µs")
    start = time.process_time()
    agreement(replies)
    each = (time.process_time() - start) / len(replies)
    length = sum(len(reply.reply) for reply in replies) / len(replies)
    print(f"  {'real long replies':<22}{each * 1e6:>8.1f} µs (mean length {length:.0f} characters)")

    sizes = (10_000, 100_000, 1_000_000)
    print(f"\nCPU milliseconds on degenerate replies\n  {'repeated text':<22}", *(f"{n:>9,}" for n in sizes))
    for unit in (" ", "\n", "*", "(", "A", "A ", "A, ", "AB ", "A. Asthma\n", "The answer is ", "Answer: B. ",
                 "<think>", "\\boxed{", "not ", "正解は", "1", "option 1 ", "\nQuestion: ", '{"a": '):  # fmt: skip
        times = [cpu_seconds(f"So {unit * (size // len(unit))}x", "en" if unit.isascii() else "ja") for size in sizes]
        print(f"  {unit!r:<22}", *(f"{seconds * 1e3:>9.1f}" for seconds in times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder with labelled-choices and worldmedqa-v")
    parser.add_argument("--part", choices=PARTS, help="show one part only; use `development` when changing the rules")
    parser.add_argument("--disagreements", action="store_true", help="list each one by file and row")
    parser.add_argument("--no-timing", action="store_true")
    arguments = parser.parse_args()
    if not (arguments.data / "labelled-choices").is_dir():
        parser.error(f"{arguments.data} has no labelled-choices; name the folder with --data")

    choices, world = load_choices(arguments.data), load_worldmedqa(arguments.data)
    for part in [arguments.part] if arguments.part else PARTS:
        chosen = [reply for reply in choices if reply.part == part]
        print_agreement(f"labelled-choices, {part}", chosen, disagreements=arguments.disagreements)
    if not arguments.part:
        print_agreement("labelled-choices, both parts", choices, disagreements=False)
    verbose = [reply for reply in world if reply.is_long and reply.model in VERBOSE_MODELS]
    others = [reply for reply in world if reply.is_long and reply.model not in VERBOSE_MODELS]
    for name, group in (
        (f"{' and '.join(VERBOSE_MODELS)}, over two characters", verbose),
        ("the other six models, over two characters", others),
        ("all eight models, at most two characters", [reply for reply in world if not reply.is_long]),
    ):
        print_agreement(f"WorldMedQA-V, {name}", group, disagreements=arguments.disagreements)
    if not arguments.no_timing:
        print_timing(verbose)


if __name__ == "__main__":
    main()
