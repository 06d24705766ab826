"""How far the graders agree with the labels in ../shared/data/labelled-answers, and how long they take.

python perf/grader_accuracy.py [--show development|held-out] [--time]
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

from medqa_pipeline.core.items import Item, NumberKey, Question, TextKey
from medqa_pipeline.grading.grade import grade
from medqa_pipeline.grading.keys import key_of

DATA = Path(__file__).resolve().parents[2] / "shared/data"
# Chosen before any reply was read.
HELD_OUT = ("LLaVA-Med-7B-early", "Qwen2-VL-2B-LoRA", "QwQ-32B")


def item_of(row):
    if row["kind"] == "numeric":
        key = NumberKey(row["answer"], float(row["answer"]), row["unit"], lower=row["lower"], upper=row["upper"])
    else:
        key = key_of(row["answer"], row["language"], row["question"]) or TextKey(row["answer"])
    return Item("", Question(row["question"], (), row["language"]), key)


def graded_rows(data):
    """Each labelled reply with its score, less those labelled unclear."""
    with (data / "labelled-answers/answers.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) | {"line": number} for number, line in enumerate(lines, 1)]
    return [row | {"score": grade(item_of(row), row["reply"])} for row in rows if row["reference"] != "unclear"]


def figures(rows):
    """The shares of outcomes that agree, of right-or-not that agree, and of wrong answers that were credited."""
    pairs = [(row["reference"], row["score"].outcome) for row in rows]
    wrong = [ours == "correct" for label, ours in pairs if label != "correct"]
    return (
        sum(label == ours for label, ours in pairs) / len(pairs),
        sum((label == "correct") == (ours == "correct") for label, ours in pairs) / len(pairs),
        sum(wrong) / max(len(wrong), 1),
    )


def part_of(row):
    return "held-out" if row["model"] in HELD_OUT else "development"


def print_times():
    keys = {"open": TextKey("left lung"), "yes/no": TextKey("yes"), "number": NumberKey("25", 25, "mm")}
    keys["date"] = key_of("2025-03-07")
    fillers = (
        " ",
        "*",
        "left ",
        "no, ",
        "1,",
        "1 mm ",
        "\\boxed{",
        "1. a\n",
        "answer ",
        "Wait, ",
        "3/7/2025 ",
        "(",
        "\n",
    )
    for name, key in keys.items():
        item = Item("", Question("Which lung?", (), "en"), key)
        for size in (100_000, 1_000_000):
            times = {}
            for filler in fillers:
                start = time.process_time()
                grade(item, "x" + filler * (size // len(filler)) + "x")
                times[filler] = time.process_time() - start
            slowest = max(times, key=times.get)
            print(f"{name}, {size:,} characters: at most {times[slowest]:.2f} CPU s, for {slowest!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", choices=["development", "held-out"], help="list that part's disagreements")
    parser.add_argument("--time", action="store_true", help="time degenerate replies")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    if arguments.time:
        return print_times()
    rows = graded_rows(arguments.data)
    if arguments.show:
        for row in rows:
            if part_of(row) == arguments.show and row["score"].outcome != row["reference"]:
                print(
                    row["line"], row["question"][:150], f"key {row['answer']}", f"label {row['reference']}", sep=" | "
                )
                print("  ", *row["score"][:2], row["score"].answer_read, repr(row["reply"][-400:]))
        return None
    groups = defaultdict(list)
    for row in rows:
        for part in (part_of(row), "all"):
            groups[part, "open" if row["kind"] == "open" else "others"].append(row)
    print("| Models | Questions | Replies | Same outcome | Same credit | Wrong answers credited |")
    for (part, kind), group in sorted(groups.items()):
        print(f"| {part} | {kind} | {len(group)} |", *(f"{share:.1%} |" for share in figures(group)))
    return None


if __name__ == "__main__":
    main()
