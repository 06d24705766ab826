"""What the page holds: a summary, a section for each benchmark, and as many items and images as there is room for."""

from collections.abc import Callable, Mapping
from pathlib import Path

from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.report import contrasts, provenance, strata
from medqa_pipeline.report.calibration import calibrations
from medqa_pipeline.report.checks import data_warnings
from medqa_pipeline.report.cost import costs
from medqa_pipeline.report.drift import histories
from medqa_pipeline.report.items import browsable
from medqa_pipeline.report.leaderboard import leaderboard
from medqa_pipeline.report.markup import as_data, render
from medqa_pipeline.report.pictures import pictures
from medqa_pipeline.report.places import Places, model_names
from medqa_pipeline.report.published import Published, published
from medqa_pipeline.results.reviews import reviewed
from medqa_pipeline.results.summary import summary
from medqa_pipeline.storage.database import Row, open_published, rows

# Questions and replies may take TEXT_BYTES, and images what is then left of BROWSER_BYTES. With the figures, the file
# stays under the 25 MB that mail allows.
TEXT_BYTES, BROWSER_BYTES = 11_000_000, 21_000_000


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
        places = Places(connection, [str(database.parent), *(one.as_written() for one in configured.values())])
        benchmarks = published(connection, configured, include_private)
        sections = {benchmark.name: _section(benchmark) for benchmark in benchmarks}
        quotable = [b for b in benchmarks if max_items and not b.withheld and sections[b.name]["leaderboard"].tried]
        browsed, wanted, size = {}, [], 0
        # What a benchmark with few replies leaves of its share goes to those with more.
        quotable.sort(key=lambda one: min(one.about["items"], max_items) * len(sections[one.name]["leaderboard"].tried))
        for n, benchmark in enumerate(quotable):
            share = (TEXT_BYTES - size) // (len(quotable) - n)
            if data := browsable(benchmark, sections[benchmark.name], max_items, share, names, places):
                browsed[benchmark.name] = as_data(data)
                wanted += [item["images"] for item in data["items"]]
                size += len(browsed[benchmark.name].encode())
        drawn = pictures(connection, (one for item in wanted for one in item), image_path, BROWSER_BYTES - size)
        has_figures = any(section["leaderboard"].boards for section in sections.values())
        page = render(
            names,
            places,
            benchmarks=list(sections.values()),
            summary=summary(connection) if has_figures else None,
            date=rows(connection, "SELECT max(coalesce(ended_at, started_at)) AS date FROM runs")[0]["date"],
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


def _section(benchmark: Published) -> Row:
    board, about = leaderboard(benchmark), benchmark.about
    return about | {
        "title": about["display_name"] or benchmark.name,
        "count": about["items"],
        "private": benchmark.private,
        "withheld": benchmark.withheld,
        "error": about["error"]
        if benchmark.unabridged or not (benchmark.private or benchmark.beside_private)
        else None,
        "source": provenance.public_source(benchmark),
        "leaderboard": board,
        "reviewed": reviewed(benchmark.connection, benchmark.name),
        "workbooks": provenance.workbooks(benchmark),
        "exams": strata.exams(benchmark, board.models),
        "languages": contrasts.languages(benchmark, board.models),
        "effects": contrasts.effects(benchmark, board.models),
        "calibration": calibrations(benchmark, board),
        "strata": strata.strata(benchmark, board.models),
        "drift": histories(benchmark),
        "costs": costs(benchmark),
        "warnings": data_warnings(benchmark),
        "models": provenance.models_asked(benchmark, board.models),
    }
