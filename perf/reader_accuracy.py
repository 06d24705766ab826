"""How often the reply reader agrees with the reference labels, and how its time grows with a reply's length.

    python perf/reader_accuracy.py [--part development] [--disagreements] [--no-timing]

The replies are the WorldMedQA-V authors' own. The reference labels are model-labelled or rule-derived.
"""

import argparse
import csv
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import openpyxl

from medqa_pipeline.grading.numeric import grade_numeric
from medqa_pipeline.grading.open import grade_open
from medqa_pipeline.grading.reader import read_choice

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "worldmedqa-v"
VERBOSE_MODELS = ("GPT4o", "GeminiPro1-5")
LOCAL_LANGUAGE = {"brazil": "pt", "israel": "he", "japan": "ja", "spain": "es"}
SPLIT_SEED = "reader-1"
PARTS = ("development", "held-out")


@dataclass(frozen=True)
class Labelled:
    """One recorded reply with its reference label: a letter, `none`, `failed` or `unclear`."""

    file: str
    row: int
    model: str
    language: str
    part: str
    question: str
    options: tuple[str, ...]
    key: str
    reply: str
    label: str

    @property
    def is_long(self) -> bool:
        return len(self.reply.strip()) > 2


def part_of(country: str, index: str) -> str:
    """A question falls in one part with its translation and every model's reply to it."""
    return PARTS[hashlib.sha256(f"{SPLIT_SEED}/{country}/{index}".encode()).digest()[0] % 2]


def read_sheet(path: Path) -> list[dict[str, str]]:
    workbook = openpyxl.load_workbook(path, read_only=True)
    header, *rows = (["" if cell is None else str(cell) for cell in row] for row in workbook.worksheets[0].values)
    workbook.close()
    return [dict(zip(header, row, strict=False)) for row in rows]


def load(folder: Path, models: Sequence[str] | None = None) -> list[Labelled]:
    with (folder / "reference_choices.csv").open(encoding="utf-8", newline="") as file:
        labels = list(csv.DictReader(file))
    sheets: dict[str, list[dict[str, str]]] = {}
    replies = []
    for label in labels:
        name = label["file"]
        _, model, stem = name.split("/")
        if models is not None and model not in models:
            continue
        if name not in sheets:
            sheets[name] = read_sheet(folder / "replies" / name)
        row = sheets[name][int(label["row"]) - 1]
        country = next(country for country in LOCAL_LANGUAGE if country in stem)
        replies.append(
            Labelled(
                file=name,
                row=int(label["row"]),
                model=model,
                language="en" if "_english" in stem else LOCAL_LANGUAGE[country],
                part=part_of(country, label["index"]),
                question=row["question"],
                options=tuple(row[letter] for letter in "ABCD"),
                key=row["correct_option"],
                reply=row.get("prediction", ""),
                label=label["choice"],
            )
        )
    return replies


def read(reply: Labelled) -> str:
    """Every key here has one letter, so a reply that picks several commits to no single answer."""
    choice = read_choice(reply.reply, reply.options, reply.question).choice
    return choice if choice is not None and len(choice) == 1 else "none"


def agreement(replies: Sequence[Labelled]) -> tuple[int, int]:
    """How many readings match their label, and how many give a letter that differs from it."""
    pairs = [(read(reply), reply.label) for reply in replies]
    return sum(ours == label for ours, label in pairs), sum(ours not in (label, "none") for ours, label in pairs)


def labelled_only(replies: Sequence[Labelled]) -> list[Labelled]:
    return [reply for reply in replies if reply.label not in ("failed", "unclear")]


def print_agreement(title: str, replies: Sequence[Labelled], *, disagreements: bool) -> None:
    print(f"\n{title}\n  {'language':<9}{'replies':>8}{'agree':>18}{'differing letter':>18}")
    for language in [*sorted({reply.language for reply in replies}), "all"]:
        group = [reply for reply in replies if language in (reply.language, "all")]
        cells = "".join(f"{f'{count} ({count / len(group):.2%})':>18}" for count in agreement(group))
        print(f"  {language:<9}{len(group):>8}{cells}")
    for reply in replies if disagreements else ():
        if read(reply) != reply.label:
            print(f"  {reply.file} row {reply.row}: labelled {reply.label}, read {read(reply)}")


