"""Spell out a follow-up. The critic points at the words of the conversation that belong in it."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import accumulate, compress, pairwise

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.rules.discourse import is_negated
from selfrag_graph.backends.local.rules.parts import subject_of
from selfrag_graph.text.language import is_english
from selfrag_graph.text.words import terms

_MAX_WORDS, _MAX_TURNS, _TOKENS_A_WORD = 28, 3, 8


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
    belongs = [odds > 0 for odds in critic.run(encoded(earlier, asked)).points["belongs"]]
    own = [b or is_negated(w) for w, b in zip(asked, belongs[len(earlier) :], strict=True)]
    old, new = (earlier, belongs[: len(earlier)]), (asked, own)
    if terms(" ".join(compress(*old))) <= terms(question):
        return question
    (frame, kept), other = (old, new) if belongs[0] and not new[1][0] else (new, old)
    for at in reversed(range(1, len(earlier))) if frame is asked else ():
        # "It" stands for all of "standard shipping".
        other[1][at - 1] |= other[1][at] and all(map(terms, earlier[at - 1 : at + 1]))
    start = kept.index(True) if any(kept) else 0
    gap = next((at for at in range(start, len(frame)) if not kept[at]), len(frame))
    said = [*compress(frame[:gap], kept), *compress(*other), *compress(frame[gap:], kept[gap:])]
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
