"""A row's options and their labels, such as `A:` and `(b)`: from columns, lists, records, or the question's own text."""

import ast
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table.cells import cell_text
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import Cells, column_name, text_of

_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдеж", "αβγδε", "אבגדה", "أبجده", "アイウエオ")
_LETTER = "[A-Za-zＡ-Ｚａ-ｚА-ЖΑ-Ε" + "".join(_ALPHABETS[1:]) + "]"
# "1.5 mg", "1: 100" and "A-wave" have no label.
_LABEL = (
    rf"(?P<open>[(（\[]?)(?:(?P<letter>{_LETTER})(?:\s?[.:)\]．：）、]|\s[-–]\s|\t)"
    r"|(?P<number>\d\d?)(?:\.?[)\]）、]|[.．]-?(?!\d)|(?:[:：]|\s[-–]\s)(?!\s*\d)))"
)
LABEL = re.compile(_LABEL + r"\s*")
_BARE = r"(?P<bare>[①-⑩]|(?<=\n)[A-J1-9](?= ))"
_IN_TEXT = re.compile(rf"(?<=[\s,;:?!，；。：？）\u3040-\u9fff])(?<!\d[:,])(?:{_LABEL}|{_BARE})\s*")
_SPECIES = re.compile(r"[A-Z]\. ?[a-z]")
_COMBINATION = re.compile(r"[A-Z](、[A-Z])+|\d(、\d)+")  # "2、3" names two statements.
_HEADING = re.compile(r"(?i)(?:(?:answer )?(?:choices|options)|opciones|opções|选项)\s*[:：]?\s*$")
_NEXT_LABEL = re.compile(r"[\s,;.，；。]*" + LABEL.pattern)
_LINE_END = re.compile(r"[ \t.;。]*(?:\r?\n|$)")
_TEXT_FIELDS = ("text", "content", "value", "atext", "option_text", "answer_text", "option", "answer", "choice")
_LABEL_FIELDS = ("label", "letter", "key", "id", "aid", "option")
_FLAG_FIELDS = ("correct", "is_correct", "iscorrect", "is_right", "is_answer", "is_true", "correcta", "right")
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


class OptionLabel(NamedTuple):
    """A label in a text. `place` counts from 0. `style` is how the first label would be spelled, such as `(a)`."""

    name: str
    place: int
    style: str
    start: int
    end: int


class Labelled(NamedTuple):
    """Options in their labels' order. `reordered` says that they were written in another."""

    labels: list[str]
    texts: list[str]
    reordered: bool = False


def _label(match: re.Match[str]) -> OptionLabel:
    written = match["letter"] or match["number"] or match["bare"]
    name = unicodedata.normalize("NFKC", written)
    if name.isdigit():
        place, first = int(name) - 1, "1"
    else:
        alphabet = next(own for own in _ALPHABETS if name.lower() in own)
        place, first = alphabet.index(name.lower()), alphabet[0].upper() if name.isupper() else alphabet[0]
    style = "".join(unicodedata.normalize("NFKC", match[0].replace(written, first)).split())
    return OptionLabel(name, place, style, *match.span())


def _are_a_series(labels: Sequence[OptionLabel], gaps: int) -> bool:
    """Return whether the labels are distinct, of one kind, and consecutive.

    A series from the first label may have `gaps`.
    """
    places = sorted({label.place for label in labels})
    if len(places) < max(2, len(labels)) or len({label.name.isdigit() for label in labels}) > 1:
        return False
    if places[0] > 0:
        return len(places) > 2 and [label.place for label in labels] == list(range(places[0], places[0] + len(places)))
    return places[-1] - places[0] < len(places) + gaps


def _sorted(labels: Sequence[OptionLabel], texts: Sequence[str]) -> Labelled:
    order = sorted(range(len(labels)), key=lambda n: labels[n].place)
    return Labelled([labels[n].name for n in order], [texts[n] for n in order], order != sorted(order))


