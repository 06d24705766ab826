"""Units of measure, in lower case, and exact conversion between those that measure the same thing."""

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

_PREFIXES = {"k": 3, "": 0, "d": -1, "c": -2, "m": -3, "µ": -6, "μ": -6, "u": -6, "mc": -6, "n": -9, "p": -12, "f": -15}
_PREFIX_WORDS = {
    3: "kilo|quilo|kiló|quilô|キロ",
    0: "",
    -1: "deci",
    -2: "centi|zenti|centí|センチ",
    -3: "milli|mili|milí|ミリ",
    -6: "micro|micró|micrô|マイクロ",
    -9: "nano",
}
# Symbols and names that take a prefix; then what they measure, its power, and their size.
_METRIC = (
    ("m", "meter|metre|mètre|metro|メートル", "length", 1, "1"),
    ("l", "liter|litre|litro|リットル", "length", 3, "1/1000"),
    ("g", "gram|gramm|gramme|gramo|grama|グラム", "mass", 1, "1"),
    ("s", "second|segundo|seconde|sekunden", "time", 1, "1"),
    ("mol", "mole", "amount", 1, "1"),
    ("eq", "equivalent", "charge", 1, "1"),
    ("osm", "osmole", "osmoles", 1, "1"),
    ("iu|ui|u", "unit|unidad|unidade", "activity", 1, "1"),
    ("pa", "pascal", "pressure", 1, "1"),
    ("gy", "gray", "absorbed dose", 1, "1"),
    ("sv", "sievert", "effective dose", 1, "1"),
    ("v", "volt", "voltage", 1, "1"),
    ("hz", "hertz", "frequency", 1, "1"),
    ("cal", "calorie", "energy", 1, "1"),
)
_OTHER = (
    ("%|percent|per cent|por ciento|por cento|pour cent|prozent|אחוז|אחוזים|パーセント", "percent", 1, "1"),
    ('מ"מ|מילימטר|ミリ|毫米|مم|ملم', "length", 1, "1/1000"),
    ('ס"מ|סנטימטר|センチ|厘米|سم', "length", 1, "1/100"),
    ("מטר", "length", 1, "1"),
    ("micron|microns", "length", 1, "1/1000000"),
    ("inch|inches", "length", 1, "0.0254"),
    ('cc|מ"ל|毫升|مل', "length", 3, "1/1000000"),
    ("ליטר|升", "length", 3, "1/1000"),
    ('מ"ג|毫克|ملغ|مجم', "mass", 1, "1/1000"),
    ("גרם|克", "mass", 1, "1"),
    ('ק"ג|公斤|千克|كغ', "mass", 1, "1000"),
    ("lb|lbs|pound|pounds", "mass", 1, "453.59237"),
    ("sec|שניות|秒", "time", 1, "1"),
    ("msec|msecs|毫秒", "time", 1, "1/1000"),
    ("min|mins|minute|minutes|minuto|minutos|minuten|דקה|דקות|分|分钟|분|دقيقة", "time", 1, "60"),
    ("h|hr|hrs|hour|hours|hora|horas|שעה|שעות|heure|heures|stunde|stunden|時間|小时|시간|ساعة", "time", 1, "3600"),
    ("d|day|days|día|días|dia|dias|יום|ימים|jour|jours|tag|tage|tagen|日|天|일|يوم|أيام", "time", 1, "86400"),
    (
        "wk|week|weeks|semana|semanas|שבוע|שבועות|wks|semaine|semaines|woche|wochen|週間|週|周|주|أسبوع|أسابيع",
        "time",
        1,
        "604800",
    ),
    # A month is no fixed number of days.
    ("month|months|mes|meses|mês|חודש|חודשים|か月|ヶ月|カ月|mois|monat|monate|个月|개월", "months", 1, "1"),
    ("yr|yrs|year|years|año|años|ano|anos|שנה|שנים|ans|jahr|jahre|年|歳|岁|세|سنة", "months", 1, "12"),
    ("bpm|lpm|/min|beats per minute|beats/min|breaths per minute|breaths/min|回/分|/分", "time", -1, "1/60"),
    ('mmhg|mm hg|מ"מ כספית', "pressure", 1, "133.322387415"),
    ("cmh2o|cm h2o|cmh₂o", "pressure", 1, "98.0665"),
    ("°|º|deg|degree|degrees|grados|graus|מעלות|度", "degrees", 1, "1"),
    ("°c|° c|ºc|℃|celsius|degrees celsius|degrees c", "temperature", 1, "1"),
    ("°f|° f|ºf|℉|fahrenheit|degrees fahrenheit|degrees f", "temperature", 1, "5/9"),
)
_POWER = re.compile(r" {0,2}\^ {0,2}([23])|([23²³])(?![0-9])")
_PER = re.compile(r" {0,3}(?:/|per |por ) {0,3}")
# A filtration rate is for a standard body, whether or not its unit says so.
_BODY_SURFACE = re.compile(r" {0,3}(?:/|per ) {0,3}1[.,]73 {0,3}m(?: {0,2}\^ {0,2}2|[2²])")
_DIVALENT = re.compile(
    r"c[aá]lci|kalzi|magn[eé]si|sulfat|sulphat|zinc|[钙镁]|カルシウム|マグネシウム|칼슘|마그네슘|\bca\b"
)
_NO_ONE_VALENCE = re.compile(r"phosph|f[oó]sf|\biron\b|citrat|磷")
_NAME = re.compile(r"[a-zà-öø-ÿµμ]+|[א-ת]+(?:\"[א-ת])?|[ء-ي]+")


