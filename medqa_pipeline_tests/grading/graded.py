"""Grading as the pipeline does it, from a reply and the parts of an item."""

from medqa_pipeline.core.items import Item, NumberKey, Question, TextKey
from medqa_pipeline.grading.graders import grade


def item_of(key, question="", language="en", options=(), context=""):
    return Item("1", Question(question, options, language, context), TextKey(key) if isinstance(key, str) else key)


def graded(reply, key, language="en", question="", finish="stop"):
    return grade(item_of(key, question, language), reply, finish)


def graded_number(reply, value, unit=None, tolerance=None, language="en", **more):
    return graded(reply, NumberKey(str(value), value, unit, tolerance), language, **more)
