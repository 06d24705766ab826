"""Which column of a question table plays which role."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medqa_pipeline.benchmarks.base import RowError
from medqa_pipeline.benchmarks.table import keys
from medqa_pipeline.benchmarks.table.cells import text_in
from medqa_pipeline.benchmarks.table.options import listing_in, options_of
from medqa_pipeline.benchmarks.table.rows import Survey
from medqa_pipeline.core.items import LETTERS
from medqa_pipeline.inputs.tables import column_name

# Most telling first: where a table has several, the first that a row fills is used. Of the context, all are used.
USUAL_NAMES = {
    "id": "id item_id question_id qid index idx uid",
    "context": "context contexts vignette clinical_vignette case clinical_case case_text case_description case_report "
    "case_presentation case_vignette scenario passage abstract patient_note clinical_note contexto caso_clinico "
    "caso_clínico stem",
    "question": "question question_text qtext lead_in stem query prompt pregunta pergunta",
    "messages": "messages conversation conversations chat dialogue dialog turns history chat_history input",
    "rubric": "rubric rubrics rubric_items criteria grading_criteria marking_scheme must_have",
    "options": "options choices answer_options answer_choices option_texts opciones alternatives "
    "alternativas opções opcoes opzioni optionen 选项",
    "answer": "correct_option answer_letter correct_answer answer_key answer key correct answer_idx answer_index "
    "correct_index correct_idx ground_truth ground_truth_answer groundtruth_answer gold gold_answer solution target "
    "label respuesta resposta correct_answers answers",
    "accepted": "accepted accepted_answers acceptable_answers other_answers alternative_answers aliases synonyms",
    "image": "image images image_path image_paths image_file image_name img picture figure imagen",
    "language": "language lang q_lang idioma",
    "pair_id": "pair_id",
    "cluster": "cluster cluster_id case_id vignette_id",
    "unit": "unit units answer_unit",
    "tolerance": "tolerance numeric_tolerance",
    "lower": "lower lower_limit lower_bound",
    "upper": "upper upper_limit upper_bound",
    "ignore": "",
}
# These often mean something else, so they never stand in for another column's empty cell.
_DOUBTFUL = {"stem", "query", "prompt", "key", "correct", "solution", "target", "label", "answers", "history", "input"}
# A column with one of these roles' names that does not play the role may be a stratum.
_OFTEN_LABELS = ("context", "messages", "rubric")
_IF_PICTURES = ("file_name", "file_names", "filename", "image_filename", "image_files", "img_name", "img_path")
_EXPLANATION = re.compile(
    r"explanation|explicaci|rationale|justification|rubric|canary|^(exp|reasoning|(long|ideal|reference|model)_answer|cot(_content)?)$"
)
_OPTION_LIST = re.compile(r"option|choice|candidate|possible|alternativ|propos")
_OPTION = re.compile(r"(?:(?:option|opt|op|choice|answer|ans|alternative|opci[oó]n)_?)?([a-z])")
_NUMBERED_OPTION = re.compile(r"(?:option|opt|op|choice|answer|ans|alternative|ending|opci[oó]n)_?(\d\d?)")
NUMBERED_IMAGE = re.compile(r"(?:image|img)_?(\d+)")

Mapped = Mapping[Any, str | list[str]]


@dataclass(frozen=True)
class Columns:
    """`spare` are the columns that have no role. `prose` and `pictures` are those of them that look so."""

    roles: dict[str, list[str]]
    option_columns: list[str]
    strata: list[str]
    spare: list[str]
    prose: list[str]
    pictures: list[str]

    def by_role(self) -> dict[str, list[str]]:
        options = [name for name in dict.fromkeys([*self.option_columns, *self.roles["options"]]) if name]
        every = self.roles | {"options": options, "strata": self.strata}
        return {role: names for role, names in every.items() if names and role != "ignore"}


def as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def mapped_names(mapped: Mapped, role: str) -> list[str]:
    return [column_name(name) for name in as_list(mapped.get(role, []))]


def is_header(mapped: Mapped, names: list[str]) -> bool:
    def has(role: str) -> bool:
        return not set(names).isdisjoint(mapped_names(mapped, role) or USUAL_NAMES[role].split())

    # Options may carry the key.
    has_key = has("answer") or has("rubric") or (has("options") and "answer" not in mapped)
    return (has("question") or has("messages")) and has_key


def explains(name: str) -> bool:
    return _EXPLANATION.search(name) is not None


def recognise(survey: Survey, mapped: Mapped, strata: Sequence[str] | None, hub_images: Collection[str]) -> Columns:
    """Give each column its role. `hub_images` are the columns that the file itself declares to be images."""
    claimed = {name for role in mapped for name in mapped_names(mapped, role)}
    free = [name for name in survey.values if name not in claimed]
    usual = {role: [name for name in names.split() if name in free] for role, names in USUAL_NAMES.items()}
    roles = {role: [*names[:1], *(n for n in names[1:] if n not in _DOUBTFUL)] for role, names in usual.items()}
    roles |= {role: mapped_names(mapped, role) for role in mapped}
    roles["messages"] = roles["messages"] if "messages" in mapped else _chat_columns(survey, roles, usual)
    for role in ("question", "context"):
        roles[role] = [name for name in roles[role] if name not in roles["messages"]]
    if roles["messages"] and not roles["id"] and "prompt_id" in free and "id" not in mapped:
        roles["id"] = ["prompt_id"]
    if "context" not in mapped:
        cases = [
            name for name in free if name in usual["context"] and name not in roles["question"] + roles["messages"]
        ]
        # A column `case` may number the cases, or name their kind, instead of telling them.
        numbering = [name for name in cases if survey.has_ids(name) and name not in ("context", "stem")]
        roles["context"] = [n for n in cases if n not in numbering and not (n == "case" and survey.has_labels(n))]
        roles["cluster"] += [name for name in numbering if survey.values[name] and "cluster" not in mapped]
    if "image" not in mapped:
        roles["image"] = _image_columns(survey, free, usual["image"], hub_images)
    option_columns = roles["options"] if len(mapped_names(mapped, "options")) > 1 else _option_columns(free)
    if "options" in mapped and len(roles["options"]) < 2:
        option_columns = []
    lettered = {match[1]: name for name in option_columns if (match := _OPTION.fullmatch(name))}
    if lettered and "".join(sorted(lettered)).upper() == LETTERS[: len(option_columns)]:
        option_columns = [lettered[letter] for letter in sorted(lettered)]
    if "rubric" not in mapped:
        has_key = option_columns or roles["options"] or any(survey.values.get(name) for name in roles["answer"])
        # Beside a question's key, a rubric only explains it. Beside a conversation's rubric, an answer is a model answer.
        beats_key = roles["messages"] and not (option_columns or roles["options"] or "answer" in mapped)
        roles["rubric"] = [name for name in usual["rubric"] if not has_key or (beats_key and "rubric" in name)][:1]
    if roles["rubric"]:
        roles["answer"], roles["accepted"] = [], []
    elif not option_columns and not roles["options"] and "options" not in mapped:
        taken = {name for role in roles if role != "answer" for name in roles[role]}
        candidates = [name for name in free if name not in taken and not explains(name)]
        roles["options"] = [name for name in candidates if _holds_options(survey, name, roles)][:1]
        roles["answer"] = [name for name in roles["answer"] if name not in roles["options"]]

    named = [column_name(name) for name in strata or ()]
    used = {name for names in [*roles.values(), option_columns, named, usual["answer"]] for name in names}
    spare = [name for name in free if name not in used and not explains(name)]
    pictures = [name for name in spare if name in hub_images or survey.has_pictures(name)]
    prose = [name for name in spare if name not in pictures and survey.has_prose(name)]
    if roles["image"]:
        # A second usual name beside the first, such as `image_path` beside `image`, is the same picture again.
        pictures = [name for name in pictures if name not in (*usual["image"], *_IF_PICTURES)]
    taken = {*prose, *survey.nested, *(name for role in usual if role not in _OFTEN_LABELS for name in usual[role])}
    guessed = [name for name in spare if name not in taken and name not in hub_images and not survey.has_pictures(name)]
    return Columns(roles, option_columns, guessed if strata is None else named, spare, prose, pictures)


def _chat_columns(survey: Survey, roles: dict[str, list[str]], usual: dict[str, list[str]]) -> list[str]:
    """Return the first column of a usual name that holds messages. If no column holds a question, text will do."""
    named = [*usual["messages"], *roles["question"], *usual["question"], *roles["context"]]
    typed = [] if roles["question"] else [name for name in usual["messages"] if name not in _DOUBTFUL]
    return ([name for name in named if name in survey.messages] or typed)[:1]


def _holds_options(survey: Survey, name: str, roles: dict[str, list[str]]) -> bool:
    """Return whether a column of any name holds lists that flag their right entry, or that the keys point into."""
    if name not in survey.nested and not any(re.match(r"[\[{]|\(?[Aa1][.:)]", value) for value in survey.values[name]):
        return False
    answers = [other for other in roles["answer"] if other != name]
    # Beside a plain `answer`, a list of `answers` has other wordings of it.
    named_so = bool(_OPTION_LIST.search(name) or (name == "answers" and answers and answers[0].startswith("correct")))
    fits = []
    for cells in survey.sample:
        try:
            options, key = options_of(cells, [], [name]), text_in(cells, answers)
            by_label, by_text = keys.both_ways(key, options)
            labelled = options.labels is not LETTERS and all(len(label) < 3 for label in options.labels)
            if len(options.texts) < 2 or not (key or options.flagged):
                fits += [False] if options.texts else []
            elif options.flagged or (named_so and (by_text or key.isdigit())) or (labelled and by_text):
                fits.append(True)
            elif named_so or name == "answers" or labelled:
                fits.append(
                    bool(by_label)
                    and not (key.isdigit() and by_text)
                    and not listing_in(text_in(cells, roles["question"]))
                )
            else:
                fits.append(False)
        except RowError:
            fits.append(False)
    return 2 * sum(fits) > len(fits)


def _image_columns(survey: Survey, free: list[str], usual: list[str], hub_images: Collection[str]) -> list[str]:
    numbered = [name for name in free if NUMBERED_IMAGE.fullmatch(name)]
    if usual or numbered:
        return usual[:1] + numbered
    # Of two image features one may be a mask that gives the key away, so that is the user's to say.
    featured = [name for name in free if name in hub_images]
    return featured if len(featured) == 1 else [n for n in _IF_PICTURES if n in free and survey.has_pictures(n)][:1]


def _option_columns(names: Sequence[str]) -> list[str]:
    """Return the options' columns in order.

    One that is missing between two others is listed, so that it shows as empty.
    """
    numbered = {int(match[1]): name for name in names if (match := _NUMBERED_OPTION.fullmatch(name))}
    if len(numbered) > 1:
        return [numbered.get(n, "") for n in range(min(*numbered, 1), max(numbered) + 1)]
    lettered = {LETTERS.index(match[1].upper()): name for name in names if (match := _OPTION.fullmatch(name))}
    # A column named `n` or `x` is not the fourteenth or twenty-fourth option.
    count = next(n for n in range(len(LETTERS) + 1) if n not in lettered and n + 1 not in lettered)
    return [lettered.get(n, "") for n in range(count)] if count > 1 else []
