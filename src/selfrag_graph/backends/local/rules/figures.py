"""The figures in a text, each with its unit."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from selfrag_graph.text.words import keywords, stem

CURRENCIES = frozenset("$€£¥")

_SPELLED = {
    word: value
    for values, spelled in [
        (range(1, 13), "one two three four five six seven eight nine ten eleven twelve"),
        (range(13, 20), "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"),
        (range(20, 100, 10), "twenty thirty forty fifty sixty seventy eighty ninety"),
    ]
    for word, value in zip(spelled.split(), values, strict=True)
}
# "One" alone is too often a pronoun to count.
_FIGURE = re.compile(
    r"(?P<sign>[$€£¥] ?)?(?:"
    r"(?P<digits>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?)"
    rf"|\b(?P<spelled>(?:{'|'.join(w for w, value in _SPELLED.items() if value >= 20)})"
    rf"[- ](?:{'|'.join(w for w, value in _SPELLED.items() if value < 10)})"
    rf"|{'|'.join(w for w, value in _SPELLED.items() if value > 1)})\b)",
    re.IGNORECASE | re.ASCII,
)
_UNIT = re.compile(
    r"[- ]?(?:(?:business|working|calendar|more|fewer|extra|additional) )?(%|[a-z]+\b)"
)
_SCALE = re.compile(r" ?(?:k|m|bn|hundred|thousand|[mb]illion)\b", re.IGNORECASE)
_IN_CENTS = re.compile(r"(?:(?:_in)?_(?:cents|pence)|(?<=[a-z])Cents)(['\"]?[:=] ?)(-?\d{1,15})\b")
_ISO_DATE = re.compile(r"(?<![\w-])(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T(?=\d)|(?![\w-]))")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_SIGNS = {"dollar": "$", "euro": "€", "percent": "%"}


@dataclass(frozen=True)
class Figure:
    value: Decimal
    unit: str
    """A currency's sign, "%", the stem of the word after it, or nothing, as before "million"."""
    text: str
    """As it was written, with its unit."""


@lru_cache(maxsize=1024)  # each sentence of a draft is checked against the same evidence
def figures(text: str) -> list[Figure]:
    """The figures in order, in digits or spelled."""
    return [_figure(match) for match in _FIGURE.finditer(" ".join(text.split()))]


def in_one_form(text: str) -> str:
    """Write figures alike, for a model that can't do sums.

    "1,450" gives "1450", `fee_cents: 390` gives `fee: 3.90`, and "2026-12-01" "December 1, 2026".
    """
    text = _ISO_DATE.sub(lambda on: f"{_MONTHS[int(on[2]) - 1]} {int(on[3])}, {on[1]} ", text)
    text = re.sub(r"\b\d{1,3}(?:,\d{3})+\b(?!,\d)", lambda n: n[0].replace(",", ""), text)
    return _IN_CENTS.sub(lambda field: f"{field[1]}{int(field[2]) / 100:.2f}", text)


def in_cents(text: str) -> set[Decimal]:
    """The amounts that a record's fields give in cents, as they stand."""
    return {Decimal(cents) for _, cents in _IN_CENTS.findall(text)}


def numbers(text: str) -> set[Decimal]:
    return {figure.value for figure in figures(text)}


def _figure(match: re.Match[str]) -> Figure:
    if match["digits"]:
        value = Decimal(match["digits"].replace(",", ""))
    else:
        value = Decimal(sum(_SPELLED[word] for word in re.split("[- ]", match["spelled"].lower())))
    if _SCALE.match(match.string, match.end()):
        return Figure(value, "", match[0])
    if match["sign"]:
        return Figure(value, match["sign"].strip(), match[0])
    after = _UNIT.match(match.string, match.end())
    if not after or not (after[1] == "%" or keywords(after[1])):
        return Figure(value, "", match[0])
    unit = stem(after[1])
    return Figure(value, _SIGNS.get(unit, unit), match[0] + after[0])
