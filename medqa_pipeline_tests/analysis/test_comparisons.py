import numpy as np
import pyarrow as pa

from medqa_pipeline.analysis.comparisons import comparison_rows, item_stats
from medqa_pipeline.analysis.draws import sides_of
from medqa_pipeline.core.scores import SUSPECT
from medqa_pipeline_tests.analysis.simulated import DECLINED, FAILED, items_of, scores_of
from medqa_pipeline_tests.study import questions, served


def tables(keys, said):
    return {model: scores_of(keys, letters) for model, letters in said.items()}


def sides(keys, said):
    return sides_of(items_of(keys), tables(keys, said))


def test_a_difference_made_of_refusals_vanishes_where_both_answered():
    said = {"a": "AAAB" * 10, "b": [*"AAAB" * 5, *[DECLINED] * 20]}
    [row] = comparison_rows(items_of("A" * 40), sides("A" * 40, said), {})
    assert row["difference"] == 0.375
    assert row["unanswered_a"] == 0
    assert row["unanswered_b"] == 0.5
    names = ("n_answered", "accuracy_answered_a", "accuracy_answered_b", "p_answered", "moved")
    assert [row[name] for name in names] == [20, 0.75, 0.75, 1, 0]


def test_a_protocol_is_compared_with_its_plain_self_in_a_family_of_its_own():
    said = {"m": "A" * 20, "m@p": "AB" * 10, "other": "AAAB" * 5}
    without, found = (comparison_rows(items_of("A" * 20), sides("A" * 20, said), plain) for plain in ({}, {"m@p": "m"}))
    *others, own = found
    assert others == without
    assert [own[name] for name in ("kind", "a", "b", "difference", "moved")] == ["protocol", "m@p", "m", -0.5, 0.5]
    assert own["p_adjusted"] == own["p_value"]


def stats(keys, said, plain=None):
    return item_stats(items_of(keys), tables(keys, said), plain or {}).to_pydict()


def test_item_stats_count_answers_and_put_agreement_against_the_key_first():
    by_item = ["BBB", "BCD", "ABB", ["B", DECLINED, FAILED], [FAILED] * 3, *["AAA"] * 20]
    found = stats("A" * 25, dict(zip("xyz", zip(*by_item, strict=True), strict=True)))
    assert found["models_answered"][:6] == [3, 3, 3, 1, 0, 3]
    assert found["models_right"][:6] == [0, 0, 1, 0, 0, 3]
    assert found["models_agreed"][:6] == [3, 1, 2, 1, 0, 0]
    assert [found["agreed_answer"][n] for n in (0, 2, 4, 5)] == ["B", "B", None, None]
    unanimous, scattered, split, alone, unknown, sound = found["suspicion"][:6]
    assert unknown is None
    assert 1 > unanimous > SUSPECT > max(alone, scattered, split)
    assert min(alone, scattered, split) > 0.5 > sound > 0


def test_guessers_and_a_models_own_protocols_do_not_outvote_good_models():
    keys, good = "ABCD" * 25, {"good": "ABCD" * 25, "better": "ABCD" * 25}
    guessers = {f"guess-{n}": "B" * 100 for n in range(9)}
    assert stats(keys, good | guessers)["suspicion"][0] < 0.2
    selves = {f"m@{n}": "B" + keys[1:] for n in range(9)}
    assert stats(keys, good | selves, dict.fromkeys(selves, "m"))["suspicion"][0] < 0.5


def test_a_control_has_no_vote_and_a_cases_questions_count_as_one_in_the_interval(study, server):
    study.write_questions(questions(40, case=lambda n: n // 10, answer=lambda n: "AB"[n // 20]))
    models, protocols = {"m": served(server, protocols=["blind"])}, {"blind": {"control": "options_only"}}
    study.configure(models, exam={"columns": {"cluster": "case"}}, protocols=protocols)
    assert study.steps() == []
    assert study.sql("SELECT DISTINCT models_answered FROM item_stats") == [(1,)]
    assert round(study.metric(column="ci_high - ci_low", where="model = 'm'"), 2) == 0.70  # Wilson, for 2 of 4.


def test_a_model_is_heard_once_and_with_the_image_where_it_saw_it():
    both = [scores_of("AA", "BB"), scores_of("AA", ["A", FAILED], condition="with_image")]
    found = item_stats(items_of("AA"), {"m": pa.concat_tables(both)}, {}).to_pydict()
    assert found["models_answered"] == [1, 1]
    assert found["models_right"] == [1, 0]
    assert item_stats(items_of("AA"), {}, {})["models_answered"].to_pylist() == [0, 0]


def test_planted_wrong_keys_come_first_among_models_of_mixed_skill():
    rng, letters = np.random.default_rng(0), np.array(list("ABCD"))
    truth, is_wrong = rng.integers(0, 4, 1000), np.arange(1000) < 50
    said = {
        f"m{n}": letters[np.where(rng.random(1000) < skill, truth, rng.integers(0, 4, 1000))]
        for n, skill in enumerate([0, 0, 0.2, 0.5, 0.7, 0.8, 0.8])
    }
    suspicion = np.array(stats(letters[(truth + is_wrong) % 4], said)["suspicion"])
    assert (suspicion[is_wrong, None] > suspicion[~is_wrong]).mean() > 0.98
