"""How well a local model judges K-QA's statements, against three physicians' labels. Prints docs/judges.md's figures."""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import medqa_pipeline

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PHYSICIANS = ["label_0", "label_1", "label_2"]
FIGURES = """
    SELECT metric, value, ci_low, ci_high, n FROM metrics
    WHERE (draw, language, slice) = ('main', 'all', 'all') AND metric IN ('score', 'label_f1', 'label_f1_physicians')
"""
VERDICTS = "SELECT outcome, answer_read, count(*) FROM scores WHERE reply IS NOT NULL GROUP BY ALL ORDER BY ALL"


def write_labels(data: Path, path: Path) -> None:
    """Write K-QA's labelled statements in the layout of `healthbench-meta`. A reply meets a statement that it entails."""
    with (data / "k-qa" / "NLI_medical_annotator.csv").open(newline="", encoding="utf-8") as file:
        rows = [
            {
                "prompt": [{"role": "user", "content": row["Question"]}],
                "completion": row["answer"],
                "completion_id": str(n),
                "prompt_id": row["Question"],
                "rubric": row["claim"].strip(),
                "binary_labels": [row[physician] == "Entailment" for physician in PHYSICIANS],
                "anonymized_physician_ids": PHYSICIANS,
            }
            for n, row in enumerate(csv.DictReader(file))
        ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", type=int, help="Judge a seeded sample of this many statements. Default: all 399.")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--folder", type=Path, help="Keep the study here. Default: a temporary folder.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        write_labels(arguments.data, folder / "labels.jsonl")
        (config := folder / "medqa.toml").write_text(
            '[benchmarks.k-qa-labels]\nformat = "healthbench-meta"\nsource = "labels.jsonl"\n'
            f'[models.judge]\nprovider = "transformers"\nmodel = {json.dumps(arguments.model)}\nmax_tokens = 128\n',
            encoding="utf-8",
        )
        medqa_pipeline.run(config, limit=arguments.limit)
        with medqa_pipeline.connect(config) as connection:
            for query in (VERDICTS, FIGURES):
                print(connection.sql(query))


if __name__ == "__main__":
    main()
