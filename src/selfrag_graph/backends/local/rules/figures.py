"""The figures in a text, each with its unit."""

import re
from dataclasses import dataclass
from decimal import Decimal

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
_SIGNS = {"dollar": "$", "euro": "€", "percent": "%"}


@dataclass(frozen=True)
class Figure:
    value: Decimal
    unit: str
    """A currency's sign, "%", the stem of the word after it, or nothing, as before "million"."""
    text: str
    """As it was written, with its unit."""


def figures(text: str) -> list[Figure]:
    """The figures in order, in digits or spelled."""
    return [_figure(match) for match in _FIGURE.finditer(" ".join(text.split()))]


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
