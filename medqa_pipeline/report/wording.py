"""How the report spells names and numbers."""

from medqa_pipeline.core.scores import Outcome

ABSENT = "–"
CONDITIONS = {"with_image": "With the image", "without_image": "Text only"}
OUTCOMES = {outcome.value: outcome.value.replace("_", " ").capitalize() for outcome in Outcome}
_LANGUAGES = {
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fa": "Persian",
    "fr": "French",
    "he": "Hebrew",
    "hi": "Hindi",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ru": "Russian",
    "sv": "Swedish",
    "tr": "Turkish",
    "zh": "Chinese",
}


def language(code: str) -> str:
    return _LANGUAGES.get(code, code)


def number(value: float | None, digits: int = 0) -> str:
    return ABSENT if value is None else f"{value:,.{digits}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def points(difference: float | None) -> str:
    """A difference of shares, in percentage points."""
    if difference is None:
        return ABSENT
    return "0.0" if abs(difference) < 0.0005 else f"{100 * difference:+.1f}".replace("-", "−")


def p_value(p: float | None) -> str:
    if p is None:
        return ABSENT
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def position(share: float | None) -> str:
    """Where a share lies along a chart, as an SVG length."""
    return f"{100 * min(max(share or 0, 0), 1):.2f}%"
