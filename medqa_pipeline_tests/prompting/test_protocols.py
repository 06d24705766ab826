"""Models under protocols, against servers whose behaviour is known."""

import base64
import io
import re
import shutil
from collections import Counter

import pytest
from PIL import Image

from medqa_pipeline.core.items import ChoiceKey, Item, Question
from medqa_pipeline.prompting.examples import leaking_examples
from medqa_pipeline_tests.prompting.test_prompts import SHADES, shown
from medqa_pipeline_tests.study import LONGEST, OPTIONS, key_of, picture, questions, served

COUNT = 24


def under(study, server, protocols, exam=None, **model):
    study.configure({"m": served(server, protocols=list(protocols), **model)}, exam=exam, protocols=protocols)


def accuracies(study, metric="accuracy"):
    pooled = "(draw, language, slice) = ('main', 'all', 'all')"
    return dict(study.sql(f"SELECT model, value FROM metrics WHERE metric = '{metric}' AND {pooled}"))


def against_plain(study, *columns):
    rows = study.sql(f"SELECT a, {', '.join(columns)} FROM comparisons WHERE kind = 'protocol' AND b = 'm'")
    return {name: tuple(figures) for name, *figures in rows}


def warnings(study):
    return set(study.sql("SELECT model, name FROM checks WHERE NOT passed AND model IS NOT NULL"))


def letter_of(option, asked):
    return re.search(rf"([A-D])\. {option}", asked.text)[1]


