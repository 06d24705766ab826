"""What a run tells the user about their table: how it was understood, and what of it is left out."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import passage_in, text_in
from medqa_pipeline.benchmarks.table.columns import Columns
from medqa_pipeline.benchmarks.table.images import find_pattern, is_nothing
from medqa_pipeline.benchmarks.table.options import options_of
from medqa_pipeline.benchmarks.table.rows import Survey, TableRows, is_label, word_count
from medqa_pipeline.config.benchmarks import BenchmarkSettings
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.core.steps import Check
from medqa_pipeline.inputs.snapshot import local_path
from medqa_pipeline.inputs.tables import Cells

_GIVES_KEY = re.compile(
    r"answer|correct|distractor|solu[ctz]|respuesta|resposta|r[eé]ponse|antwort|l[oö]sung|explica|expla[in]|erkl[aä]r"
    r"|predict|答案|解析|解説|ground_?truth|segmentation"
    r"|(^|_)(reasons?(?!_for)|reasoning|why|ideal|gold|hints?|completion|expected|grading|marking|must|nice_to_have|mask)(_|$)"
)
_MAY_GIVE_KEY = re.compile(
    r"criteri|feedback|diagnos|coment|comment|(^|_)(key|support|evidence|discussion|conclusions?|impression|summary"
    r"|responses?|reply|outputs?|generations?|target|label|reference|analysis)(_|$)"
)
_ABOUT_THE_ROW = re.compile(
    r"(^|_)(source|references|citation|url|link|title|topic|subject|category|tags|book|exam|licen[cs]e|meta|metadata)(_|$)"
)
_IMAGE = r"(?:image|imagen|imagem|immagine|img|figur[ea]|fig|picture|pic|photo|foto|bild|abbildung|abb|图片|图|画像|図)"
_REFERENCE = (
    r"(?:ref(?:erence|erencia)?|u?id|no|nr|num(?:ber|ero)?|número|name|file(?:_?name)?|path|url|link|code|key|index)"
)
# `num_images` is a count, and `image_type` a stratum.
_IMAGE_REFERENCE = re.compile(rf"(?:question_)?(?:{_IMAGE}(?:e?s)?(?:_?{_REFERENCE}s?)?|{_REFERENCE}_(?:de_)?{_IMAGE})")
_CITED_IMAGE = re.compile(rf"{_IMAGE}\.? ?(?:n[ºo]\.? ?|#)?([a-z]?\d+[a-z]?)")
_STATES_ANSWER = re.compile(r"(?i)\b(answer|ans\.?|correct option)( is\b|\s*:)|respuesta correcta")
_COMMON_WORDS = ("the", "for", "and", "question", "patient", "diagnosis", "type", "text", "data", "name")


def on_files(rows: TableRows) -> Iterator[Check]:
    if announced := [text for file in rows.files.values() if (text := file.encoding_notice())]:
        yield _warning("encoding", "\n  ".join(announced))


def on_guesses(rows: TableRows, columns: Columns, settings: BenchmarkSettings) -> Iterator[Check]:
    yield _understood(rows, columns)
    yield from _on_unsent(rows.survey, columns, settings)
    unused = [name for name in rows.survey.values if "rubric" in name and name not in columns.roles["ignore"]]
    if unused and not columns.roles["rubric"]:
        remedy = f'To grade by it instead, set `columns.rubric = "{unused[0]}"`.'
        yield _warning("unused_rubric", f"the table has another key, so the column {unused[0]} is not used. {remedy}")
    for name in columns.strata:
        if alike := _alike(rows.survey.values.get(name, ())):
            yield _warning(
                "strata_alike",
                f'the column {name} has "{alike[0]}" and "{alike[1]}", which are reported apart. '
                "If they are one, spell them alike.",
            )
            break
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


def _on_unsent(survey: Survey, columns: Columns, settings: BenchmarkSettings) -> Iterator[Check]:
    """Refuse the columns without a role that the questions need, and warn of other prose and pictures."""
    pictures = [name for name in columns.pictures if not _GIVES_KEY.search(name)]
    if pictures:
        yield _without_role("unused_pictures", pictures, "pictures", "image", columns, "image" not in settings.columns)
    asked = []
    for cells in survey.sample:
        with suppress(RowError):
            asked.append(_asked(cells, columns))
    yield from [] if pictures else _on_image_names(survey, columns, settings, asked)
    guessing = "context" not in settings.columns
    spare = [name for name in columns.spare if name not in columns.pictures and not _GIVES_KEY.search(name)]
    spare = [name for name in spare if name not in survey.messages]
    prose = [name for name in spare if name in columns.prose]
    doubtful = [name for name in prose if _MAY_GIVE_KEY.search(name) or _tells_key(name, asked)]
    offered = [name for name in prose if name not in doubtful]
    if needed := [n for n in offered if _is_referred_to(n, asked) or (guessing and _is_the_case(n, asked))]:
        yield _without_role("unused_prose", needed, "prose", "context", columns, True)
    elif needed := [n for n in doubtful if _is_referred_to(n, asked) or (guessing and _decides_key(n, asked))]:
        message = (
            f"the questions seem to need the column {needed[0]}, which is not sent, since it may give the key away. "
            f"Give it a role in `columns`, or set `columns.ignore = {_listed([*columns.roles['ignore'], *needed])}`."
        )
        yield Check("rows", "unused_prose", "error", False, message)
    elif guessing and (needed := [n for n in spare if _is_referred_to(n, asked) and _decides_key(n, asked)]):
        yield _without_role("unused_columns", needed, "data", "context", columns, True)
    elif offered:
        yield _without_role("unused_prose", offered, "prose", "context", columns, False)


class _Asked(NamedTuple):
    """A sampled row: its question, all that is sent before the options, those, and its key as text."""

    cells: Cells
    question: str
    sent: str
    options: str
    key: str


def _asked(cells: Cells, columns: Columns) -> _Asked:
    roles, options = columns.roles, options_of(cells, columns.option_columns, columns.roles["options"])
    question, key = text_in(cells, roles["question"]), text_in(cells, roles["answer"])
    if (letter := keys.both_ways(key, options)[0]) and len(letter) == 1:
        key = options.texts[LETTERS.index(letter)]
    sent = [passage_in(cells, name) for name in roles["context"] + roles["image"] + roles["messages"]]
    return _Asked(cells, question.casefold(), " ".join([*sent, question]), "\n".join(options.texts), key.casefold())


def _on_image_names(
    survey: Survey, columns: Columns, settings: BenchmarkSettings, asked: list[_Asked]
) -> Iterator[Check]:
    """Refuse a column that names the questions' images by a number or a code, unless they will be found by it."""
    used, root = columns.roles["image"], settings.image_root or local_path(settings.source or "")
    if settings.image_pattern and used:
        return
    folder = Path(root).parent if Path(root).is_file() else Path(root)
    for name in used or ([] if "image" in settings.columns else columns.spare):
        names = [value for value in survey.values.get(name, ()) if not is_nothing(value)]
        if not names or survey.has_pictures(name) or not all(is_label(value.replace(", ", ",")) for value in names):
            continue
        if not (used or _IMAGE_REFERENCE.fullmatch(name) or _is_cited_as_image(name, asked)):
            continue
        # A column in use may hold the names of files without a suffix, or of other rows.
        if (pattern := find_pattern(folder, names)) or not used:
            message = (
                f'the column {name} names the questions\' images, as in "{min(names)}", but not their files. To send '
                f'them, set `columns.image = "{name}"` and `image_pattern = "{pattern or "images/{}.png"}"`, where {{}} '
                f"stands for the cell; to do without, `columns.ignore = {_listed([*columns.roles['ignore'], name])}`."
            )
            yield Check("rows", "unused_pictures", "error", False, message)
            return
    if settings.image_pattern:
        message = "`image_pattern` is set, but no column holds images. Name it in `columns.image`."
        yield Check("rows", "unused_pictures", "error", False, message)


