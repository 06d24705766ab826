"""A user's own expectations."""

import json

import pytest

from medqa_pipeline.config.reading import load_config
from medqa_pipeline.core.errors import ConfigError
from medqa_pipeline_tests.study import questions


def test_a_suite_saved_by_great_expectations_checks_items_and_source_columns(study):
    import great_expectations as gx

    expect = gx.expectations
    expected = [
        expect.ExpectColumnValuesToBeInSet(column="Ward", value_set=["ICU"], severity="warning"),
        expect.ExpectColumnValuesToBeBetween(column="year", min_value=2020),
        expect.ExpectColumnValueLengthsToBeBetween(column="question", max_value=100),
        expect.ExpectTableRowCountToEqual(value=4),
        expect.ExpectColumnValuesToNotBeNull(column="author", severity="warning"),
        expect.ExpectColumnMeanToBeBetween(column="question", min_value=1, severity="warning"),
        expect.ExpectCompoundColumnsToBeUnique(column_list=["Ward", "language"], severity="warning"),
    ]
    study.write("suite.json", json.dumps(gx.ExpectationSuite("mine", expectations=expected).to_json_dict()))
    study.write_questions(questions(3, Ward=["ICU", "ICU", "A&E"].__getitem__, year=lambda n: 2019 + n))
    study.configure(exam={"expectations": "suite.json"})
    error, failed = study.check()
    assert {name: check.blocks for name, check in failed.items()} == {
        "own_1": False, "own_2": True, "own_4": True, "own_5": True, "own_6": True, "own_7": False,
    }  # fmt: skip
    assert failed["own_1"].rows == ["q2 (questions.csv, line 4): A&E"]
    assert failed["own_2"].rows == ["q0 (questions.csv, line 2): 2019"]
    assert "there is no column author" in error
    assert "could not check" in failed["own_6"].message

    settings = load_config(study.config).benchmarks["exam"]
    (study.folder / "suite.json").unlink()
    assert type(settings).model_validate(settings.for_reading()) == settings


@pytest.mark.parametrize(
    ("suite", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "list of `expectations`"),
        ('{"expectations": [{"type": "x"}]}', "needs a `type` and `kwargs`"),
        ('{"expectations": [{"type": "x", "kwargs": {"row_condition": "1"}}]}', "row_condition"),
    ],
)
def test_a_file_that_is_no_suite_is_refused(study, suite, cause):
    study.write("suite.json", suite)
    study.configure(exam={"expectations": "suite.json"})
    with pytest.raises(ConfigError, match=cause):
        load_config(study.config)


@pytest.mark.parametrize(
    ("kind", "cause"), [("expect_wonders", "expect_wonders is unknown"), ("expect_column_to_exist", "column")]
)
def test_an_expectation_that_cannot_be_made_is_named(study, kind, cause):
    study.write("suite.json", json.dumps({"expectations": [{"type": kind, "kwargs": {}}]}))
    study.write_questions(questions(1))
    study.configure(exam={"expectations": "suite.json"})
    error, _ = study.check()
    assert "expectation 1 of your suite" in error
    assert cause in error