def own_labels(options: Sequence[str], wrapped: bool = False) -> Labelled | None:
    """Split options from the labels that they begin with. If they are `wrapped`, a line may continue the one before."""
    if not options or not LABEL.match(options[0]) or all(map(_COMBINATION.fullmatch, options)):
        return None
    found = {n: _label(match) for n, text in enumerate(options) if (match := LABEL.match(text))}
    alike = {n: label for n, label in found.items() if label.style == found[0].style}
    mixed = {n: label for n, label in found.items() if n in alike or not _SPECIES.match(options[n])}
    tries = ((mixed, 0), (alike, 2)) if wrapped else ((found, 2),)
    labels = next((own for own, gaps in tries if _are_a_series(list(own.values()), gaps)), None)
    if labels is None or (len(labels) < len(options) and not wrapped):
        return None
    ends = [*list(labels)[1:], len(options)]
    texts = [
        " ".join([options[n][label.end :], *options[n + 1 : end]]).strip()
        for (n, label), end in zip(labels.items(), ends, strict=True)
    ]
    return _sorted(list(labels.values()), texts) if all(texts) else None


def look_like_species(options: Sequence[str]) -> bool:
    """Return whether what seem labels may be initials, as in A. baumannii, B. cereus and C. difficile."""
    initials = "".join(option[0] for option in options if re.match(r"[A-Z]\. ?[A-Za-z]", option))
    return all(map(_SPECIES.match, options)) or (len(initials) == len(options) and not LETTERS.startswith(initials))


def listing_in(question: str, usual_count: int = 0) -> tuple[str, Labelled] | None:
    """Split a question into its stem and the last list of labelled options in it.

    `usual_count`, the number of options that the table's questions have, settles whether a last "5." is a label.
    """
    question, styles = re.sub(r"\r+\n?", "\n", question), defaultdict(list)
    for label in map(_label, _IN_TEXT.finditer(question)):
        styles[label.style].append(label)
    lists = [own for labels in styles.values() if (own := _list_of(question, labels, usual_count))]
    # A list may also come before the options, as numbered statements do, or lie inside them.
    lists = [own for own in lists if not any(_lies_in(styles[own[0].style], own, other) for other in lists)]
    if not lists:
        return None
    labels = max(lists, key=lambda own: own[0].start)
    ends = [label.start for label in labels[1:]] + [len(question)]
    texts = [question[label.end : end].strip().rstrip(",;，；") for label, end in zip(labels, ends, strict=True)]
    # An instruction may follow, after an empty line or on a line that starts a sentence.
    wraps = any("\n" in text for text in texts[:-1])
    texts[-1], *after = re.split(r"\n\s*\n" if wraps else r"\n\s*\n|\n(?=[A-Z])", texts[-1], maxsplit=1)
    stem = _without_heading(question[: labels[0].start])
    if not stem or not all(texts):
        return None
    return "\n".join([stem, *after]).strip(), _sorted(labels, [" ".join(text.split()) for text in texts])


def _lies_in(alike: list[OptionLabel], inner: list[OptionLabel], outer: list[OptionLabel]) -> bool:
    """Return whether a list is part of another's options. `alike` are all labels of its style."""
    if inner[0].start <= outer[0].start:
        return False
    return inner[0].start == outer[-1].end or any(
        outer[0].start < label.start < outer[-1].start for label in alike if label.place == 0
    )


def _list_of(question: str, labels: list[OptionLabel], usual_count: int) -> list[OptionLabel]:
    """Choose among labels of one style. Some are none, as in "1. Diabetes type 2. 2. Gout"."""
    ranks = {label: _rank(question, label) for label in labels}
    lines = [label for label in labels if ranks[label] == 2]
    runs = [lines] if _are_a_series(lines, 2) and min(label.place for label in lines) <= 0 else []
    ends = {label.end for label in labels}
    firsts = [label for label in labels if label.place == 0 and label.start not in ends]
    for first in firsts[-5:]:
        run = [first]
        # A second list starts again from the first label, as clearly as this one.
        end = next(
            (o.start for o in firsts if o.start > first.start and ranks[o] >= max(1, ranks[first])), len(question)
        )
        while following := [
            o for o in labels if o.place == len(run) and run[-1].end < o.start < end and o.end < len(question)
        ]:
            run.append(max(following, key=lambda o: (ranks[o], not _SPECIES.match(question, o.start))))
        if len(run) > 2 and len(run) != usual_count and not ranks[run[-1]] and all(ranks[o] for o in run[1:-1]):
            run.pop()
        runs += [run] if len(run) > 1 else []
    last = max((run[0].start for run in runs), default=0)
    overlapping = [run for run in runs if run[-1].start >= last]
    return max(overlapping, key=lambda run: (len(run), ranks[run[0]], run[0].start), default=[])


