"""The checks that a reader should know of: those that failed, and a change of snapshot."""

from dataclasses import asdict, fields

from medqa_pipeline.core.checks import Check
from medqa_pipeline.core.sharing import shared_check
from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

ROWS_SHOWN = 10
_NOTABLE = """
FROM checks WHERE {own} AND (NOT passed OR (name = 'changes' AND count > 0)) ORDER BY severity, suite, name, model
"""


def data_warnings(benchmark: Published) -> list[Row]:
    found = []
    for row in benchmark.rows(_NOTABLE):
        row["rows"] = (row["rows"] or [])[:ROWS_SHOWN]
        check = Check(**{field.name: row[field.name] for field in fields(Check)})
        if not benchmark.unabridged:
            check = shared_check(check, is_private=benchmark.withheld, beside_private=benchmark.beside_private)
        found.append(row | asdict(check))
    return found