class Unit(NamedTuple):
    measures: frozenset[tuple[str, int]]
    size: Fraction


_TEMPERATURE = frozenset({("temperature", 1)})
_BY_SUBSTANCE = ({"mass", "amount"}, {"mass", "charge"}, {"amount", "charge"}, {"mass", "activity"})
_DEGREES = frozenset({("degrees", 1)})


@cache
def _table() -> dict[str, tuple[str, int, Fraction]]:
    table = {}
    for symbols, names, measure, power, size in _METRIC:
        spellings = [
            (prefix + symbol, exponent) for prefix, exponent in _PREFIXES.items() for symbol in symbols.split("|")
        ]
        for exponent, prefixes in _PREFIX_WORDS.items():
            stems = [prefix + name for prefix in prefixes.split("|") for name in names.split("|")]
            spellings += [(stem + plural, exponent) for stem in stems for plural in ("", "s")]
        for spelling, exponent in spellings:
            table[spelling] = (measure, power, Fraction(size) * Fraction(10) ** exponent)
    for names, measure, power, size in _OTHER:
        table.update(dict.fromkeys(names.split("|"), (measure, power, Fraction(size))))
    # These read as prefixed symbols, but are words far more often.
    for word in ("us", "cu", "du", "nu", "cs", "ds"):
        table.pop(word, None)
    return table


@cache
def _irregular() -> re.Pattern[str]:
    """Return a pattern for the spellings that are not one run of letters."""
    names = sorted((name for name in _table() if not _NAME.fullmatch(name)), key=len, reverse=True)
    return re.compile("|".join(re.escape(name) + ("(?![a-z])" if name[-1].isascii() else "") for name in names))


@lru_cache(maxsize=4096)
def read_unit(text: str) -> tuple[Unit | None, int]:
    """Return the unit that the text begins with, such as "mg/kg/day" or "cm²", and its length."""
    powers: dict[str, int] = {}
    size, position, end, sign = Fraction(1), 0, 0, 1
    if text.startswith("/") and not _irregular().match(text):
        position, sign = 1, -1
    while (name := _irregular().match(text, position) or _NAME.match(text, position)) and name[0] in _table():
        measure, power, factor = _table()[name[0]]
        raised = _POWER.match(text, name.end())
        exponent = sign * (1 if not raised else 2 if (raised[1] or raised[2]) in "2²" else 3)
        powers[measure] = powers.get(measure, 0) + power * exponent
        size *= factor**exponent
        end = raised.end() if raised else name.end()
        if not (per := _PER.match(text, end)):
            break
        position, sign = per.end(), -1
    if end and (surface := _BODY_SURFACE.match(text, end)):
        end = surface.end()
    return (Unit(frozenset(powers.items()), size), end) if end else (None, 0)


def valence_in(question: str) -> int | None:
    """Return the charge of the ion that a question is about: 1 unless it names another, and None if that has several."""
    return None if _NO_ONE_VALENCE.search(question) else 2 if _DIVALENT.search(question) else 1


def convert(value: Fraction, source: Unit, target: Unit, valence: int | None) -> Fraction | None:
    """Convert a value, or return None if the units measure different things. Mass is never turned into moles."""
    if source == target or {source.measures, target.measures} == {_TEMPERATURE, _DEGREES}:
        return value
    if source.measures != target.measures:
        if not valence or source.measures ^ target.measures != {("amount", 1), ("charge", 1)}:
            return None
        value = value * valence if ("amount", 1) in source.measures else value / valence
    if source.measures == _TEMPERATURE:
        return (value - 32) * source.size if target.size == 1 else value / target.size + 32
    return value * source.size / target.size


def needs_substance(source: Unit, target: Unit) -> bool:
    """Return whether the units would convert if the substance were known, as mg/dL and mmol/L would."""
    return {measure for measure, _ in source.measures ^ target.measures} in _BY_SUBSTANCE