def _rank(question: str, label: OptionLabel) -> int:
    """Rank how clearly it is a label: 2 at the start of a line, 1 after punctuation or in brackets, else 0."""
    before = question[max(0, label.start - 20) : label.start].rstrip(" \t\xa0")
    if not before or before[-1] == "\n":
        return 2
    return int(before[-1] in ".,;:?!)，；。：？）" or label.style[0] in "([")


def without_listing(question: str, options: Sequence[str]) -> str:
    """Return the question without a list of exactly these options that runs to the end of a line."""
    if len(options) < 2 or options[-1] not in question:
        return question
    for first in re.finditer(r"(?<![A-Za-z0-9])(?=[(（\[]?[AaＡ1])" + _LABEL, question):
        end = first.start()
        for place, option in enumerate(options):
            label = _NEXT_LABEL.match(question, end)
            if not label or _label(label).place != place or not question.startswith(option, label.end()):
                break
            end = label.end() + len(option)
        else:
            if (before := _without_heading(question[: first.start()])) and (line_end := _LINE_END.match(question, end)):
                return f"{before}\n{question[line_end.end() :].strip()}".strip()
    return question


def _without_heading(stem: str) -> str:
    """Remove "Options:" where it stands on a line of its own or after a sentence."""
    stem = stem.rstrip()
    if (heading := _HEADING.search(stem)) and re.search(r"[\n.?!。？]\s*$", stem[: heading.start()]):
        return stem[: heading.start()].rstrip()
    return stem


class _Lines(list[str]):
    """The lines of one cell, where an option may run on to the next."""


class Options(NamedTuple):
    """Options in the order that they are asked in.

    `written` has them as the file does, with any labels of their own. `labels` is what a key may call them, and
    `other_labels` too, where a column or mapping and the texts both label them. `flagged` is the key that they carry.
    `by_position` says that only their order gives them letters.
    """

    texts: Sequence[str] = ()
    written: Sequence[str] = ()
    labels: Sequence[str] = LETTERS
    other_labels: Sequence[str] = ()
    reordered: bool = False
    flagged: str = ""
    by_position: bool = False


def options_of(cells: Cells, letter_columns: Sequence[str], list_columns: Sequence[str]) -> Options:
    """Read the options from one column each, or else from the first filled column that holds them all."""
    texts = [cell_text(cells.get(name), name) for name in letter_columns]
    while texts and not texts[-1]:
        texts.pop()
    if texts:
        return _unlabelled(texts, LETTERS)
    value: Any = next((cells[name] for name in list_columns if text_of(cells.get(name))), [])
    if isinstance(value, str):
        value = _parse_options(value.strip())
    if isinstance(value, dict) and value and all(isinstance(flag, bool) for flag in value.values()):
        value = [{"text": text, "correct": flag} for text, flag in value.items()] if max(map(len, value)) > 1 else value
    elif isinstance(value, dict) and value and all(isinstance(inner, dict) for inner in value.values()):
        value = [{"label": label} | record for label, record in value.items()]
    elif isinstance(value, dict) and isinstance(value.get("text"), list):
        lists = {name: inner for name, inner in value.items() if isinstance(inner, list) and inner}
        value = [dict(zip(lists, fields, strict=True)) for fields in zip(*lists.values(), strict=False)]
    if isinstance(value, list) and value and all(isinstance(option, dict) for option in value):
        return _from_records([{column_name(str(name)): field for name, field in own.items()} for own in value])
    if isinstance(value, dict):
        return _from_mapping(value)
    if not isinstance(value, list) or any(isinstance(text, list | dict) for text in value):
        raise RowError("the options are neither a list of texts nor a mapping from label to text")
    texts = [text_of(text) for text in value]
    # In a real list, an entry after the last label is more likely an option that lacks one.
    return _unlabelled(texts, None, wrapped=isinstance(value, _Lines) or bool(texts and LABEL.match(texts[-1])))


