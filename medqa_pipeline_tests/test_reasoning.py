"""Reasoning is told from the answer in each model family's format."""

import pytest

from medqa_pipeline.core.replies import split_reasoning, without_reasoning

FORMATS = [
    ("<think>", "</think>\n\n"),
    ("", "</think>"),
    ("<THINKING>", "</THINKING>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|im_start|>think\n", "<|im_start|>answer\n"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("## Thinking\n\n", "\n\n## Final Response\n\n"),
    ("Thinking...\n", "\n...done thinking.\n\n"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
]
THOUGHT = "Maybe the answer is A."


@pytest.mark.parametrize(("opening", "closing"), FORMATS)
def test_reasoning_is_split_from_the_answer(opening, closing):
    answer, reasoning = split_reasoning(f"{opening}{THOUGHT}{closing}Spleen")
    assert answer == "Spleen"
    assert THOUGHT in reasoning


@pytest.mark.parametrize("opening", [opening for opening, _ in FORMATS[:-1] if opening])
def test_reasoning_that_never_ends_leaves_no_answer(opening):
    assert without_reasoning(opening + THOUGHT) == ""


@pytest.mark.parametrize(
    "text",
    [" size < 5 [mm]\n", "analysis of the urine", "analysis: B", "Thinking of gout, B", "B\n## Thinking\nIt fits."],
)
def test_a_text_without_reasoning_is_left_as_it_is(text):
    assert split_reasoning(text) == (text, None)


def test_text_around_blocks_is_kept():
    assert split_reasoning("a<think>b</think>c<reasoning>d</reasoning>") == ("a\nc", "b\nd")
    assert without_reasoning("## Thinking\nA?\n## Answer\nB") == "## Answer\nB"
