"""What ties a workbook's row to its question and reply, wherever the row or the question has moved.

Workbooks outlive releases, so these digests must never change.
"""

import hashlib
import re

from medqa_pipeline.core.items import Question
from medqa_pipeline.core.replies import without_reasoning
from medqa_pipeline.storage.plans import question_digest

# The letters keep a spreadsheet from taking one for a number.
REFERENCE = re.compile(r"(?P<question>q[0-9a-f]{16})(?:(?P<reply>r[0-9a-f]{16})(?P<mark>s(?:[1-9]\d{0,3})?)?)?")


def of_question(question: Question, key: str) -> str:
    """Return a question's reference. It covers the key too, since the reviewer decided with that in sight."""
    return "q" + _digest(f"{question_digest(question)} {key}")


def of_reply(reply: str) -> str:
    return "r" + _digest(" ".join(without_reasoning(reply).split()))


def of_marks(criteria: int) -> list[str]:
    """Return the suffixes of a sampled reply's references: one for each criterion, or one for the whole."""
    return [f"s{n}" for n in range(1, criteria + 1)] or ["s"]


def is_of_sample(reference: str) -> bool:
    return bool((match := REFERENCE.fullmatch(reference.lower())) and match["mark"])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
