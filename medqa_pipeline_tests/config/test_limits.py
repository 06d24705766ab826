"""A configuration past any sensible size is refused, with no traceback."""

import pytest

MODEL = '[models.m]\nprovider = "openai"\nmodel = "m"\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed = " + "9" * 5000, "thousands of digits"),
        ("seed = 0x" + "f" * 5000, "too large"),
        (MODEL + "max_tokens = " + "9" * 30, "models.m.max_tokens holds a number that is too large"),
        ("seed = " + "[" * 5000 + "]" * 5000, "too deeply"),
        (MODEL + "extra = " + "{a = " * 5000 + "1" + "}" * 5000, "too deeply"),
        (MODEL + "extra" + ".a" * 5000 + " = 1", "too deeply"),
        (MODEL + "extra" + ".a" * 100 + " = 1", "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_configuration_past_the_limits_is_refused(study, text, expected):
    study.write("medqa.toml", text)
    said = study.medqa("run")
    assert said.status != 0
    assert expected in " ".join(said.text.split())
    assert len(said.text) < 500
