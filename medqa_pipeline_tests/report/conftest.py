"""One study for all the report's tests: a run, a source that breaks, and nights with a drift that is accepted."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from medqa_pipeline.report import write_report
from medqa_pipeline_tests.servers import ModelServer, completion
from medqa_pipeline_tests.study import Study

MARKUP = '</script><script>document.title = "ran"</script><img src=x onerror="document.title = 1"><!--'
LONG_REPLY = f"{'Some thought. ' * 600}\nThe answer is A.\n{'More thought. ' * 600}"
CONFIG = """
[benchmarks.world]
format = "worldmedqa-v"
source = "sample://worldmedqa-v"

[benchmarks.medweave]
source = "sample://medweave"

[benchmarks.ward]
format = "table"
source = "ward.csv"

[benchmarks.hidden]
format = "table"
source = "hidden.csv"
private = true

[models.longest]
provider = "baseline"
model = "longest"

[models.silent]
provider = "recorded"
benchmarks = ["ward"]
files.without_image = "silent.jsonl"

[models.lost]
provider = "recorded"
benchmarks = ["ward"]
files.without_image = "lost.jsonl"

[models.invented]
provider = "recorded"
benchmarks = ["world"]
files.with_image = "sample://replies/worldmedqa-v/with_image.jsonl"
files.without_image = "sample://replies/worldmedqa-v/without_image.jsonl"

[models.trial]
provider = "recorded"
benchmarks = ["ward", "hidden"]
files.without_image = "trial.jsonl"

[models.served]
provider = "openai"
model = "mock"
base_url = "{url}/v1"
benchmarks = ["ward"]
input_price = 1000
output_price = 1000
"""


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def html(self):
        return self.path.read_text("utf-8")

    def markup_of(self, part, benchmark):
        found = re.search(f'<section class="\\w+" id="{part}-{benchmark}">(.*?)</section>', self.html, re.DOTALL)
        return found[1] if found else ""

    def text_of(self, part, benchmark):
        """The part `b` is the benchmark's head and first section."""
        markup = self.markup_of(part, benchmark).replace("<wbr>", "")
        return " ".join(re.sub("<title>.*?</title>|<[^>]+>", " ", markup).split())

    def data_of(self, benchmark):
        found = re.search(f'id="data-{benchmark}">(.*?)</script>', self.html, re.DOTALL)
        return json.loads(found[1]) if found else None

    def pictures_of(self, benchmark):
        pictures = json.loads(re.search('id="pictures">(.*?)</script>', self.html)[1])
        wanted = {sha256 for item in self.data_of(benchmark)["items"] for sha256 in item["images"]}
        return [picture for sha256, picture in pictures.items() if sha256 in wanted]


def _write_inputs(folder):
    ward = [f"w{n},Ward question {n}?,yes,not at all,{'AB'[n % 4 == 3]},<i>{n % 2}</i>" for n in range(20)]
    hidden = [f"h{n},SECRET question {n}?,SECRET a,SECRET {'ab'[n > 0]},A,SECRET note {n // 2}" for n in range(12)]
    for name, lines in {"ward": ward, "hidden": hidden}.items():
        (folder / f"{name}.csv").write_text("\n".join(["id,question,A,B,answer,topic", *lines]))
    replies = [{"item_id": "w0", "reply": LONG_REPLY}, {"item_id": "h1", "reply": "A. SECRET reply"}]
    (folder / "trial.jsonl").write_text("\n".join(map(json.dumps, replies)))
    (folder / "silent.jsonl").write_text(json.dumps({"item_id": "w0", "reply": None, "error": "timed out"}))


@pytest.fixture(scope="package")
def shown(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study"))
    _write_inputs(study.folder)
    with ModelServer(lambda asked: completion(f"The answer is A.\n\n{MARKUP}", usage=(9, 1))) as server:
        study.write("medqa.toml", CONFIG.format(url=server.url))
        [error] = study.steps()
        assert "lost.jsonl" in error
        with (study.folder / "hidden.csv").open("a") as file:
            file.write("\nh99,Is it keyed?,yes,no,SECRET key,x")
        # By the alphabet these would stand in another order.
        study.steps(label="night-9")
        server.answer = lambda asked: completion("A" if "question 0?" in asked.text else "B", usage=(9, 1))
        study.steps(label="night-10")
        study.medqa("accept")
        study.steps(label="night-11")
    return study


@pytest.fixture(scope="package")
def report(shown):
    return Page(shown.data / "report.html")


@pytest.fixture
def rewrite(shown, tmp_path):
    """The study's report under other settings."""
    stored = {path.name: path for path in (shown.data / "inputs").rglob("*")}

    def write(image_path=stored.__getitem__, max_items=100, **settings):
        database = shown.data / "metrics.duckdb"
        write_report(database, tmp_path / "report.html", image_path, max_items=max_items, **settings)
        return Page(tmp_path / "report.html")

    return write
