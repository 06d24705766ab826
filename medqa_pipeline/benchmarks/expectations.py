"""What rows and items must satisfy. Great Expectations takes seconds to import, so that waits until it is called."""

import logging
import os
from typing import Any

from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.grading.reader import SUPPORTED

Expectations = list[Any]
INTACT = "Download the snapshot again, or point `source` at an intact copy."
_CORRECT = "Correct these rows at their source."
_ASKED = "They are asked as they are."
_KINDS = {"str": "text", "int": "a whole number", "float": "a number", "list": "a list"}


def gx() -> Any:
    """Import Great Expectations, with analytics off, and return its module of expectation classes."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    from great_expectations import expectations

    return expectations


def as_error(name: str, holds: str, remedy: str = INTACT, shows: str | None = None) -> dict[str, Any]:
    """Return the arguments of an expectation that blocks. `shows` is the column to quote from an offending row."""
    return {"description": holds, "severity": "critical", "meta": {"name": name, "remedy": remedy, "shows": shows}}


def as_warning(name: str, holds: str, remedy: str = INTACT, shows: str | None = None) -> dict[str, Any]:
    """Return the arguments of an expectation that only warns."""
    return as_error(name, holds, remedy, shows) | {"severity": "warning"}


def has_rows() -> Any:
    about = as_error(
        "has_rows", "there is at least one question", "Check `source`, `splits`, `subsets` and `languages`."
    )
    return gx().ExpectTableRowCountToBeBetween(min_value=1, **about)


def readable() -> Any:
    about = as_error("rows_readable", "each row can be read as a question", _CORRECT)
    return gx().ExpectColumnValuesToBeNull(column="fault", **about)


def column_type(column: str, *kinds: str) -> Any:
    about = as_error(f"column_{column}", f"the column {column} holds {' or '.join(_KINDS[kind] for kind in kinds)}")
    return gx().ExpectColumnValuesToBeInTypeList(column=column, type_list=list(kinds), **about)


def total(count: int, of: str, blocks: bool = True) -> Any:
    about = (as_error if blocks else as_warning)("known_total", f"{of} has {count:,} items in this selection")
    return gx().ExpectTableRowCountToEqual(value=count, **about)


def option_count(least: int, most: int) -> Any:
    about = as_error(
        "usual_option_count", f"each question has {least if least == most else f'{least} to {most}'} options"
    )
    return gx().ExpectColumnValuesToBeBetween(column="option_count", min_value=least, max_value=most, **about)


def paired(size: int) -> Any:
    about = as_error("translations_pair_up", "each question has its translation")
    return gx().ExpectColumnValuesToBeInSet(column="pair_size", value_set=[size], **about)


def with_context() -> Any:
    return gx().ExpectColumnValuesToNotBeNull(
        column="context", **as_error("context_present", "each question has its context")
    )


def of_conversations() -> Expectations:
    expect = gx()
    ends = "Remove the assistant's last turn, or put the question in a column `question`."
    return [
        expect.ExpectColumnValuesToMatchRegex(
            column="speakers",
            regex="user$",
            **as_error("ends_with_user", "a conversation ends with the user's turn", ends),
        ),
        expect.ExpectColumnValuesToBeBetween(
            column="shortest_turn", min_value=1, **as_error("turns_present", "no turn is empty", _CORRECT, "speakers")
        ),
        expect.ExpectColumnValuesToMatchRegex(
            column="speakers",
            regex="^(?:user assistant )*user$",
            **as_warning(
                "turns_alternate", "the user opens, and turns alternate", f"{_ASKED} Some servers refuse that."
            ),
        ),
    ]


def of_rubrics() -> Expectations:
    between, counted = gx().ExpectColumnValuesToBeBetween, "They are graded as they are."
    positive = as_error("positive_points", "each rubric has a criterion with positive points", _CORRECT)
    worded = as_error("criteria_present", "no criterion is empty", _CORRECT)
    weighted = as_warning("nonzero_points", "no criterion has 0 points", counted)
    distinct = as_warning("distinct_criteria", "no rubric repeats a criterion", counted)
    hidden = as_warning(
        "rubric_not_in_question", "no question quotes its whole rubric", "The model would read it there."
    )
    return [
        between(column="most_points", min_value=0, strict_min=True, **positive),
        between(column="shortest_criterion", min_value=1, **worded),
        between(column="least_weight", min_value=0, strict_min=True, **weighted),
        between(column="repeated_criteria", max_value=0, **distinct),
        between(column="unseen_criteria", min_value=1, **hidden),
    ]


def of_all_items() -> Expectations:
    """Return what all items must satisfy. Lists are checked by the counts that `ItemTable` adds."""
    expect = gx()
    return [
        has_rows(),
        expect.ExpectColumnValuesToBeUnique(
            column="item_id",
            **as_error("unique_ids", "each item has an id of its own", "Remove the copies, or give them other ids."),
        ),
        expect.ExpectColumnValueLengthsToBeBetween(
            column="question", min_value=1, **as_error("question_present", "each question has text", _CORRECT)
        ),
        expect.ExpectColumnValuesToBeBetween(
            column="option_count",
            min_value=2,
            max_value=len(LETTERS),
            **as_error("option_count", "a question with options has 2 to 26", _CORRECT),
        ),
        expect.ExpectColumnValuesToBeBetween(
            column="shortest_option",
            min_value=1,
            **as_error("options_present", "no option is empty", _CORRECT, "options"),
        ),
        expect.ExpectColumnValueLengthsToBeBetween(
            column="answer", min_value=1, **as_error("key_present", "each question has a key", _CORRECT)
        ),
        expect.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="option_count",
            column_B="key_position",
            or_equal=True,
            **as_error("key_among_options", "each key names one of the options", _CORRECT, "answer"),
        ),
        expect.ExpectColumnValuesToBeBetween(
            column="tolerance", min_value=0, **as_error("tolerance", "no tolerance is negative", _CORRECT)
        ),
        expect.ExpectColumnValuesToBeBetween(
            column="room_to_limits",
            min_value=0,
            **as_error("key_within_limits", "each key lies within its limits", _CORRECT, "answer"),
        ),
        expect.ExpectColumnValuesToMatchRegex(
            column="language",
            regex="^[a-z]{2}$",
            **as_error("language_code", "each language is an ISO 639-1 code, such as en", _CORRECT),
        ),
        expect.ExpectColumnValuesToBeInSet(
            column="pair_keys",
            value_set=[1],
            **as_error(
                "translations_share_key",
                "the translations of a question have the same key",
                "Correct the key, or give different questions different ids.",
                "answer",
            ),
        ),
        expect.ExpectColumnPairValuesToBeEqual(
            column_A="option_count",
            column_B="distinct_options",
            **as_warning("distinct_options", "a question's options differ", _ASKED, "options"),
        ),
        expect.ExpectColumnPairValuesToBeEqual(
            column_A="item_id",
            column_B="first_copy",
            **as_warning(
                "no_repeated_items",
                "no item repeats another",
                "Each is scored; intervals count them once.",
                "first_copy",
            ),
        ),
        expect.ExpectColumnValuesToBeUnique(
            column="stated_id",
            **as_warning("no_reused_ids", "no source id is used twice", "The question tells them apart."),
        ),
        expect.ExpectColumnValuesToBeInSet(
            column="language_to_read",
            value_set=sorted(SUPPORTED),
            **as_warning(
                "language_supported",
                "replies can be read in each question's language",
                "That language is not supported: only a bare answer, a box, a JSON field or a last labelled line is "
                "read. A `judge` can read the rest.",
            ),
        ),
        expect.ExpectColumnValuesToNotMatchRegex(
            column="text",
            regex="[\ue000-\uf8ff\ufffd]",
            **as_warning("ordinary_characters", "the text has no private-use or replacement characters", _ASKED),
        ),
    ]
