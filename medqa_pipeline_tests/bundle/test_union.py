"""A merge adds facts, and never overrules what the study has decided."""

import pytest

from medqa_pipeline_tests.study import LONGEST, Study, key_of, questions, served

WARD = {"format": "table", "source": "ward.csv"}


@pytest.fixture
def ours(tmp_path):
    return Study(tmp_path / "ours")


@pytest.fixture
def theirs(tmp_path):
    return Study(tmp_path / "theirs")


def merge(ours, theirs, *options):
    assert theirs.medqa("bundle", "-o", theirs.folder / "b.zip", *options).status == 0
    said = ours.medqa("merge", theirs.folder / "b.zip")
    assert said.status == 0, said.text
    return said.text


def test_a_later_bundle_brings_its_new_corrections_and_ours_have_the_last_word(ours, theirs):
    theirs.write_questions(questions(6))
    theirs.configure(exam={"corrections": "verdicts.csv"})
    ours.write("medqa.toml", "")
    for count in (1, 4):
        theirs.write("verdicts.csv", "item,verdict\n" + "".join(f"q{n},exclude\n" for n in range(count)))
        theirs.steps()
        assert "Added corrections: exam" in merge(ours, theirs)
        assert ours.metric("accuracy_corrected", "n") == 6 - count
    ours.write_questions(questions(6))
    ours.write("own.csv", "item,verdict\nq0,keep\n")
    ours.configure(exam={"corrections": "own.csv"})
    assert ours.steps() == []
    assert ours.sql("SELECT verdict, count(*) FROM corrections GROUP BY 1 ORDER BY 1") == [("exclude", 3), ("keep", 1)]


def test_every_verdict_of_two_judged_samples_counts(ours, theirs, server):
    server.answer = lambda asked: "CORRECT" if asked.body["model"] == "judge" else f"hepar {asked.number}"
    models = {"m": served(server), "judge": served(server, model="judge", benchmarks=[])}
    for seed, study in enumerate((ours, theirs)):
        study.write_questions([{"id": n, "question": f"Case {n}: which organ?", "answer": "liver"} for n in range(20)])
        study.configure(models, exam={"judge": "judge"}, seed=seed)
        assert study.steps(limit=6) == []
    merge(ours, theirs)
    [(replies, verdicts)] = ours.sql("SELECT count(reply), count(judge) FROM scores")
    assert verdicts == replies > 6


@pytest.mark.parametrize("own_limit", [None, 8])
def test_a_merged_night_starts_no_spending_and_clears_no_alarm(ours, theirs, server, own_limit):
    server.answer = lambda asked: key_of(asked.number)
    for study in (ours, theirs):
        study.write_questions(questions(40))
        study.configure({"m": served(server)}, nightly={"repeats": 2})
    theirs.steps(limit=8 if own_limit is None else None)
    theirs.steps(label="z-theirs")
    if own_limit:
        ours.steps(limit=own_limit)
        server.answer = lambda asked: key_of(asked.number + 1)
        ours.steps(label="n0")
        assert ours.sql("SELECT verdict FROM drift") == [("drifted",)]
    merge(ours, theirs)
    assert (">drifted</span></a>" in (ours.data / "report.html").read_text()) == bool(own_limit)
    server.take()
    ours.steps(label="n1")
    assert len(server.asked) == (own_limit or 0)


@pytest.mark.parametrize("between", ["publish", "report"])
def test_a_private_benchmark_stays_private_when_its_section_is_removed_and_a_bundle_is_merged(ours, theirs, between):
    for study in (ours, theirs):
        study.write_questions(questions(2))
        study.write_questions(questions(2, question=lambda n: f"Case {n}: SECRET?"), "ward.csv")
    ours.configure(benchmarks={"ward": WARD})
    ours.steps()
    ours.configure(benchmarks={"ward": WARD | {"private": True}})
    assert ours.medqa(between).status == 0
    ours.configure()
    assert ours.medqa("report").status == 0
    assert "SECRET" not in (ours.data / "report.html").read_text()
    assert "SECRET" not in ours.medqa("export", "items").text
    # Even a bundle in which this very benchmark is public.
    theirs.configure(benchmarks={"ward": WARD})
    theirs.steps()
    merge(ours, theirs)
    assert ours.sql("SELECT private FROM benchmarks") == [(True,)]


def test_a_benchmark_that_came_as_private_is_public_only_once_its_section_says_so(ours, theirs):
    for study in (ours, theirs):
        study.write_questions(questions(2), "ward.csv")
    theirs.configure(benchmarks={"ward": WARD | {"private": True}})
    theirs.steps()
    ours.configure(benchmarks={"ward": WARD})
    merge(ours, theirs, "--include-private")
    ours.steps()
    assert ours.sql("SELECT private FROM benchmarks") == [(True,)]
    ours.configure({"longest": LONGEST}, {"ward": WARD | {"private": False}})
    ours.publish()
    assert ours.sql("SELECT private FROM benchmarks") == [(False,)]
