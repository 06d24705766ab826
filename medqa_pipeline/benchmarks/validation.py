"""Running expectations, ours and those of a user's own suite, and reporting the rows that fail them."""

import gc
import html
import re
import threading
from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from typing import Any

import pyarrow as pa

from medqa_pipeline.benchmarks.expectations import Expectations, gx
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.steps import ROWS_NAMED, Check
from medqa_pipeline.inputs.tables import column_name, text_of

# Great Expectations passes over nulls, so a cell that is null or not there is given to it as this.
ABSENT = ("absent",)
_one_at_a_time = threading.Lock()
# Great Expectations' own pages load scripts from the internet, and show offending values as raw HTML.
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Checks of the {suite}</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>body{{font:15px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;padding:0 1rem}}
table{{border-collapse:collapse}}td,th{{border-bottom:1px solid #ddd;padding:.3rem .7rem;text-align:left;
vertical-align:top;white-space:pre-wrap}}.passed{{color:#176b3a}}.warning{{color:#8a5a00}}.error{{color:#b3261e}}</style>
<h1>Checks of the {suite}</h1>
<table><tr><th>Result<th>Check<th>Expectation<th>Finding
{rows}</table></html>
"""
_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")


def validate(suite: str, frame: Any, expected: Expectations, place: Callable[[int], str], folder: Path) -> list[Check]:
    """Check a data frame. `place` says where the frame's nth row came from."""
    from great_expectations import ExpectationSuite

    # Great Expectations keeps its context for the whole process.
    with _one_at_a_time:
        batch = _batch_definition().get_batch({"dataframe": frame})
        # Finding the rows that offend takes half of the time, even where there are none.
        outcome = batch.validate(ExpectationSuite(suite, expectations=expected), result_format="BOOLEAN_ONLY")
        results = _by_name(outcome)
        if failed := [copy(each) for each in expected if not results[each.meta["name"]].success]:
            in_detail = {"result_format": "SUMMARY", "partial_unexpected_count": ROWS_NAMED}
            results |= _by_name(batch.validate(ExpectationSuite(suite, expectations=failed), result_format=in_detail))
    checks = [_check(suite, expectation, results[expectation.meta["name"]], frame, place) for expectation in expected]
    _write_page(suite, checks, expected, folder / "data_docs" / f"{suite}.html")
    return checks


def release_frames() -> None:
    """Free the last data frame that Great Expectations checked, which it holds on to. That takes half a second."""
    with _one_at_a_time:
        _batch_definition()
    gc.collect()
    pa.default_memory_pool().release_unused()


def _by_name(outcome: Any) -> dict[str, Any]:
    return {result.expectation_config.meta["name"]: result for result in outcome.results}


def _batch_definition() -> Any:
    """Return a new batch definition. It is not reused, since its engine holds on to every frame that it has seen."""
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    source = gx.get_context(mode="ephemeral", project_config=config).data_sources.add_pandas("snapshot")
    return source.add_dataframe_asset("questions").add_batch_definition_whole_dataframe("whole")


def _check(suite: str, expectation: Any, result: Any, frame: Any, place: Callable[[int], str]) -> Check:
    name, remedy, holds, found = (
        expectation.meta["name"],
        expectation.meta["remedy"],
        expectation.description,
        result.result,
    )
    severity: Any = "error" if expectation.severity == "critical" else "warning"
    if result.success:
        return Check(suite, name, severity, True, f"{holds[0].upper()}{holds[1:]}.")
    if absent := [column for column in columns_of(expectation) if column not in frame]:
        return Check(suite, name, "error", False, f"could not check that {holds}: there is no column {absent[0]}")
    if not found:
        # GX reports its own errors as plain failures. What was not checked must block, whatever its severity.
        errors = [result.exception_info, *result.exception_info.values()]
        reason = next(
            (
                error["exception_message"]
                for error in errors
                if isinstance(error, Mapping) and error.get("exception_message")
            ),
            "",
        )
        return Check(suite, name, "error", False, f"could not check that {holds}: {reason or 'it gave no result'}")
    if "partial_unexpected_index_list" not in found:
        observed = str(found.get("observed_value", "otherwise"))[:300]
        return Check(suite, name, severity, False, f"expected that {holds}; found {observed}. {remedy}")
    values, count = frame[expectation.meta["shows"] or columns_of(expectation)[0]], int(found["unexpected_count"])
    rows = [f"{place(n)}: {_shown(values[n], expectation)}" for n in map(int, found["partial_unexpected_index_list"])]
    offenders = "1 row does" if count == 1 else f"{count:,} rows do"
    return Check(suite, name, severity, False, f"expected that {holds}; {offenders} not. {remedy}", count, rows)


def _shown(value: Any, expectation: Any) -> str:
    if match := re.search(getattr(expectation, "regex", "(?!)"), str(value)):
        return ascii(match[0])
    if value in ("", ABSENT, None) or value != value:  # The last is true of NaN.
        return "empty"
    return f"{value:g}" if isinstance(value, float) else str(value)[:300]


def _write_page(suite: str, checks: list[Check], expected: Expectations, page: Path) -> None:
    rows = []
    for check, expectation in sorted(zip(checks, expected, strict=True), key=lambda pair: pair[0].passed):
        result = "passed" if check.passed else check.severity
        cells = (check.name, type(expectation).__name__, check.describe(ROWS_NAMED))
        rows.append(f'<tr><td class="{result}">{result}' + "".join(f"<td>{html.escape(c)}" for c in cells) + "</tr>")
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(_PAGE.format(suite=suite, rows="\n".join(rows)), encoding="utf-8")


def own_expectations(suite: dict[str, Any] | None) -> Expectations:
    """Return the expectations of a user's suite, named by their place in it.

    Column names are normalised as a table's are.
    """
    expected = []
    for number, stated in enumerate(suite["expectations"] if suite else (), 1):
        kind, arguments = stated["type"], dict(stated.get("kwargs", {}))
        arguments |= {name: column_name(str(arguments[name])) for name in _COLUMN_ARGUMENTS if name in arguments}
        if isinstance(arguments.get("column_list"), list):
            arguments["column_list"] = [column_name(str(name)) for name in arguments["column_list"]]
        spelled = ", ".join(f"{name} = {value}" for name, value in arguments.items())
        about = {
            "description": stated.get("description") or f"{kind} holds ({spelled[:300]})",
            "severity": stated.get("severity") or "critical",
            "meta": {"name": f"own_{number}", "remedy": "Correct the rows, or your suite.", "shows": None},
        }
        if not kind.startswith("expect_") or (known := getattr(gx(), kind.title().replace("_", ""), None)) is None:
            raise InputError(f"expectation {number} of your suite: {kind} is unknown\n  Correct its `type`.")
        try:
            expected.append(known(**arguments | about))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"expectation {number} of your suite: {' '.join(str(error).split())}\n  Correct it."
            ) from None
    return expected


def columns_of(expectation: Any) -> list[str]:
    named = [getattr(expectation, name) for name in _COLUMN_ARGUMENTS if hasattr(expectation, name)]
    return [*named, *(getattr(expectation, "column_list", None) or ())]


def typed_column(cells: list[Any], column: str, expected: Expectations) -> Any:
    """Return a source's column as numbers if it holds only those, unless the suite treats it as text."""
    import pandas as pd

    texts = pd.Series([text_of(cell) or None for cell in cells], dtype=object)
    for expectation in (expectation for expectation in expected if column in columns_of(expectation)):
        of_text = any(word in expectation.expectation_type for word in ("regex", "length"))
        if of_text or any(isinstance(value, str) for value in getattr(expectation, "value_set", None) or ()):
            return texts
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers if numbers.count() == texts.count() else texts
