"""Split a question that asks for several things, at a question mark or at "and how"."""

import re
from itertools import dropwhile

from selfrag_graph.text.words import terms

_WH, _VERB = "how|what|when|where|who|why|which", "is|are|do|does|can|will"
_JOINT = re.compile(
    rf"(?<=\?)\s+(?:(?:and|also),? )?|,? and (?=(?:{_WH})\b)|, and (?=(?:{_VERB})\b)", re.IGNORECASE
)
# "Who can see when and where I logged in?" has the joint, but its first half breaks off.
_BREAKS_OFF = re.compile(rf"\b(?:{_WH})\Z", re.IGNORECASE)
_ASKS = re.compile(rf"(?:\A|[.,!] )(?:{_WH}|{_VERB})\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:it|they|them)\b")
_MIN_WORDS, _MAX_WORDS_OF_A_SUBJECT = 3, 6
_NO_SUBJECT = terms(
    "long often far take cost get need work last mean know want more explain "
    "ask help question something thanks thank hello hi ok okay great good yes no"
)


def parts_of(question: str) -> list[str]:
    """List the parts as questions that stand alone, or none if it asks for one thing."""
    pieces = [piece.rstrip("? ") for piece in _JOINT.split(question.strip())]
    pieces = [*dropwhile(lambda piece: not subject_of(piece), pieces)]  # "Can you help me?"
    if len(pieces) < 2 or not all(map(_is_whole, pieces)):
        return []
    first, *rest = pieces
    subject = subject_of(first)
    rest = [_PRONOUN.sub(lambda it: subject or it[0], piece, count=1) for piece in rest]
    return [*dict.fromkeys(f"{piece[0].upper()}{piece[1:]}?" for piece in [first, *rest])]


def subject_of(question: str) -> str:
    """Find what a question is about: "How long is the bike warranty?" gives "bike warranty"."""
    said = [word.strip("?!.,") for word in question.split()]
    naming = [at for at, word in enumerate(said) if terms(word) - _NO_SUBJECT]
    near = [at for at in naming if at > naming[-1] - _MAX_WORDS_OF_A_SUBJECT]
    return " ".join(said[near[0] : near[-1] + 1]) if near else ""


def _is_whole(piece: str) -> bool:
    asks = _ASKS.search(piece) and not _BREAKS_OFF.search(piece)
    return bool(asks) and len(piece.split()) >= _MIN_WORDS