def with_pictures(study):
    """Two questions on each picture, whose shade is the number of its case."""
    for case in range(COUNT // 2):
        study.write(f"{case}.png", picture(case))
    study.write_questions(questions(COUNT, image=lambda n: f"{n // 2}.png"))


IMAGE_CONTROLS = {"swapped": {"control": "swapped_image"}, "blank": {"control": "blank_image"}}


def test_image_controls_take_all_from_a_model_that_looks_and_nothing_from_one_that_does_not(study, server):
    def answer(asked):
        sees_its_own = SHADES.get(asked.images[0].partition(",")[2]) == asked.number // 2
        return key_of(asked.number + (asked.body["model"] == "m" and not sees_its_own))

    server.answer = answer
    with_pictures(study)
    models = {name: served(server, model=name, protocols=list(IMAGE_CONTROLS)) for name in ("m", "blind")}
    study.configure(models, protocols=IMAGE_CONTROLS)
    assert study.medqa("run").status == 0
    assert accuracies(study) == {"m": 1, "m@swapped": 0, "m@blank": 0, "blind": 1, "blind@swapped": 1, "blind@blank": 1}
    assert against_plain(study, "difference", "n") == {"m@swapped": (-1, COUNT), "m@blank": (-1, COUNT)}
    [blank] = {url for asked in server.asked for url in asked.images if url.partition(",")[2] not in SHADES}
    with Image.open(io.BytesIO(base64.b64decode(blank.partition(",")[2]))) as image:
        assert image.size == (32, 24)
        assert len(image.getcolors()) == 1
    assert study.sql("SELECT model, base_model, protocol, control FROM models WHERE base_model = 'm' ORDER BY 1") == [
        ("m", "m", None, None),
        ("m@blank", "m", "blank", "blank_image"),
        ("m@swapped", "m", "swapped", "swapped_image"),
    ]


def test_shuffling_moves_the_answers_of_a_model_that_goes_by_place(study, server):
    protocols = {"shuffled": {"control": "shuffled_options"}}
    study.write_questions(questions(COUNT))
    server.answer = lambda asked: letter_of(OPTIONS[asked.number % 4], asked)
    under(study, server, protocols, {"circular": True})
    assert study.steps() == []
    assert accuracies(study) == accuracies(study, "accuracy_circular") == {"m": 1, "m@shuffled": 1}
    assert against_plain(study, "moved") == {"m@shuffled": (0,)}

    server.take()
    server.answer = lambda asked: "A"
    under(study, server, protocols, model="first-place")
    assert study.steps() == []
    assert len(server.asked) == 2 * COUNT
    moved = sum(letter_of(OPTIONS[0], asked) != "A" for asked in server.asked)
    assert moved > COUNT / 2
    assert against_plain(study, "moved") == {"m@shuffled": (pytest.approx(moved / COUNT),)}


def test_options_only_shows_what_the_options_give_away(study, server):
    """A third of the keys are marked. The model knows every question, and without one it goes by the mark."""
    rows = questions(COUNT, context=lambda n: f"Patient {n} has had a dry cough for three weeks, and no fever.")
    for n, row in enumerate(rows):
        row[key_of(n)] += " (typical)" * (n % 3 == 0)
        row[key_of(n + 1)] += f" of type {n}"
    study.write_questions([*rows, rows[0] | dict.fromkeys("ABCD", "") | {"id": "open", "answer": "spleen"}])

    def answer(asked):
        marked = re.search(r"([A-D])\. \w+ \(typical", asked.text)
        return key_of(asked.number) if "Case" in asked.text else marked[1] if marked else "I cannot tell."

    server.answer = answer
    under(study, server, {"bare": {"control": "options_only"}})
    assert study.steps() == []
    assert sum("Case" not in asked.text and "Patient" not in asked.text for asked in server.asked) == COUNT
    assert study.outcomes("model = 'm@bare'") == {"correct": 8, "no_answer": 16, "not_asked": 1}
    assert ("m@bare", "no_options") in warnings(study)


def test_samples_are_real_draws_with_a_vote_and_more_ask_only_the_new(study, server):
    """Of each five replies to a question, three are right, or two for every fourth question."""
    seen = Counter()

    def answer(asked):
        seen[asked.number] += 1
        return key_of(asked.number + (seen[asked.number] > (3 if asked.number % 4 else 2)))

    server.answer = answer
    study.write_questions(questions(COUNT))
    for samples, asks in ((3, 3), (5, 2), (5, 0)):
        study.configure({"m": served(server, temperature=0.7, samples=samples)})
        assert study.steps() == []
        assert len(server.take()) == asks * COUNT
    assert study.metric("accuracy_vote") == 0.75
    assert study.metric("accuracy_mean") == pytest.approx(0.75 * 0.6 + 0.25 * 0.4)
    assert study.metric("accuracy_mean", "n") == COUNT
    assert study.metric("accuracy_sd") > 0
    assert study.sql("SELECT DISTINCT confidence_source FROM scores WHERE draw = 'main'") == [("votes",)]


def test_night_reuses_samples_as_its_repeats(study, server):
    study.write_questions(questions(8))
    study.configure({"m": served(server, temperature=0.7, samples=3)})
    assert study.steps() == []
    assert len(server.take()) == 3 * 8
    assert study.steps(label="monday") == []
    assert len(server.take()) == 2 * 8
    draws = dict(study.sql("SELECT draw, count(*) FROM scores GROUP BY 1"))
    assert draws == dict.fromkeys(["main", "main+1", "main+2", "main+3", "monday"], 8)
    assert study.sql("SELECT verdict FROM drift") != []


def test_draws_that_cannot_differ_are_pointed_out(study, server, capsys):
    study.write_questions(questions(4))
    warm = served(server, temperature=0.7)
    study.configure({"one": warm, "two": warm, "cold": served(server, samples=2), "voting": warm | {"samples": 2}})
    assert study.steps() == []
    assert warnings(study) == {("two", "own_replies")}
    assert re.findall(r"(\w+): its 2 samples will hardly differ", capsys.readouterr().out) == ["cold"]


def worked(count, **more):
    return [row | {"id": f"w{n}", "question": f"Worked {n}?"} for n, row in enumerate(questions(count, **more))]


def examples_in(asked):
    *turns, _ = asked.body["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2)
    return [(shown(question), shown(answer)) for question, answer in zip(turns[::2], turns[1::2], strict=True)]


STEM = "A man of sixty wakes with a red, tender big toe. Which diagnosis fits?"


def leaks_into(example, scored):
    example, scored = (
        Item(name, Question(text, ("Gout", "Lupus"), "en"), ChoiceKey("A"), cluster=name, pair_id=name)
        for name, text in (("example", example), ("scored", scored))
    )
    return bool(leaking_examples([example], [scored]))


@pytest.mark.parametrize(
    "form",
    [
        *("23. {}", "23) {}", "(23) {}", "23 {}", "23.{}", "Q23: {}", "Question 23 - {}", "#23 {}", "**4.2b.** {}"),
        *("第２３题 {}", "Pregunta 23.- {}", "[MIR 2019] {}", "Rheumatology: {}", "{} (2 marks)", "3. {} Choose one."),
    ],
)
def test_a_copy_with_a_number_or_a_heading_is_no_example(form):
    assert leaks_into(form.format(STEM), STEM)
    assert leaks_into(STEM, form.format(STEM))
    assert leaks_into(form.format(STEM), f"7. {STEM}")


@pytest.mark.parametrize(
    "form", ["{}-year-old with a hot toe: which is it?", "{}.5 mg was given for what?", "Case {}: which is it?"]
)
def test_questions_that_differ_in_a_number_that_counts_are_no_copies(form):
    assert not leaks_into(form.format(20), form.format(60))


def test_examples_come_with_their_images_and_keys_and_share_nothing_with_what_is_scored(study, server, capsys):
    for shade in range(20):
        study.write(f"{shade}.png", picture(shade))
    note = "A woman of 40 has had a dry cough for three weeks."
    scored = questions(6, image=lambda n: f"{n}.png", pair_id=lambda n: f"p{n}", context=lambda n: "" if n else note)
    pool = worked(10, image=lambda n: f"{n + 10}.png", pair_id=lambda n: f"other{n}", context=lambda n: "")
    pool[6] |= {"question": "CASE 2 - which is it", "image": "2.png"}
    pool[7]["pair_id"], pool[8]["context"], pool[9]["image"] = "p3", note, "4.png"
    study.write_questions(scored)
    study.write_questions(pool, "worked.csv")
    study.configure({"m": served(server, shots=3)}, exam={"examples": "worked.csv"})
    assert study.steps() == []
    assert "6 examples can be used" in capsys.readouterr().out
    first = {asked.number: examples_in(asked) for asked in server.take()}
    for examples in first.values():
        numbers = [int(re.search(r"Worked (\d)", question)[1]) for question, _ in examples]
        assert len(set(numbers)) == 3
        assert max(numbers) < 6
        assert [(question[:4], answer) for question, answer in examples] == [
            (f"[{n + 10}]", key_of(n)) for n in numbers
        ]
    assert study.sql("SELECT benchmark FROM benchmarks") == [("exam",)]
    assert study.sql("SELECT count(*) FROM lineage WHERE upstream = 'exam/examples'") == [(1,)]

    study.write_questions([*scored, scored[1] | {"id": "new", "question": "Case 9?", "pair_id": "p9"}])
    assert study.steps() == []
    assert len(server.take()) == 1
    study.configure({"m": served(server, shots=3)}, exam={"examples": "worked.csv"}, seed=1)
    assert study.steps() == []
    assert any(examples_in(asked) != first.get(asked.number) for asked in server.take() if asked.number < 6)


def test_examples_come_from_a_split_in_the_question_s_language(study, server):
    language = {"language": lambda n: ("en", "es")[n % 2]}
    rows = questions(4, split=lambda n: "test", **language) + worked(8, split=lambda n: "train", **language)
    study.write_questions(rows)
    under(study, server, {"two": {"shots": 2, "prompt": "native-v1"}}, {"examples": "train"})
    assert study.medqa("run", "--dry-run").status == 0
    assert server.asked == []
    assert study.medqa("run").status == 0
    assert Counter(len(examples_in(asked)) for asked in server.asked) == {0: 4, 2: 4}
    for asked in server.asked:
        assert all(question.split(":")[0] == asked.text.split(":")[0] for question, _ in examples_in(asked))


@pytest.mark.parametrize(
    ("exam", "expected"),
    [
        ({}, "benchmarks.exam.examples"),
        ({"examples": "questions.csv"}, "4 share a question with what is scored"),
        ({"examples": "gone.csv"}, "gone.csv"),
    ],
)
def test_without_examples_only_the_model_that_needs_them_fails(study, server, exam, expected):
    study.write_questions(questions(4))
    under(study, server, {"two": {"shots": 2}}, exam)
    [error] = study.steps()
    assert expected in error
    assert study.outcomes("model = 'm@two'") == {"not_asked": 4}
    assert len(server.asked) == 4


def test_protocols_are_published_again_with_no_source_and_no_section(study, server):
    study.write_questions(questions(4))
    study.write_questions(worked(4), "worked.csv")
    protocols = {"two": {"shots": 2}, "mixed": {"control": "shuffled_options", "samples": 2}}
    under(study, server, protocols, {"examples": "worked.csv"})
    assert study.steps() == []
    tables = ("scores", "metrics", "comparisons", "models")
    before = [study.sql(f"FROM {table} ORDER BY ALL") for table in tables]
    for name in ("questions.csv", "worked.csv", "data/metrics.duckdb"):
        (study.folder / name).unlink()
    shutil.rmtree(study.data / "derived")
    study.configure({}, exam={"examples": "worked.csv"}, seed=5)
    assert study.publish() == []
    assert [study.sql(f"FROM {table} ORDER BY ALL") for table in tables] == before


@pytest.mark.parametrize(
    ("model", "protocols", "expected"),
    [
        (LONGEST | {"protocols": ["vot"]}, {"vote": {"samples": 3}}, "names the protocol vot, which has no section"),
        (LONGEST | {"protocols": ["warm"]}, {"warm": {"temperature": 1}}, "m@warm: `temperature` means nothing"),
        (LONGEST, {"five": {"shot": 5}}, "protocols.five.shot: unknown setting; did you mean `shots`?"),
        (LONGEST, {"other": {"model": "x"}}, "`model` belongs in the model's own section"),
        (LONGEST | {"protocol": "five"}, {"five": {"shots": 5}}, 'write protocols = ["five"]'),
        (LONGEST | {"control": "blank"}, {}, "'blank_image'"),
        ({"provider": "recorded", "files": {"with_image": "a.csv"}, "shots": 5}, {}, "replies that are recorded"),
        (LONGEST, {"p": {"prompt": {"Spanish": "{question}"}}}, "by a code such as `es`"),
    ],
)
def test_protocol_that_cannot_work_is_refused(study, model, protocols, expected):
    study.configure({"m": model}, protocols=protocols)
    said = study.medqa("run")
    assert said.status != 0
    assert expected in " ".join(said.text.split())
