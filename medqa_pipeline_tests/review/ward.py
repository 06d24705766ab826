"""A small study with known mistakes in its keys and its grading, and a reviewer's hands."""

import openpyxl

from medqa_pipeline_tests.study import OPTIONS, picture

FORMULA = "=SUM(1,2)"
# The key, and what the three models say. Models agree against the keys of c0, c1 and c2.
CHOICES = {"c0": "ABBB", "c1": "ACCC", "c2": "ADDD", **{f"c{n}": "AAAA" for n in range(3, 11)}, "c11": "AAAB"}
OPEN = {
    "o0": ("spleen", "The lien", "The  lien", "spleen"),
    "o1": ("liver", "kidney", "liver", FORMULA),
    "o2": ("yes", "no", "yes", "yes"),
    "o3": ("aorta", "aorta", "aorta", "<r>\x07 & </r>"),
}
MODELS = ("alpha-7b", "beta-9b", "gamma-3b")


def questions():
    blank = dict.fromkeys("ABCD", "")
    rows = [{"id": name, **dict(zip("ABCD", OPTIONS, strict=True)), "answer": own[0]} for name, own in CHOICES.items()]
    rows += [{"id": name, **blank, "answer": own[0]} for name, own in OPEN.items()]
    return [row | {"question": f"Case {n}: which is it?", "image": f"{n}.png"} for n, row in enumerate(rows)]


def configure(study, models=None, **exam):
    recorded = {name: {"provider": "recorded", "files": {"with_image": f"{name}.csv"}} for name in MODELS}
    study.configure(recorded | (models or {}), exam=exam)


def set_up(study):
    study.write_questions(questions())
    for n in range(len(questions())):
        study.write(f"{n}.png", picture(15 * n))
    for n, model in enumerate(MODELS, 1):
        replies = [{"item_id": name, "reply": own[n]} for name, own in (CHOICES | OPEN).items()]
        study.write_questions(replies, f"{model}.csv")
    configure(study)


def rows_of(path, title):
    head, *rows = openpyxl.load_workbook(path)[title].values
    return [dict(zip(head, row, strict=True)) for row in rows]


def fill(path, verdicts):
    """`verdicts` gives the cells Verdict and Correct key, by a row's reply, or on the sheet Keys by its item."""
    book = openpyxl.load_workbook(path)
    for sheet in (book["Keys"], book["Replies"]):
        head = [cell.value for cell in sheet[1]]
        for row in sheet.iter_rows(min_row=2):
            cells = dict(zip(head, row, strict=True))
            said = verdicts.get(" ".join(cells.get("Reply", cells["Item"]).value.split()), ())
            for name, value in zip(("Verdict", "Correct key"), said, strict=False):
                cells[name].value = value
    book.save(path)


VERDICTS = {
    "c0": ("Change", "b"),
    "c1": ("EXCLUDE ",),
    "c2": ("keep.",),
    "The lien": ("Correct",),
    FORMULA: ("No Answer",),
}
# Of 16 questions the rules credit 10, 12 and 10. One is excluded; c0 goes to all, and "The lien" to the first two.
CORRECTED = {"alpha-7b": 12 / 15, "beta-9b": 14 / 15, "gamma-3b": 11 / 15}


def figures(study, metric="accuracy_corrected"):
    pooled = "(draw, language, slice) = ('main', 'all', 'all')"
    return dict(study.sql(f"SELECT model, value FROM metrics WHERE metric = '{metric}' AND {pooled}"))
