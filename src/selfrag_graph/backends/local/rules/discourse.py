"""Notice a sentence that only introduces others, repeats one, or refers back to one."""

import re

from selfrag_graph.backends.local.rules.figures import numbers
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, names, stem, terms, words

NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b|\bnon-?(?=\w+able)", re.IGNORECASE)
REFERS_BACK = re.compile(r"(?:He|She|It|They|This|These|That|Those|His|Her|Its|Their)\b")

_INTRODUCES = re.compile(r"\W*(?:here|below)(?:['’]s| is| are) (?:how|what|the|an?)\b", re.I)
_NON_FACTUAL = re.compile(
    r"\bas follows|\bthe following|\bfollow these|\bhope\b|\blet me know|\bfeel free"
    r"|\b(?:good|great) question",
    re.IGNORECASE,
)
_AT_A_LOSS = re.compile(
    r"\bI(?: do not| don['’]t| cannot| can['’]t|(?: am|['’]m) (?:not able|unable) to) "
    r"(?:know|answer|help|say|find|provide|access|have (?:access|(?:\w+ )?information))",
    re.IGNORECASE,
)
_EMPTY = terms(
    """work step need know detail summary short brief quick overview answer option point list help
    ask other more further question found procedure process instruction"""
)


def claims_nothing(sentence: str) -> bool:
    """Whether it is only filler, as "Here is how it works." is. One content word makes a claim."""
    rest = _NON_FACTUAL.sub(" ", _INTRODUCES.sub(" ", sentence))
    return rest != sentence and terms(rest) <= _EMPTY and not numbers(sentence)


def repeats(sentence: str, earlier: str) -> bool:
    """Whether it adds no word, figure or name to the earlier text, and doesn't negate it.

    One new word is enough: "Dental cover is free" doesn't repeat "Medical cover is free".
    """
    said = [span.text for span in split_sentences(earlier)]
    if not said or coverage(sentence, earlier) < 1:
        return False
    most = max(coverage(sentence, each) for each in said)
    closest = [each for each in said if coverage(sentence, each) == most]
    adds = numbers(sentence) - numbers(earlier) or names(sentence) - set(map(stem, words(earlier)))
    return not adds and any(is_negated(each) == is_negated(sentence) for each in closest)


def is_at_a_loss(reply: str) -> bool:
    """Whether a direct reply only says that it doesn't know."""
    return bool(_AT_A_LOSS.search(reply))


def is_negated(sentence: str) -> bool:
    return bool(NEGATION.search(sentence))
