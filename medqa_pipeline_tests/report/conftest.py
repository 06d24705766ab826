"""One study for all the report's tests: a run, then a source breaks, then two nights."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import medqa_pipeline
from medqa_pipeline.report import write_report
from medqa_pipeline_tests.servers import ModelServer, completion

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
        return " ".join(re.sub("<title>.*?</title>|<[^>]+>", " ", self.markup_of(part, benchmark)).split())

    def data_of(self, benchmark):
        found = re.search(f'id="data-{benchmark}">(.*?)</script>', self.html, re.DOTALL)
        return json.loads(found[1]) if found else None


def _write_inputs(folder):
    ward = [f"w{n},Ward question {n}?,yes,not at all,{'AB'[n % 4 == 3]},<i>{n % 2}</i>" for n in range(20)]
    hidden = [f"h{n},SECRET question {n}?,SECRET a,SECRET {'ab'[n > 0]},A,SECRET note {n // 2}" for n in range(12)]
    for name, lines in {"ward": ward, "hidden": hidden}.items():
        (folder / f"{name}.csv").write_text("\n".join(["id,question,A,B,answer,topic", *lines]))
    replies = [{"item_id": "w0", "reply": LONG_REPLY}, {"item_id": "h1", "reply": "A. SECRET reply"}]
    (folder / "trial.jsonl").write_text("\n".join(map(json.dumps, replies)))
    (folder / "silent.jsonl").write_text(json.dumps({"item_id": "w0", "reply": None, "error": "timed out"}))


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    config = folder / "medqa.toml"
    _write_inputs(folder)
    with ModelServer(lambda asked: completion(f"The answer is A.\n\n{MARKUP}", usage=(9, 1))) as server:
        config.write_text(CONFIG.format(url=server.url))
        assert medqa_pipeline.run(config).problems == ()
        with (folder / "hidden.csv").open("a") as file:
            file.write("\nh99,Is it keyed?,yes,no,SECRET key,x")
        medqa_pipeline.nightly(config, label="night-1")
        server.answer = lambda asked: completion("B", usage=(9, 1))
        return medqa_pipeline.nightly(config, label="night-2")


@pytest.fixture(scope="package")
def report(study):
    return Page(study.report)


@pytest.fixture
def rewrite(study, tmp_path):
    """The study's report under other settings."""
    stored = {path.name: path for path in (study.database.parent / "inputs").rglob("*")}

    def write(image_path=stored.__getitem__, max_items=100, **settings):
        write_report(study.database, tmp_path / "report.html", image_path, max_items=max_items, **settings)
        return Page(tmp_path / "report.html")

    return write