def _unlabelled(written: list[str], labels: Sequence[str] | None, wrapped: bool = False) -> Options:
    """Take off the options' own labels. `labels` are those of their columns or their mapping."""
    own = own_labels(written, wrapped)
    if own is None or (labels and own.reordered and own.labels[0].isdigit()):
        return Options(written, written, labels or LETTERS, by_position=not labels)
    others = () if own.reordered else labels or (LETTERS if own.labels[0].isdigit() else ())
    return Options(own.texts, written, own.labels, others, own.reordered)


def _from_mapping(mapping: dict[Any, Any]) -> Options:
    filled = {str(label).strip(): text_of(text) for label, text in mapping.items() if text is not None}
    labels = sorted(filled, key=_label_order)
    while labels and not filled[labels[-1]]:
        labels.pop()
    return _unlabelled([filled[label] for label in labels], labels)


def _label_order(label: str) -> tuple[int, str]:
    return len(label), label.upper()


def _from_records(records: list[dict[str, Any]]) -> Options:
    """Read options such as {"letter": "A", "content": "Gout"} and {"text": "Gout", "correct": true}."""
    fields = {name for record in records for name in record}
    text = next((name for name in _TEXT_FIELDS if name in fields), None)
    if text is None:
        raise RowError(f"the options are records with none of the fields {', '.join(_TEXT_FIELDS[:3])}; rename one")
    named = ([text_of(record.get(name)) for record in records] for name in _LABEL_FIELDS if name != text)
    labels = next((own for own in named if len(set(own)) == len(own) and all(0 < len(n) < 3 for n in own)), None)
    flag = next((name for name in _FLAG_FIELDS if name in fields), "")
    flags = [_FLAGS.get(text_of(record.get(flag)).lower().replace("null", "")) for record in records]
    if None in flags:
        raise RowError(f"an option's field {flag} is neither true nor false")
    texts = [text_of(record.get(text)) for record in records]
    options = _from_mapping(dict(zip(labels, texts, strict=True))) if labels else _unlabelled(texts, None)
    right = [own for own, is_right in zip(texts, flags, strict=True) if is_right]
    if options.reordered:
        right = [LABEL.sub("", own, count=1) for own in right]
    lettered = zip(LETTERS, options.texts if options.reordered else options.written, strict=False)
    return options._replace(flagged=",".join(letter for letter, own in lettered if own in right))


def _parse_options(text: str) -> Any:
    if text.startswith(("[", "{")):
        try:
            tree = ast.parse(text, mode="eval").body
            return _literal(tree, text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    if not text.startswith(("[", "{")) or LABEL.match(text):
        lines = [part.strip() for part in re.split(r"\n" if "\n" in text else r"\|", text)]
        # Options may share a line, or have labels without punctuation.
        stem, listed = listing_in(f"?\n{text}") or ("", None)
        if (
            listed
            and stem == "?"
            and (len(listed.texts) > len(lines) or (len(listed.texts) < len(lines) and not LABEL.match(text)))
        ):
            return dict(zip(listed.labels, listed.texts, strict=True))
        if len(lines) > 1:
            return _Lines(filter(None, lines) if "\n" in text else lines)
    raise RowError('the options cannot be told apart; write them as ["one", "two"], or in the columns A, B, ...')


def _literal(node: ast.expr | None, text: str) -> Any:
    """Read a JSON or Python list or mapping. Numbers and bare words keep their spelling."""
    if isinstance(node, ast.List):
        return [_literal(inner, text) for inner in node.elts]
    if isinstance(node, ast.Dict):
        return {_literal(key, text): _literal(value, text) for key, value in zip(node.keys, node.values, strict=True)}
    written = ast.get_source_segment(text, node) if node else None
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        # numpy prints a list without commas, which Python would read as one long string.
        if not re.fullmatch(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", written or "", re.DOTALL):
            raise ValueError(written)
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16").replace("\\/", "/")
    return written
