"""Reword a follow-up so that it stands alone: "Is it free?" becomes "Is shipping free?"."""

import re
from collections.abc import Sequence

from selfrag_graph.text.words import terms

WHAT_ABOUT = re.compile(
    r"\W*(?:(?:and|ok|okay)\W+)?(?:what|how) about (?!you\b)(?P<other>[^?]+)\W*\Z", re.IGNORECASE
)

# Not the "it" of "how long does it take to".
_PRONOUN = re.compile(
    r"\b(?:it(?! \w+ (?:to|for|that|if)\b)|its|they|them|their|he|him|his|she|her|th[ai][ts]"
    r"|th[eo]se)\b",
    re.IGNORECASE,
)
_NO_SUBJECT = terms(
    "long often far take cost get need work last mean know want more explain "
    "ask help question something thanks thank hello hi ok okay great good yes no"
)
_MAX_WORDS = 6


def standing_alone(questions: Sequence[str]) -> str:
    """The last of a conversation's questions, with what it refers to spelled out."""
    last = ""
    for question in questions:
        alone = _resolved(last, question)
        last = alone if subject_of(alone) else last
    return alone


def subject_of(question: str) -> str:
    """Find what a question is about: "How long is the bike warranty?" gives "bike warranty"."""
    said = [word.strip("?!.,") for word in question.split()]
    naming = [at for at, word in enumerate(said) if terms(word) - _NO_SUBJECT]
    near = [at for at in naming if at > naming[-1] - _MAX_WORDS]
    return " ".join(said[near[0] : near[-1] + 1]) if near else ""


def _resolved(earlier: str, question: str) -> str:
    subject = subject_of(earlier)
    if not subject:
        return question
    if asked := WHAT_ABOUT.match(question):
        # "What about express?" after "standard shipping" changes only the first word.
        other = asked["other"].strip(" .!")
        return earlier.replace(subject if " " in other else subject.split()[0], other, 1)
    if not terms(question) - _NO_SUBJECT and terms(question) & terms("more explain"):
        return earlier
    pronoun = _PRONOUN.search(question)
    # After two words that name something, it probably stands for one of those.
    if not pronoun or len(terms(question[: pronoun.start()]) - _NO_SUBJECT) > 1:
        return question
    return f"{question[: pronoun.start()]}{subject}{question[pronoun.end() :]}"
