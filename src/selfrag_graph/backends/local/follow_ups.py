"""Spell out a follow-up. The critic points at the words of the conversation that belong in it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, compress, pairwise

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.rules.discourse import is_negated
from selfrag_graph.backends.local.rules.parts import subject_of
from selfrag_graph.text.language import is_english
from selfrag_graph.text.words import terms

_MAX_WORDS, _MAX_TURNS, _TOKENS_A_WORD = 28, 3, 8
_KEEP = -1.5  # in log-odds: a keyword that the user typed gets the benefit of the doubt


def standing_alone(questions: Sequence[str]) -> str:
    """The last of a conversation's questions, with what it refers to spelled out."""
    earlier = [question for question in questions[:-1] if subject_of(question)]
    return reduce(_spelled_out, [*earlier[-_MAX_TURNS:], questions[-1]])


@lru_cache(maxsize=256)
def _spelled_out(before: str, question: str) -> str:
    """The turn that keeps its opening is the frame, and the other's words fill its gap.

    After "How much is standard shipping?", "What about express?" fills the place of "standard".
    """
    earlier, asked = before.split()[-_MAX_WORDS:], question.split()
    if len(asked) > _MAX_WORDS or not (is_english(before) and is_english(question)):
        return question
    odds = critic.run(encoded(earlier, asked)).points["belongs"]
    borrowed = [each > 0 for each in odds[: len(earlier)]]
    own = [
        is_negated(word) or each > (_KEEP if terms(word) else 0)
        for word, each in zip(asked, odds[len(earlier) :], strict=True)
    ]
    if terms(" ".join(compress(earlier, borrowed))) <= terms(question):
        return question
    if borrowed[0] and not own[0]:
        return _filled(earlier, borrowed, compress(asked, own))
    return _filled(asked, own, compress(earlier, borrowed))


def _filled(frame: list[str], kept: list[bool], filling: Iterable[str]) -> str:
    """Put words in the frame's first gap after its opening, or else at its end."""
    gap = next((at for at in range(1, len(frame)) if kept[at - 1] and not kept[at]), len(frame))
    said = [*compress(frame[:gap], kept), *filling, *compress(frame[gap:], kept[gap:])]
    return " ".join(word.rstrip("?.!") for word in said) + "?"


def encoded(earlier: Sequence[str], asked: Sequence[str]) -> critic.Input:
    """The words of the question before, and those of the follow-up. Each word has a place."""
    start, end = critic.marks()
    ids, places = [start], []
    for opening, words in [("Earlier:", earlier), ("Follow-up:", asked)]:
        ids += critic.tokens(opening)
        pieces = [critic.tokens(word)[:_TOKENS_A_WORD] or [end] for word in words]
        ends = accumulate(map(len, pieces), initial=len(ids))
        places += [slice(*each) for each in pairwise(ends)]
        ids += [*(id for piece in pieces for id in piece), end]
    return critic.Input(ids, places)