def _is_cited_as_image(name: str, asked: list[_Asked]) -> bool:
    """Return whether most questions with this cell cite it as an image, as "see figure 3" does."""
    cells = [(row, text.casefold()) for row in asked if not is_nothing(text := passage_in(row.cells, name))]
    cited = [text for row, text in cells if text in _CITED_IMAGE.findall(row.question)]
    return len(set(cited)) > 1 and 2 * len(cited) > len(cells)


def _filled(name: str, asked: list[_Asked]) -> list[tuple[_Asked, str]]:
    return [(row, text) for row in asked if (text := passage_in(row.cells, name)) and text not in row.sent]


def _is_referred_to(name: str, asked: list[_Asked]) -> bool:
    """Return whether a fifth of the questions that have this cell mention its column, as "Summarise the note" does."""
    words = [word.removesuffix("s") for word in name.split("_") if word not in _COMMON_WORDS]
    words = [word for word in words if len(word) > 2 or not word.isascii()]
    mention = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, words))})(?:e?s)?(?![a-z])")
    filled = _filled(name, asked)
    return bool(words and filled) and 5 * sum(bool(mention.search(row.question)) for row, _ in filled) >= len(filled)


def _tells_key(name: str, asked: list[_Asked]) -> bool:
    filled = _filled(name, asked)
    telling = sum(
        bool(_STATES_ANSWER.search(text)) or (len(row.key) > 3 and row.key in text.casefold()) for row, text in filled
    )
    return 2 * telling > len(filled)


def _decides_key(name: str, asked: list[_Asked]) -> bool:
    """Return whether most rows with this cell send what another row sends, though the cell and the key differ."""
    filled, alike = _filled(name, asked), defaultdict(list)
    for row, text in filled:
        alike[row.sent, row.options].append((text, row.key))
    differing = [own for own in alike.values() if all(len(set(part)) > 1 for part in zip(*own, strict=True))]
    return 2 * sum(map(len, differing)) > len(filled)


def _is_the_case(name: str, asked: list[_Asked]) -> bool:
    """Return whether the cell tells the rows apart, or is usually longer than a question too short to tell a case."""
    if _ABOUT_THE_ROW.search(name):
        return False
    filled = _filled(name, asked)
    longer = sum(word_count(row.sent) < min(25, word_count(text)) for row, text in filled)
    return 2 * longer > len(filled) or _decides_key(name, asked)


def _without_role(check: str, names: list[str], kind: str, role: str, columns: Columns, blocks: bool) -> Check:
    subject = f"the column {names[0]} looks" if len(names) == 1 else f"the columns {', '.join(names)} look"
    message = (
        f"{subject} like {kind}{' that the questions need' if blocks else ''}, and would not be sent to the model. To send "
        f"{'it' if len(names) == 1 else 'them'}, set `columns.{role} = {_listed([*columns.roles[role], *names])}`; "
        f"to do without, `columns.ignore = {_listed([*columns.roles['ignore'], *names])}`."
    )
    return Check("rows", check, "error" if blocks else "warning", False, message)


def _listed(names: list[str]) -> str:
    return "[" + ", ".join(f'"{name}"' for name in names) + "]"


def _warning(name: str, message: str) -> Check:
    return Check("rows", name, "warning", False, message)
