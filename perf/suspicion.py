"""How well `suspicion` finds the keys that MMLU-Redux's people call wrong. Prints docs/method.md's figures."""

import argparse
import ast
import csv
import tempfile
from pathlib import Path

from sklearn.metrics import roc_auc_score

import medqa_pipeline
from medqa_pipeline.core.scores import SUSPECT

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MODELS = slice(4, 18)
TOPS = (10, 20, 35, 50, 100)
QUEUE = "SELECT item_id, suspicion FROM item_stats ORDER BY suspicion DESC, item_id"


def write_csv(path: Path, head: list[str], rows: list[list[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([head, *rows])


def write_study(data: Path, folder: Path) -> dict[str, str]:
    """The questions, and each model's letters as recorded replies. Returns each item's label, which stays out of it."""
    rows = {}
    for path in sorted((data / "mmlu-redux").glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            rows |= {f"{path.stem}-{n}": row for n, row in enumerate(csv.DictReader(file))}
    questions = [
        [name, row["question"], *ast.literal_eval(row["choices"]), "ABCD"[int(row["groundtruth_answer"])]]
        for name, row in rows.items()
    ]
    write_csv(folder / "questions.csv", ["id", "question", *"ABCD", "answer"], questions)
    config = '[benchmarks.redux]\nformat = "table"\nsource = "questions.csv"\n'
    for model in list(next(iter(rows.values())))[MODELS]:
        write_csv(folder / f"{model}.csv", ["item_id", "reply"], [[name, row[model]] for name, row in rows.items()])
        config += f'[models."{model}"]\nprovider = "recorded"\nfiles = {{ without_image = "{model}.csv" }}\n'
    (folder / "medqa.toml").write_text(config, encoding="utf-8")
    return {name: row["error_type"] for name, row in rows.items()}


def auc(queue: list[tuple[str, float]], labels: dict[str, str]) -> float:
    """Wrong keys against all other questions, those with other faults included."""
    return roc_auc_score([labels[name] == "wrong_groundtruth" for name, _ in queue], [value for _, value in queue])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    with tempfile.TemporaryDirectory() as folder:
        labels, config = write_study(parser.parse_args().data, Path(folder)), Path(folder) / "medqa.toml"
        if problems := medqa_pipeline.run(config).problems:
            raise SystemExit("\n".join(problems))
        with medqa_pipeline.connect(config) as connection:
            queue = connection.execute(QUEUE).fetchall()
    suspect = sum(value >= SUSPECT for _, value in queue)
    print(f"AUC {auc(queue, labels):.3f} on {len(queue)} questions; {suspect} have a suspicion of {SUSPECT} or more.\n")
    print("| Top of the queue | Wrong key | Another fault | Sound | Left to an expert |\n" + "|---:" * 5 + "|")
    for top in sorted({*TOPS, suspect, len(queue)}):
        found = [labels[name] for name, _ in queue[:top]]
        wrong, sound, undecided = map(found.count, ("wrong_groundtruth", "ok", "expert"))
        print(f"| {top} | {wrong} | {top - wrong - sound - undecided} | {sound} | {undecided} |")


if __name__ == "__main__":
    main()
