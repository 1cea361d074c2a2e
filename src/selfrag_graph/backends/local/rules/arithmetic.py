"""Work out a figure that a sentence states and its evidence doesn't.

Almost any number can be made from a few others, so a sum counts only when the words call for it
and the units agree: "30 days" and "2 items" don't make "60 days".
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import permutations
from typing import NamedTuple

from selfrag_graph.backends.local.rules.figures import CURRENCIES, Figure, figures, numbers
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import as_prose
from selfrag_graph.text.words import coverage, stem, terms, words


def _any(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


_EACH = _any("each|per|apiece|every")
_RATE = _any(rf"{_EACH.pattern}|(?:hour|dai|week|month|year|annual)ly|\d/\w+")
_TOTAL = _any(r"total\w*|in all|(?:al)?together|combined|plus|both|overall|sum")
_MORE, _LESS = _any("more|longer|higher|extra"), _any("less|fewer|shorter|lower|cheaper")
_GAP = _any(r"difference|left|remain\w*")
_TAKEN_OFF = _any(r"off|discount\w*|sav(?:e|es|ing)|reduc\w+|deduct\w*")
_ADDED = _any("tax|vat|surcharge|added|plus")
_MAX_SENTENCES = 4
_MAX_OPERANDS = 10


class Derivation(NamedTuple):
    figure: Figure
    working: str | None
    """Such as "3 seats × $20 = $60". None when the sums that apply give other results."""


class _Term(NamedTuple):
    value: Decimal
    text: str
    clause: str = ""
    """The words around it, which say what it is the amount of."""


def derive(claim: str, evidence: str, question: str = "") -> list[Derivation]:
    """Check by arithmetic each figure of the claim that the evidence doesn't state.

    Operands come from the evidence and the question. A figure that no sum decides is left out.
    """
    stated = numbers(evidence)
    if not (wanted := [f for f in figures(claim) if f.unit and f.value not in stated]):
        return []
    said = f"{question}\n{claim}"
    sentences = [span.text for span in split_sentences(as_prose(evidence)) if figures(span.text)]
    closest = sorted(sentences, key=lambda sentence: -coverage(said, sentence))[:_MAX_SENTENCES]
    sources = [sentence for sentence in sentences if sentence in closest]
    settled = (_Sums(figure, claim, sources, question).settle() for figure in wanted)
    return [derivation for derivation in settled if derivation]


class _Sums:
    """The sums that could lie behind one figure of a claim."""

    def __init__(self, target: Figure, claim: str, sources: list[str], question: str) -> None:
        self._target, self._claim, self._question = target, claim, question
        self._said = f"{question}\n{claim}"
        found = [(figure, text) for text in sources for figure in figures(text)]
        known = {(figure.value, figure.unit) for figure, _ in found}
        asked = [(f, question) for f in figures(question) if (f.value, f.unit) not in known]
        self._given = [*found, *asked]
        self._amounts = [pair for pair in self._given if pair[0].unit == target.unit]
        del self._amounts[_MAX_OPERANDS:]

    def settle(self) -> Derivation | None:
        target, products = self._target, self._products()
        addends = self._addends(products)
        results = [*products.values(), *self._total(addends), *self._differences(addends)]
        results += [*self._shares(), *self._percentages(addends)]
        for result in results:
            if _rounds_to(result.value, target.value):
                return Derivation(target, f"{result.text} = {target.text}")
        # Which amounts a total takes in is a matter of reading, so any of them might be meant.
        possible = numbers(self._question)
        if _TOTAL.search(self._said):
            possible |= _subtotals(addends)
        return Derivation(target, None) if results and target.value not in possible else None

    def _counts(self, sentence: str) -> list[Figure]:
        """Find counts of things in the sentence: "3 seats", unless the claim or question has 4."""
        others = {"", "%", self._target.unit, *CURRENCIES}
        counts = [f for f, _ in self._given if f.unit in terms(sentence) - others]
        for text in (self._question, self._claim):
            named = {figure.unit: figure.value for figure in figures(text)}
            counts = [
                count for count in counts if named.get(count.unit, count.value) == count.value
            ]
        return counts

    def _products(self) -> dict[Figure, _Term]:
        """Map each rate to a product: "3 seats at $20". A document's rate beats the question's."""
        if re.search(rf"{re.escape(self._target.text)} (?:each|apiece)", self._claim):
            return {}
        rates = [pair for pair in self._amounts if pair[1] != self._question] or self._amounts
        priced = self._target.unit in CURRENCIES or _TOTAL.search(self._said)
        return {
            rate: _Term(count.value * rate.value, f"{count.text} × {rate.text}", count.text)
            for rate, sentence in rates
            for count in reversed(self._counts(sentence))
            if _is_rate(rate, count, sentence) and (priced or count.value in numbers(self._said))
        }

    def _addends(self, products: dict[Figure, _Term]) -> list[_Term]:
        return [
            products.get(amount) or _Term(amount.value, amount.text, _clause(amount, sentence))
            for amount, sentence in self._amounts
        ]

    def _total(self, addends: list[_Term]) -> Iterator[_Term]:
        """Add up the amounts that the claim or the question names, or else all of them."""
        taken = _named(addends, self._claim) or _named(addends, self._question) or addends
        if _TOTAL.search(self._said) and len(taken) > 1:
            value = sum((addend.value for addend in taken), Decimal())
            yield _Term(value, " + ".join(addend.text for addend in taken))

    def _differences(self, addends: list[_Term]) -> Iterator[_Term]:
        subject = _named(addends, self._claim)[:1]
        for a, b in permutations(addends, 2):
            more = _MORE.search(self._claim) and [a] == subject
            if more or (_LESS.search(self._claim) and [b] == subject) or _GAP.search(self._claim):
                yield _Term(a.value - b.value, f"{a.text} − {b.text}")

    def _shares(self) -> Iterator[_Term]:
        for amount, sentence in self._amounts if _EACH.search(self._claim) else []:
            for count in self._counts(sentence):
                if count.value and not _is_rate(amount, count, sentence):
                    yield _Term(amount.value / count.value, f"{amount.text} ÷ {count.text}")

    def _percentages(self, prices: list[_Term]) -> Iterator[_Term]:
        rates = [(f, text) for f, text in self._given if f.unit == "%"][:_MAX_OPERANDS]
        for rate, sentence in rates if self._target.unit in CURRENCIES else []:
            for cue, sign, symbol in [(_TAKEN_OFF, -1, "−"), (_ADDED, 1, "+")]:
                for value, price, _ in prices if cue.search(_clause(rate, sentence)) else []:
                    part = value * rate.value / 100
                    yield _Term(value + sign * part, f"{price} {symbol} {rate.text}")
                    if cue.search(self._claim):
                        yield _Term(part, f"{rate.text} of {price}")


def _is_rate(amount: Figure, count: Figure, sentence: str) -> bool:
    """Whether it is per item: "$20 per seat" or "3 seats at $20", but not "3 seats cost $60"."""
    single = count.unit in map(stem, re.findall(r"(?i)\b(?:an?|one) (\w+)", sentence))
    return single or bool(_RATE.search(sentence)) or f"{count.text} at {amount.text}" in sentence


def _clause(figure: Figure, sentence: str) -> str:
    clauses = re.split(r"[,;] | and ", " ".join(sentence.split()))
    return next((clause for clause in clauses if figure in figures(clause)), sentence)


def _named(addends: list[_Term], text: str) -> list[_Term]:
    """Find the amounts that the text names, in its order: "parking" names "Parking is $5"."""
    stems = [stem(word) for word in words(text)]
    places = {}
    for addend in addends:
        others = terms(" ".join(other.clause for other in addends if other is not addend))
        own = terms(addend.clause) - others
        first = next((w for w in map(stem, words(addend.clause)) if w in own and w.isalpha()), None)
        if first in stems:
            places[addend] = stems.index(first)
    return sorted(places, key=places.__getitem__)


def _subtotals(addends: list[_Term]) -> set[Decimal]:
    sums = {Decimal()}
    for addend in addends:
        sums |= {so_far + addend.value for so_far in sums}
    return sums


def _rounds_to(exact: Decimal, stated: Decimal) -> bool:
    """A figure with decimals may be rounded to them. A whole one must be exact."""
    places = -int(stated.as_tuple().exponent)
    return abs(exact - stated).scaleb(places) * 2 <= (1 if places else 0)
