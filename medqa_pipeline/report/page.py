"""Writes the page: a summary, a section for each benchmark, and as many items and images as there is room for."""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from markupsafe import Markup, escape

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.scores import LOW_COVERAGE
from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.report import sections, strata, wording
from medqa_pipeline.report.browser import browsable
from medqa_pipeline.report.pictures import embedded_images
from medqa_pipeline.report.privacy import PathRedactor, Published, model_names, published
from medqa_pipeline.report.sections import costs, plane
from medqa_pipeline.results import findings, typeset
from medqa_pipeline.results.leaderboard import Board, leaderboard
from medqa_pipeline.results.queries import beyond_noise, differs_in_refusals, only_refusals, reviewed
from medqa_pipeline.storage.database import Row, open_published, rows

# Questions and replies may take TEXT_BYTES, and images what is then left of BROWSER_BYTES. With the figures, the file
# stays under the 25 MB that mail allows.
TEXT_BYTES, BROWSER_BYTES = 11_000_000, 21_000_000

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES, _SCRIPTS = ("page.css", "leaderboard.css"), ("cards.js", "filters.js", "browser.js")


def write_report(
    database: Path,
    out: Path,
    image_path: Callable[[str], Path],
    *,
    max_items: int,
    include_private: bool = False,
    configured: Mapping[str, BenchmarkSettings] | None = None,
) -> dict[str, int]:
    """Write the report to `out`, and return counts of what it holds.

    `image_path` gives a stored file by its hash. `configured` holds today's settings, which may be stricter than those
    that the tables were published under.
    """
    configured = configured or {}
    with open_published(database) as connection:
        names = model_names(connection)
        places = PathRedactor(connection, [str(database.parent), *(one.as_written() for one in configured.values())])
        benchmarks = published(connection, configured, include_private)
        results = leaderboard(connection, name_of=lambda model: names.get(model) or places.without(model))
        showing = {benchmark.name: benchmark.shows for benchmark in benchmarks}
        results = replace(results, gaps=[gap for gap in results.gaps if showing[gap["benchmark"]](gap["stratum"])])
        shown = {one.name: _section(one, board) for one, board in zip(benchmarks, results.boards, strict=True)}
        quotable = [b for b in benchmarks if max_items and not b.withheld and shown[b.name]["leaderboard"].tried]
        browsed, wanted, size = {}, [], 0
        # What a benchmark with few replies leaves of its share goes to those with more.
        quotable.sort(key=lambda one: min(one.about["items"], max_items) * len(shown[one.name]["leaderboard"].tried))
        for n, benchmark in enumerate(quotable):
            share = (TEXT_BYTES - size) // (len(quotable) - n)
            if data := browsable(benchmark, shown[benchmark.name], max_items, share, names, places):
                browsed[benchmark.name] = as_data(data)
                shown[benchmark.name]["browsed_items"] = {item["item_id"]: item for item in data["items"]}
                wanted += [item["images"] for item in data["items"]]
                size += len(browsed[benchmark.name].encode())
        drawn = embedded_images(connection, (one for item in wanted for one in item), image_path, BROWSER_BYTES - size)
        page = render(
            names,
            places,
            benchmarks=list(shown.values()),
            results=results,
            date=rows(connection, "SELECT max(coalesce(ended_at, started_at)) AS date FROM runs")[0]["date"],
            gates=rows(connection, "FROM gates ORDER BY passed, gate, benchmark"),
            browsed=dict(sorted(browsed.items())),
            pictures=drawn,
        ).encode()
    out.write_bytes(page)
    return {
        "benchmarks": len(benchmarks),
        "benchmarks withheld": sum(benchmark.withheld for benchmark in benchmarks),
        "items": len(wanted),
        "thumbnails": len(drawn),
        "bytes": len(page),
    }


def _section(benchmark: Published, board: Board) -> Row:
    about = benchmark.about
    return about | {
        "title": about["display_name"] or benchmark.name,
        "count": about["items"],
        "browsed_items": {},
        "private": benchmark.private,
        "withheld": benchmark.withheld,
        "error": about["error"]
        if benchmark.unabridged or not (benchmark.private or benchmark.beside_private)
        else None,
        "source": sections.public_source(benchmark),
        "leaderboard": board,
        "reviewed": reviewed(benchmark.connection, benchmark.name),
        "workbooks": sections.workbooks(benchmark),
        "exams": strata.exams(benchmark, board.models),
        "languages": sections.languages(benchmark, board.models),
        "effects": sections.effects(benchmark, board.models),
        "outcomes": sections.outcome_counts(benchmark, board.models),
        "judging": sections.judging(benchmark, board.models),
        "penalties": sections.penalties(benchmark, board.models),
        "gaps": strata.gaps(benchmark),
        "calibration": sections.calibrations(benchmark, board),
        "strata": strata.strata(benchmark, board.models),
        "drift": sections.histories(benchmark),
        "costs": costs(benchmark),
        "plane": plane(board),
        "warnings": sections.data_warnings(benchmark),
        "models": sections.models_asked(benchmark, board.models),
    }


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    @jinja2.pass_context
    def without_places(context: Mapping[str, Any], message: str) -> str:
        return str(context["places"].without(message))

    @jinja2.pass_context
    def named(context: Mapping[str, Any], model: str) -> str:
        return str(context["names"].get(model) or without_places(context, model))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    numbers = (
        wording.score,
        wording.number,
        wording.counted,
        percent,
        wording.points,
        wording.p_value,
        wording.position,
    )
    words = (wording.label, wording.spaced, wording.control, wording.day, named, without_places)
    environment.filters |= {
        function.__name__: function for function in (*numbers, *words, as_data, breakable, with_code)
    }
    tests = (beyond_noise, differs_in_refusals, only_refusals)
    environment.tests |= {function.__name__: function for function in tests}
    environment.globals |= {
        "part_name": strata.part_name,
        "interval": interval,
        "findings": findings,
        "typeset": typeset,
    }
    environment.globals |= {"wording": wording, "LOW_COVERAGE": LOW_COVERAGE}
    return environment


def render(names: Mapping[str, str], places: PathRedactor, **content: Any) -> str:
    content |= {"names": names, "places": places}
    style, script = ("\n".join((_TEMPLATES / name).read_text("utf-8") for name in own) for own in (_STYLES, _SCRIPTS))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = _environment().get_template("page.html")
    return page.render(content, style=Markup(style), script=Markup(script), policy=Markup(policy))


def _hash_source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def breakable(name: str) -> Markup:
    """Let a name such as `llava_next` break between its words in a narrow column."""
    return Markup(re.sub("([_/@])", r"\1<wbr>", str(escape(name))))


def with_code(message: str) -> Markup:
    """Render the backticked parts of a message as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def as_data(value: Any) -> Markup:
    """Return jSON without a `<`, so that no text in it can end its script element."""
    return Markup(orjson.dumps(value).replace(b"<", rb"\u003c").decode())
