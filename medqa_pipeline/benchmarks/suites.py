"""A user's own suite of expectations, as Great Expectations saves it."""

from typing import Any

from medqa_pipeline.benchmarks.expectations import Expectations, gx
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.tables import column_name, text_of

_COLUMN_ARGUMENTS = ("column", "column_A", "column_B")


def own_expectations(suite: dict[str, Any] | None) -> Expectations:
    """Named by their place in the suite. Their columns are spelled as a table's are, so that case does not matter."""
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


def typed(cells: list[Any], column: str, expected: Expectations) -> Any:
    """A source's column as numbers if it holds only those, unless the suite treats it as text. Empty cells are null."""
    import pandas as pd

    texts = pd.Series([text_of(cell) or None for cell in cells], dtype=object)
    for expectation in (expectation for expectation in expected if column in columns_of(expectation)):
        of_text = any(word in expectation.expectation_type for word in ("regex", "length"))
        if of_text or any(isinstance(value, str) for value in getattr(expectation, "value_set", None) or ()):
            return texts
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers if numbers.count() == texts.count() else texts
