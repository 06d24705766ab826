"""Models that refuse our defaults, or need room to think."""

from medqa_pipeline_tests.servers import completion, failure
from medqa_pipeline_tests.study import key_of, questions, served


def reasoner(asked):
    for name, code in (("max_tokens", "unsupported_parameter"), ("temperature", "unsupported_value")):
        if name in asked.body:
            return failure(400, param=name, code=code)
    if (tokens := asked.body["max_completion_tokens"]) > 8192:
        return failure(400, message=f"max_tokens is too large: {tokens}. At most 8192.", param="max_tokens")
    return key_of(asked.number) if tokens > 2000 else completion(None, "length", usage=(100, tokens))


def test_a_reasoning_model_works_from_one_command_and_is_asked_once(study, server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "made-up-key")
    server.answer = reasoner
    study.write_questions(questions(6))
    study.configure({})
    command = ["run", "--model", "openai:m", "--base-url", server.url, "--api-key-env", "LAB_KEY"]
    command += ["--set", "extra.reasoning_effort=low", "--set", "identity=7", "--set", "concurrency=2"]
    said = study.medqa(*command)
    assert said.status == 0, said.text
    assert study.outcomes() == {"correct": 6}, said.text
    assert said.text.count("That was a default") == 2
    assert 'temperature = "default"' in said.text
    last = server.take()[-1]
    assert last.body["reasoning_effort"] == "low"
    assert last.headers["Authorization"] == "Bearer made-up-key"
    assert study.medqa(*command).status == 0
    assert server.asked == []


def test_a_default_that_replies_were_paid_with_is_not_dropped_unasked(study, server):
    study.write_questions(questions(6))
    study.configure({"m": served(server)})
    study.steps(limit=2)
    server.answer = lambda asked: failure(400, param="temperature", code="unsupported_value")
    assert 'Set `temperature = "default"`' in study.steps()[0]
    assert study.metric(column="n") == 2


def test_first_replies_that_only_think_stop_the_model(study, server):
    server.answer = reasoner
    study.write_questions(questions(50))
    study.configure({"m": served(server, concurrency=1, max_tokens=1024)})
    assert "spent all of `max_tokens` (1,024) on thinking" in study.steps()[0]
    assert study.outcomes() == {"truncated": 5, "not_asked": 45}
    assert study.sql("SELECT count FROM checks WHERE name = 'room_to_answer'") == [(5,)]


def test_a_setting_on_the_command_line_is_checked(study, server):
    study.configure({"m": served(server)})
    for arguments, cause in (
        (["--set", "max_tokens=9"], "go with --model"),
        (["--model", "m", "--set", "max_tokens"], "SETTING=VALUE"),
        (["--model", "m", "--set", "max_token=9"], "did you mean `max_tokens`"),
        (["--model", "m", "--set", "model.x=9"], "`model` is no table"),
        (["--model", "m", "--api-key-env", "sk-0123456789"], "not the secret that it holds"),
    ):
        said = study.medqa("run", *arguments)
        assert said.status == 2, said.text
        assert cause in said.text, said.text
