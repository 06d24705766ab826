"""What a run tells the user about their table: how it was understood, and what of it is left out."""

import unicodedata
from collections.abc import Iterable, Iterator

from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.benchmarks.table.languages import common_language, look_foreign
from medqa_pipeline.benchmarks.table.rows import TableRows
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.checks import Check


def on_files(rows: TableRows) -> Iterator[Check]:
    if announced := [text for file in rows.files.values() if (text := file.announcement())]:
        yield _warning("encoding", "\n  ".join(announced))


def on_guesses(rows: TableRows, columns: Columns, settings: BenchmarkSettings) -> Iterator[Check]:
    yield _understood(rows, columns)
    if columns.prose:
        yield _without_role("unused_prose", columns.prose, "prose", "context", columns)
    if columns.pictures:
        yield _without_role("unused_pictures", columns.pictures, "pictures", "image", columns)
    for name in columns.strata:
        if alike := _alike(rows.survey.values.get(name, ())):
            yield _warning(
                "strata_alike",
                f'the column {name} has "{alike[0]}" and "{alike[1]}", which are reported apart. '
                "If they are one, spell them alike.",
            )
            break
    if not columns.roles["language"] and "language" not in settings.model_fields_set:
        texts = [text for name in columns.roles["question"] for text in rows.survey.values.get(name, ())]
        if spoken := common_language(texts):
            yield _warning(
                "language_assumed",
                f"the questions state no language and look like {spoken}. Replies are read so, but the results stand "
                f'under en, and so do prompts by language. Set `language = "{spoken}"`.',
            )
        elif look_foreign(texts):
            yield _warning(
                "language_assumed",
                "the questions state no language and do not look English, so replies may be misread. "
                'Set `language`, as in `language = "it"`.',
            )
    if rows.splits is not None and not settings.splits:
        left = [f"{n:,} of {split or 'no split'}" for split, n in rows.split_sizes.items() if split not in rows.splits]
        yield _warning(
            "split_column",
            f"only the rows whose split is {rows.splits[0]} are asked; left out: {', '.join(left)}. "
            f'Set `splits = ["{rows.splits[0]}"]` to say so, or name others.',
        )


def _alike(values: Iterable[str]) -> tuple[str, str] | None:
    first: dict[str, str] = {}
    for value in sorted(values):
        spelling = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        if len(spelling) > 2 and first.setdefault(spelling, value) != value:
            return first[spelling], value
    return None


def _understood(rows: TableRows, columns: Columns) -> Check:
    roles = columns.by_role()
    used = {name for names in roles.values() for name in names}
    roles["not used"] = [name for name in rows.survey.values if name not in used]
    first, *others = rows.files
    lines = [
        f"{first}{f' and {len(others)} more' if others else ''} was understood so; `columns` and `strata` overrule it:",
        *([f"{'rows':<10}those whose split is {' or '.join(rows.splits)}"] if rows.splits else []),
        *(f"{role:<10}{', '.join(names)}" for role, names in roles.items() if names),
    ]
    return Check("rows", "understood", "warning", True, "\n  ".join(lines))


def _without_role(check: str, names: list[str], kind: str, role: str, columns: Columns) -> Check:
    subject = (
        f"the column {names[0]} looks like {kind}, and is"
        if len(names) == 1
        else f"the columns {', '.join(names)} look like {kind}, and are"
    )
    return _warning(
        check,
        f"{subject} not sent to the model. If the questions need {'it' if len(names) == 1 else 'them'}, set "
        f"`columns.{role} = {_listed([*columns.roles[role], *names])}`; "
        f"if not, `columns.ignore = {_listed([*columns.roles['ignore'], *names])}`.",
    )


def _listed(names: list[str]) -> str:
    return "[" + ", ".join(f'"{name}"' for name in names) + "]"


def _warning(name: str, message: str) -> Check:
    return Check("rows", name, "warning", False, message)
