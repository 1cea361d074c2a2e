"""Notice "£1,540" for "£1450", and "Möller" for "Müller". To a model they look much the same."""

import re
from difflib import get_close_matches

from selfrag_graph.backends.local.rules import figures
from selfrag_graph.text.markup import readable
from selfrag_graph.text.words import words

_FIGURE = re.compile(r"\d(?:[.,]?\d)*")
_IDENTIFIER = re.compile(r"(?<![\w-])(?:--[a-z][\w-]*\w|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+)\b")
_CELL = re.compile(r"(?:^|, )([^,:]+): (.+?)(?=, [^,:]+: |\.$)")
# A shorter figure may be a conversion, as "2 weeks" is of "14 days". The critic judges those.
_DIGITS, _LETTERS, _ALIKE = 3, 5, 0.8


def misprint(claim: str, evidence: str) -> str | None:
    """Cents given as dollars, a long figure that the evidence lacks, or a name misspelled."""
    if name := _look_alike(claim, evidence):
        return name
    if cents := figures.in_cents(evidence):
        cents -= figures.numbers(figures.in_one_form(evidence))
        for amount in figures.figures(claim):
            if amount.unit in figures.CURRENCIES and amount.value in cents:
                return amount.text
    held = re.sub(r"(?<=\d)[-.,/ ](?=\d)", "", evidence)
    for figure in _FIGURE.findall(claim):
        digits = re.sub(r"\D", "", figure).strip("0")  # so that 3900 cents may be $39.00
        if len(digits) >= _DIGITS and digits not in held:
            return str(figure)
    said, lower = words(claim), " ".join(words(evidence)).lower()
    names = [word for word in words(evidence) if word.istitle() and word not in said]
    for word in said[1:]:
        # "Canada" may become "Canadian", so the two must differ before their ends.
        if word.istitle() and len(word) >= _LETTERS and word[:-2].lower() not in lower:
            others = [name for name in names if name[0] == word[0] and name[:-2] not in word]
            if get_close_matches(word, others, cutoff=_ALIKE):
                return word
    return None


def _look_alike(claim: str, evidence: str) -> str | None:
    """A flag or a variable with a word too few or too many: `BIN_DIR` for `GLOBAL_BIN_DIR`."""
    said = _identifiers(claim)
    held = _identifiers(readable(evidence)) if said else {}
    for name, own in said.items():
        if name not in held and any(own < other or other < own for other in held.values()):
            return name
    return None


def _identifiers(text: str) -> dict[str, set[str]]:
    return {name: set(re.split("[-_]", name)) for name in _IDENTIFIER.findall(text)}


def misplaced(row: str, rows: list[str]) -> str | None:
    """A cell under another column's name. The rows are spelled out: "City: Leeds, Fee: $7."."""
    said = dict(_CELL.findall(row))
    cells = [dict(_CELL.findall(each)) for each in rows]
    alike = [held for held in cells if sorted(held.values()) == sorted(said.values())]
    if not said or said in alike:
        return None
    moved = (cell for held in alike for name, cell in said.items() if held.get(name, cell) != cell)
    return next(moved, None)
