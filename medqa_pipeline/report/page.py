"""Putting the page together."""

import base64
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from markupsafe import Markup, escape

from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.report import contrasts, items, strata, wording
from medqa_pipeline.report.checks import data_warnings
from medqa_pipeline.report.cost import costs
from medqa_pipeline.report.drift import nights
from medqa_pipeline.report.leaderboard import leaderboard
from medqa_pipeline.report.provenance import models_asked
from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row, open_published, rows

_TEMPLATES = Path(__file__).with_name("templates")


def write_report(
    database: Path, out: Path, image_path: Callable[[str], Path], *, max_items: int, include_private: bool = False
) -> dict[str, int]:
    """Write the report to `out`, and return counts of what it holds. `image_path` gives a stored file by its hash."""
    sections, browsable = [], []
    with open_published(database) as connection:
        benchmarks = rows(connection, "FROM benchmarks ORDER BY benchmark")
        allowed = items.Allowance(max_items, items.TEXT_CHARACTERS // max(len(benchmarks), 1))
        for about in benchmarks:
            benchmark = Published(connection, about["benchmark"], about["private"] is not False and not include_private)
            sections.append(section := _section(benchmark, about))
            if data := items.browsable(benchmark, about["items"], section["leaderboard"].tried, allowed, image_path):
                browsable.append(data | {"invented": about["invented"]})
    page = _render(sections, browsable).encode()
    out.write_bytes(page)
    return {
        "benchmarks": len(sections),
        "benchmarks withheld": sum(section["withheld"] for section in sections),
        "items": sum(len(data["items"]) for data in browsable),
        "thumbnails": sum(len(data["images"]) for data in browsable),
        "bytes": len(page),
    }


def _section(benchmark: Published, about: Row) -> Row:
    board = leaderboard(benchmark)
    return about | {
        "count": about["items"],
        "withheld": benchmark.withheld,
        "error": None if benchmark.withheld else about["error"],
        "leaderboard": board,
        "languages": contrasts.languages(benchmark, board.models),
        "image_effect": contrasts.image_effect(benchmark, board),
        "strata": strata.strata(benchmark, board.models),
        "exam_points": strata.exam_points(benchmark, board.models),
        "drift": nights(benchmark),
        "costs": costs(benchmark),
        "warnings": data_warnings(benchmark),
        "models": models_asked(benchmark, board.models),
    }


def _render(sections: list[Row], browsable: list[Row]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (wording.number, wording.counted, percent, wording.points, wording.p_value, wording.position)
    environment.filters |= {function.__name__: function for function in formats}
    environment.filters |= {"as_data": _as_data, "with_code": _with_code}
    environment.tests["beyond_noise"] = contrasts.beyond_noise
    environment.globals |= {
        "interval": interval,
        "CONDITIONS": wording.CONDITIONS,
        "OUTCOMES": wording.OUTCOMES,
        "LOW_COVERAGE": LOW_COVERAGE,
    }
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("report.css", "browser.js"))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("page.html").render(
        benchmarks=sections, browsable=browsable, style=Markup(style), script=Markup(script), policy=Markup(policy)
    )


def _hash_source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _with_code(message: str) -> Markup:
    """Messages set names and commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def _as_data(value: Any) -> Markup:
    """JSON without a `<`, so that no text in it can end its script element."""
    return Markup(orjson.dumps(value).replace(b"<", rb"\u003c").decode())
