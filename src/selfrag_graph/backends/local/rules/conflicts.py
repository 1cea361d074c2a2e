"""Notice two statements that can't both be true: "Refunds take 5 days", "Refunds take 9 days".

It errs toward silence. "Express shipping costs $25" has a word that "Shipping costs $8" lacks, so
the two are taken to be about different things.
"""

import re
from typing import NamedTuple

from selfrag_graph.backends.local.rules.discourse import NEGATION, is_negated
from selfrag_graph.backends.local.rules.figures import figures, numbers
from selfrag_graph.text.words import names, stem, terms, words

# Words that two wordings of one fact may differ in.
_GLUE = terms(
    """accept allow arrive available charge come cost employee entitled fee get give good
    item last long make made need now offer only open period policy price process product purchase
    receive require staff take time up window within ca wo"""
)
_CONDITION = re.compile(r"\b(?:for|in|if|on|when|outside|unless|with|without) ([^,.;]*)")
_PASSIVE = re.compile(r"\b(?:is|are) (\w+ed)\b")
_KINDS_OF_DOCUMENT = terms("faq handbook guide manual terms rules help old new copy draft")


class Statement(NamedTuple):
    sentence: str
    heading: str = ""


def disagree(first: Statement, second: Statement, question: str) -> bool:
    """Whether they are about the same thing, and differ in a figure, a negation or a name."""
    a, b = first.sentence, second.sentence
    shared = _subject(a) & _subject(b)
    if not shared & terms(question) or _told_apart(first, second, question):
        return False
    if _other_events(a, b):
        return False
    only_a, only_b = _subject(a) - terms(" ".join(second)), _subject(b) - terms(" ".join(first))

    if is_negated(a) != is_negated(b):
        return not (only_a or only_b) and numbers(a) == numbers(b)
    if numbers(a) == numbers(b):
        # Who "is the" something is one person. Who "is a" something may be many.
        unique = re.match(r"\W*(?:who|where|what)(?:['’]s| is| was) (?:the|our)\b", question, re.I)
        named = only_a <= names(a, opening=True) and only_b <= names(b, opening=True)
        return bool(unique and only_a and only_b and named and not _labels(a) ^ _labels(b))
    units = [{f.unit for f in figures(x) if f.value not in numbers(y)} for x, y in [(a, b), (b, a)]]
    if len(units[0]) != 1 or units[0] != units[1] or _labels(a) != _labels(b):
        return False
    # One of them may go on into detail, once it has named its subject and given its figure.
    return not (only_a and only_b) and not (only_a & _head(a, shared) or only_b & _head(b, shared))


def _told_apart(first: Statement, second: Statement, question: str) -> bool:
    """Whether only one has a name from the question, or their headings name different things."""
    a, b = terms(" ".join(first)), terms(" ".join(second))
    singled_out = names(question) | {str(number) for number in numbers(question)}
    ours, theirs = (
        {term for term in terms(each.heading) if term.isalpha()} - _KINDS_OF_DOCUMENT
        for each in (first, second)
    )
    siblings = ours & theirs and ours - b - _GLUE and theirs - a - _GLUE
    return bool(singled_out & (a ^ b) or siblings)


def _other_events(a: str, b: str) -> bool:
    """Whether each has a passive verb of its own: "are accepted" and "are processed"."""
    ours, theirs = (terms(" ".join(_PASSIVE.findall(sentence))) for sentence in (a, b))
    return bool(ours - terms(b) and theirs - terms(a))


def _subject(sentence: str) -> frozenset[str]:
    plain = " ".join(NEGATION.sub(" ", sentence).split())
    for figure in figures(plain):
        plain = plain.replace(figure.text, " " if figure.unit == "" else f" {figure.unit} ", 1)
    return terms(plain) - _GLUE - {figure.unit for figure in figures(sentence)}


def _head(sentence: str, subject: frozenset[str]) -> set[str]:
    """The words that say what a figure is for: those before it, and those of any condition."""
    stems = [stem(word) for word in words(sentence)]
    figure = next((at for at, word in enumerate(stems) if numbers(word)), len(stems))
    end = max([figure, *(stems.index(term) for term in subject if term in stems)])
    return {*stems[:end], *terms(" ".join(_CONDITION.findall(sentence)))}


def _labels(sentence: str) -> set[str]:
    """Letters and numbers that name a thing rather than measure it: "plan A", "port 80"."""
    bare = {figure.text for figure in figures(sentence) if not figure.unit}
    numbered = re.findall(r"(\w+) (?=(\d+)\b)", sentence)
    letters = re.findall(r"(?<=\w )[A-HJ-Z]\b", sentence)
    return {*letters, *(n for word, n in numbered if n in bare and terms(word) - _GLUE)}
