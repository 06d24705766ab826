"""The checks that a reader should know of: those that failed, and a change of snapshot."""

from medqa_pipeline.report.published import Published
from medqa_pipeline.storage.database import Row

ROWS_SHOWN = 10
# Their messages hold fixed words, counts and models' names. Any other may quote a cell or a heading.
_QUOTING_NOTHING = ("images_present", "images_readable", "images_match", "rows_match", "changes", "one_served_model")
_NOTABLE = """
FROM checks WHERE {own} AND (NOT passed OR (name = 'changes' AND count > 0)) ORDER BY severity, suite, name, model
"""


def data_warnings(benchmark: Published) -> list[Row]:
    found = [check | {"rows": (check["rows"] or [])[:ROWS_SHOWN]} for check in benchmark.rows(_NOTABLE)]
    if not benchmark.withheld:
        return found
    return [check | {"rows": []} | ({} if check["name"] in _QUOTING_NOTHING else {"message": None}) for check in found]
