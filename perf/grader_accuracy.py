"""How the rules grade the labelled replies in ../shared/data, and how long they take.

python perf/grader_accuracy.py [--show] [--time]
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from medqa_pipeline.core.items import Item, NumberKey, Question, TextKey
from medqa_pipeline.grading.dates import key_of
from medqa_pipeline.grading.graders import grade
from medqa_pipeline.grading.ranked import grade_entry, read_entries

DATA = Path(__file__).resolve().parents[2] / "shared/data"
DIAGNOSIS = Question("What is the most likely diagnosis?", (), "en")
OUTCOMES = ("correct", "undecided", "incorrect", "no_answer")
FILLERS = (" ", "*", "left ", "no, ", "1,", "1 mm ", "\\boxed{", "1. a\n", "answer ", "Wait, ", "3/7/2025 ", "(", "\n")


def rows_of(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def item_of(row):
    if row["kind"] == "diagnosis":
        return Item("", DIAGNOSIS, TextKey(row["answer"][0], tuple(row["answer"][1:])))
    if row["kind"] == "numeric":
        key = NumberKey(row["answer"], float(row["answer"]), row["unit"], lower=row["lower"], upper=row["upper"])
    else:
        key = key_of(row["answer"], row["language"], row["question"]) or TextKey(row["answer"])
    return Item("", Question(row["question"], (), row["language"]), key)


def graded_rows(data):
    """Each labelled reply with its score, less those labelled unclear."""
    rows = [row | {"label": row["reference"]} for row in rows_of(data / "labelled-answers/answers.jsonl")]
    rows += [row | {"kind": "diagnosis"} for row in rows_of(data / "diagnoses/pairs.jsonl")]
    return [row | {"score": grade(item_of(row), row["reply"])} for row in rows if row["label"] != "unclear"]


def ranked_rows(data):
    """Each labelled list with the entries that are read, and the place of the first that the rules credit, or 0."""
    rows = rows_of(data / "diagnoses/lists.jsonl")
    for row in rows:
        key, row["read"] = item_of(row | {"kind": "diagnosis"}).key, read_entries(row["reply"])
        places = (n for n, entry in enumerate(row["read"], 1) if grade_entry(key, DIAGNOSIS, entry) == "correct")
        row["place"] = next(places, 0)
    return rows


def is_too_high(row):
    return row["place"] > 0 and not 0 < row["rank"] <= row["place"]


def print_figures(rows, lists):
    counts = Counter((row["kind"], row["label"], row["score"].outcome) for row in rows)
    print("| Questions | Label | Replies |", *(f"`{outcome}` |" for outcome in OUTCOMES))
    for kind, label in sorted({(kind, label) for kind, label, _ in counts}):
        cells = [counts[kind, label, outcome] for outcome in OUTCOMES]
        print(f"| {kind} | {label} | {sum(cells)} |", *(f"{cell} |" for cell in cells))
    print(f"Lists: {len(lists)}. Read as labelled: {sum(row['read'] == row['entries'] for row in lists)}.")
    ranked = [row for row in lists if row["rank"]]
    print(f"With a right entry: {len(ranked)}. Ranked as labelled: {sum(r['place'] == r['rank'] for r in ranked)}.")
    print(f"Ranked better than labelled: {sum(map(is_too_high, lists))}.")


def print_disagreements(rows, lists):
    for row in rows:
        score, is_right = row["score"], row["label"] in ("correct", "same", "narrower")
        if is_right != (score.outcome == "correct") or (
            row["kind"] not in ("open", "diagnosis") and score.outcome != row["label"]
        ):
            print(row.get("question", "")[:150], row["answer"], row["label"], score.outcome, score.rule, sep=" | ")
            print(f"   {score.answer_read!r} from {row['reply'][-300:]!r}")
    for row in lists:
        if row["read"] != row["entries"] or is_too_high(row):
            print(row["id"], row["entries"], row["read"], sep="\n   ")


def seconds(item, reply):
    start = time.process_time()
    grade(item, reply)
    return time.process_time() - start


def print_times(rows):
    for kind in ("open", "diagnosis", "yes_no"):
        cases = [(item_of(row), row["reply"]) for row in rows if row["kind"] == kind]
        passes = []
        # Spaces make each pass's questions new to the caches.
        for spaces in range(1, 6):
            for item, _ in cases:
                item.question = item.question._replace(text=item.question.text + " " * spaces)
            passes.append(sum(seconds(*case) for case in cases))
        print(f"{kind}: {min(passes) / len(cases) * 1000:.2f} CPU ms a reply")
    for key in (TextKey("left lung"), TextKey("yes"), NumberKey("25", 25, "mm"), key_of("2025-03-07")):
        item = Item("", Question("Which lung?", (), "en"), key)
        times = {filler: seconds(item, "x" + filler * (1_000_000 // len(filler)) + "x") for filler in FILLERS}
        slowest = max(times, key=times.get)
        print(f"1 MB against {key.text}: at most {times[slowest]:.2f} CPU s, for {slowest!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="list the disagreements with the labels")
    parser.add_argument("--time", action="store_true", help="time the labelled replies, and degenerate ones")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments = parser.parse_args()
    rows = graded_rows(arguments.data)
    if arguments.time:
        print_times(rows)
    else:
        (print_disagreements if arguments.show else print_figures)(rows, ranked_rows(arguments.data))


if __name__ == "__main__":
    main()
