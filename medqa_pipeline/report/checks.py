"""The checks that a reader should know of: those that failed, and a change of snapshot."""

from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

ROWS_SHOWN = 10
_NOTABLE = """
FROM checks WHERE benchmark = $benchmark AND (NOT passed OR (name = 'changes' AND count > 0))
ORDER BY severity, suite, name, model
"""


def data_warnings(benchmark: Published) -> list[Row]:
    found = [check | {"rows": (check["rows"] or [])[:ROWS_SHOWN]} for check in benchmark.rows(_NOTABLE)]
    if not benchmark.withheld:
        return found
    # A warning's message is fixed words and counts. An error's may quote the line that could not be read.
    return [check | {"rows": []} | ({"message": None} if check["severity"] == "error" else {}) for check in found]