def cpu_seconds(call: Callable[[str], object], text: str, repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        call(text)
    return (time.process_time() - start) / repeats


def print_timing(replies: Sequence[Labelled]) -> None:
    options = ("Pneumonia", "Bronchiectasis", "Sarcoidosis", "Asthma")
    readers: dict[str, Callable[[str], object]] = {
        "choice": lambda text: read_choice(text, options),
        "open": lambda text: grade_open(text, "left lung"),
        "numeric": lambda text: grade_numeric(text, 25, "mm", 1),
    }
    print("\nCPU time for one reply")
    for name, text in [
        ("choice", "C"),
        ("choice", "Answer: C"),
        ("choice", "C. Sarcoidosis"),
        ("open", "Yes."),
        ("open", "The left lung"),
        ("numeric", "2.5 cm"),
    ]:
        readers[name](text)
        print(f"  {name:<8}{text!r:<18}{cpu_seconds(readers[name], text, 5000) * 1e6:>8.1f} µs")
    start = time.process_time()
    agreement(replies)
    each = (time.process_time() - start) / len(replies)
    length = sum(len(reply.reply) for reply in replies) / len(replies)
    print(f"  choice  real long replies {each * 1e6:>8.1f} µs (mean length {length:.0f} characters)")

    sizes = (10_000, 100_000, 1_000_000)
    print(f"\nCPU milliseconds on degenerate replies\n  {'':<8}{'repeated text':<22}", *(f"{n:>9,}" for n in sizes))
    for name, reader in readers.items():
        for unit in (" ", "\n", "*", "(", "A", "A ", "A, ", "A. Asthma\n", "The answer is ", "Answer: B. ", "<think>",
                     "\\boxed{", "not ", "正解は", "1", "1,", "1 mm "):  # fmt: skip
            times = [cpu_seconds(reader, f"So {unit * (size // len(unit))}x") for size in sizes]
            print(f"  {name:<8}{unit!r:<22}", *(f"{seconds * 1e3:>9.1f}" for seconds in times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds reference_choices.csv")
    parser.add_argument("--part", choices=PARTS, help="show one part only; use `development` when changing the rules")
    parser.add_argument("--disagreements", action="store_true", help="list each one by file and row")
    parser.add_argument("--no-timing", action="store_true")
    arguments = parser.parse_args()
    if not (arguments.data / "reference_choices.csv").is_file():
        parser.error(f"{arguments.data} has no reference_choices.csv; name the folder with --data")

    everything = load(arguments.data)
    parts = [arguments.part] if arguments.part else PARTS
    shown = [reply for reply in labelled_only(everything) if reply.part in parts]
    long = [reply for reply in shown if reply.is_long]
    verbose = [reply for reply in long if reply.model in VERBOSE_MODELS]
    others = [reply for reply in long if reply.model not in VERBOSE_MODELS]
    for name, group in ((" and ".join(VERBOSE_MODELS), verbose), ("The other six models", others)):
        for part in parts:
            chosen = [reply for reply in group if reply.part == part]
            print_agreement(f"{name}, over two characters, {part}", chosen, disagreements=arguments.disagreements)
    if not arguments.part:
        print_agreement(
            f"{' and '.join(VERBOSE_MODELS)}, over two characters, both parts", verbose, disagreements=False
        )
        yi = [reply for reply in everything if reply.file.startswith("without_image/Yi_VL_34B/")]
        print(f"\nYi-VL-34B without images: {sum(read(r) == r.key for r in yi) / len(yi):.2%} correct of {len(yi)}")
    short = [reply for reply in shown if not reply.is_long]
    print_agreement("All eight models, at most two characters", short, disagreements=arguments.disagreements)
    if not arguments.no_timing:
        print_timing(verbose)


if __name__ == "__main__":
    main()
