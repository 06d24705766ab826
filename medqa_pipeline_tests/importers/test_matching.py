"""Which item a saved reply is given to, and how its options were shown."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medqa_pipeline.core.errors import InputError
from medqa_pipeline.importers.matching import ShownOptions, as_prompted, normalised
from medqa_pipeline.importers.recorded import Placing, replies_in
from medqa_pipeline.importers.saved import SavedFile, SavedReply
from medqa_pipeline_tests.importers.logs import generated, lines, prompt, question
from medqa_pipeline_tests.study import OPTIONS


@pytest.fixture
def place(tmp_path):
    def placed(items, entries):
        usual = {"language": "en", "options": [], "context": None, "images": [], "system": None, "turns": None}
        rows = [usual | {"item_id": f"q{n}", "source_id": str(n)} | item for n, item in enumerate(items)]
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "items.parquet")
        placing = Placing(tmp_path / "items.parquet")
        saved = [SavedReply(f"row {n}", str(n), **one) for n, one in enumerate(entries)]
        placing.place([placing.match("file", "without_image", saved)])
        return {int(one.entry.reply): trial[0] for trial, one in placing.placed.items()}

    return placed


def logged(text, **more):
    return {"is_log": True, "texts": [text], "prompt": text} | more


def test_a_question_is_found_after_its_examples_and_never_by_a_logs_id(place):
    items = [{"question": question(n), "options": OPTIONS} for n in range(3)]
    assert place(items, [logged(prompt(0) + " A\n\n" + prompt(2), id="1"), logged(prompt(7), id="0")]) == {0: 2}


def test_an_option_is_not_taken_for_the_question_that_it_spells(place):
    items = [{"question": question(0), "options": OPTIONS}, {"question": "Sarcoidosis", "options": ["x", "y"]}]
    assert place(items, [logged(prompt(0)), logged(prompt(7))]) == {0: 0}


def test_other_options_make_another_question(place):
    items = [{"question": question(0), "options": OPTIONS}]
    for options in ([*OPTIONS, "Gout"], [*OPTIONS[:3], "Gout"], OPTIONS[:3]):
        assert place(items, [logged(prompt(0, options))]) == {}
        assert place(items, [logged(question(0), options=options)]) == {}
    assert place(items, [logged(question(0))]) == {0: 0}


def test_one_question_about_several_cases_or_images_needs_its_case_or_its_id(place):
    items = [{"question": "What is the anion gap?", "context": f"Sodium is 14{n}."} for n in range(2)]
    asked = [logged(f"Sodium is 14{n}.\nWhat is the anion gap?") for n in (1, 9)]
    assert place(items, asked) == {0: 1}
    assert place(items[:1], asked) == {}
    items = [{"question": "Is it normal?", "images": ["a"]}]
    assert place(items, [{"id": "7", "texts": ["Is it normal?"]}]) == {}
    assert place([*items, items[0] | {"images": ["b"]}], [logged("Is it normal?")]) == {}


def test_an_id_saved_as_a_float_is_the_whole_number_unless_an_item_has_it_as_written(place):
    items = [{"question": question(n), "source_id": name} for n, name in enumerate(["1", "2", "2.0"])]
    assert place(items, [{"id": "1.0"}, {"id": "2.0"}, {"id": "2.5"}]) == {0: 0, 1: 2}


def test_repeated_items_each_get_a_reply(place):
    assert place([{"question": question(0)}] * 2, [logged(question(0), id=name) for name in "ab"]) == {0: 0, 1: 1}


def test_the_rest_of_a_file_says_which_language_an_untranslated_question_is_in(place):
    texts = [("en", "Sildenafil:"), ("es", "Sildenafil:"), ("es", "¿Cuál?")]
    items = [{"language": language, "question": text} for language, text in texts]
    assert place(items, [logged("Sildenafil:"), logged("¿Cuál?")]) == {0: 1, 1: 2}


def test_a_row_with_the_items_own_options_goes_before_one_with_others(place):
    items, row = [{"question": "Which?", "options": ["sí", "no"]}], {"id": "0", "texts": ["Which?"]}
    assert place(items, [row | {"options": ["yes", "no"]}, row | {"options": ["sí", "no"]}]) == {1: 0}


OPTION = st.lists(st.sampled_from(["Vitamin", "B", "12", "5", ".5", "mg", "C", "(oral)"]), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(OPTION.map(" ".join), min_size=2, max_size=5, unique_by=normalised),
    st.sampled_from(["{}. {}\n", "({}) {} ", "{}) {}\n", "{}: {}\n"]),
    st.sampled_from(["ABCDE", "12345"]),
    st.randoms(use_true_random=False),
)
def test_any_order_of_options_is_read_back_from_the_prompt(options, form, labels, random):
    order = random.sample(range(len(options)), len(options))
    text = "".join(form.format(label, options[n]) for label, n in zip(labels, order, strict=False)) + "Answer:"
    assert as_prompted([normalised(option) for option in options], normalised(text)) == ShownOptions(
        order, labels == "12345"
    )


@pytest.mark.parametrize(
    ("pattern", "replies", "right"),
    [("*popularity*", 10, 0), ("*arc*", 5, 5), ("*pubmedqa*", 2, 2), ("mmlu*", 1, 0), ("samples*", 10, 0)],
)
def test_published_logs_are_read_with_their_own_verdicts(shared_data, pattern, replies, right):
    [path] = (shared_data / "logs").glob(f"*/{pattern}")
    entries = list(replies_in(SavedFile(path, path.name)))
    assert sum(bool(entry.reply and entry.texts[0] and entry.prompt) for entry in entries) == replies
    assert sum(entry.correct is True for entry in entries) == right


def saved(tmp_path, name, content, **settings):
    (tmp_path / name).write_text(content)
    return list(replies_in(SavedFile(tmp_path / name, name, **settings)))


@pytest.mark.parametrize(
    ("reply", "has_failed"),
    [
        ("Failed to obtain answer via API.", True),
        ("Failed to obtain answer. Rate limit", True),
        ("Fail to obtain answer", True),
        ("Fail to call the model", True),
        ("Fail to close", False),
        ("Fail to thrive", False),
        ("Failure to obtain consent", False),
    ],
)
def test_vlmevalkits_error_messages_are_failures_and_answers_like_them_are_not(tmp_path, reply, has_failed):
    [entry] = saved(tmp_path, "r.tsv", f"index\tA\tB\tprediction\n1\tFail to close\tOpen\t{reply}\n")
    assert (entry.reply is None) == has_failed


@pytest.mark.parametrize(
    ("by", "grading"), [("maj@3", (None, None)), ("consensus", (None, None)), ("score-first", ("B", True))]
)
def test_the_grading_of_a_vote_is_not_given_to_its_first_reply(tmp_path, by, grading):
    sample = generated(0, prompt(0), "", "B", True, by) | {"resps": [["It is C.", "It is B.", "It is B."]]}
    first, *_ = saved(tmp_path, "samples.jsonl", lines([sample]))
    assert (first.choice, first.correct) == grading


@pytest.mark.parametrize("more", [{}, {"arguments": [{"until": []}]}])
def test_a_log_like_the_harnesss_names_columns_and_is_read_with_them(tmp_path, more):
    content = lines([{"doc_id": 0, "doc": {}, "input": prompt(0), "resps": [["B"]]} | more])
    with pytest.raises(InputError, match="`columns = "):
        saved(tmp_path, "samples.jsonl", content)
    [entry] = saved(tmp_path, "samples.jsonl", content, columns={"question": "input", "reply": "resps"})
    assert entry.reply == "B"


@pytest.mark.parametrize(
    ("asked", "used"),
    [
        ([range(8, 14), range(10)], [False, True]),
        ([range(5), range(9, 30)], [True, False]),
        ([range(5), [*range(5, 10), *range(20, 70)]], [True, True]),
        ([[0, 1, *range(20, 50)], [2, *range(50, 80)]], [True, True]),
    ],
    ids=["shares items", "strays in", "is sampled", "all are sampled"],
)
def test_a_log_of_another_benchmark_is_not_used_for_the_questions_that_it_shares(tmp_path, asked, used):
    usual = {"language": "en", "options": [], "context": None, "images": [], "system": None, "turns": None}
    rows = [usual | {"item_id": f"q{n}", "source_id": str(n), "question": question(n)} for n in range(10)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "items.parquet")
    placing = Placing(tmp_path / "items.parquet")
    files = [
        placing.match("log", "without_image", [SavedReply("", str(file), **logged(question(n))) for n in numbers])
        for file, numbers in enumerate(asked)
    ]
    assert [reason is None for reason in placing.place(files)] == used


@pytest.mark.parametrize(
    ("listed", "fits"),
    [
        ([*OPTIONS[:3], "Astma"], True),
        (["Gout", *OPTIONS], False),
        (["Gout", *OPTIONS[:3]], False),
        ([*OPTIONS[:2], "Gout", OPTIONS[2]], False),
        (["w", "x", "y", "z"], False),
    ],
)
def test_a_row_with_the_items_id_is_kept_only_if_its_letters_mean_the_same(place, listed, fits):
    items = [{"question": "Which?", "options": OPTIONS}]
    assert bool(place(items, [{"id": "0", "texts": ["Which?"], "options": listed}])) == fits
