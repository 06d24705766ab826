"""Filling the templates, under a policy that lets only the page's own style and script run."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from markupsafe import Markup, escape

from medqa_pipeline.core.reporting import LOW_COVERAGE
from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.report import wording
from medqa_pipeline.report.places import Places
from medqa_pipeline.results import verdicts
from medqa_pipeline.results.queries import figure_text

if TYPE_CHECKING:
    import jinja2

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES, _SCRIPTS = ("page.css", "figures.css", "browser.css", "media.css"), ("cards.js", "filters.js", "browser.js")


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    @jinja2.pass_context
    def without_places(context: Mapping[str, Any], message: str) -> str:
        return str(context["places"].without(message))

    @jinja2.pass_context
    def named(context: Mapping[str, Any], model: str) -> str:
        return str(context["names"].get(model) or without_places(context, model))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    numbers = (wording.number, wording.counted, percent, wording.points, wording.p_value, wording.position)
    words = (wording.label, wording.spaced, wording.control, wording.day, named, without_places)
    environment.filters |= {
        function.__name__: function for function in (*numbers, *words, as_data, breakable, with_code)
    }
    tests = (verdicts.beyond_noise, verdicts.differs_in_refusals, verdicts.only_refusals)
    environment.tests |= {function.__name__: function for function in tests}
    environment.globals |= {"interval": interval, "figure_text": figure_text}
    environment.globals |= {"wording": wording, "LOW_COVERAGE": LOW_COVERAGE}
    return environment


def render(names: Mapping[str, str], places: Places, **content: Any) -> str:
    content |= {"names": names, "places": places}
    style, script = ("\n".join((_TEMPLATES / name).read_text("utf-8") for name in own) for own in (_STYLES, _SCRIPTS))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = _environment().get_template("page.html")
    return page.render(content, style=Markup(style), script=Markup(script), policy=Markup(policy))


def _hash_source(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def breakable(name: str) -> Markup:
    """In a narrow column, a name such as `llava_next` then breaks between its words."""
    return Markup(re.sub("([_/@])", r"\1<wbr>", str(escape(name))))


def with_code(message: str) -> Markup:
    """Messages set names and commands in backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def as_data(value: Any) -> Markup:
    """JSON without a `<`, so that no text in it can end its script element."""
    return Markup(orjson.dumps(value).replace(b"<", rb"\u003c").decode())
