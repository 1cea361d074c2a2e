"""Choose the lines of the passages that the critic reads for a claim."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selfrag_graph.base.passage import Passage
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import header_of, row_as_prose
from selfrag_graph.text.words import terms, words

MAX_WORDS, SPARE_WORDS = 150, 130
_PIECE, _STRIDE = 70, 55
# Beside the claim's words that no chosen line has yet, a line's merit counts these.
_WORDS_SEEN, _WORDS_OF_THE_CONTEXT, _NEXT_TO_A_CHOSEN_LINE = 0.3, 0.2, 0.15


class Line(NamedTuple):
    passage: int
    text: str
    """As the critic reads it: without markup, and a table's row with its columns' names."""
    quote: str
    """As the passage has it."""


def lines_in(passages: list[Passage]) -> list[Line]:
    """Cut the passages into sentences and rows. One's own heading is shown apart from these."""
    return [
        Line(at, text, quote)
        for at, passage in enumerate(passages)
        for text, quote in _lines(passage.text)
        if not (text.startswith("#") and text.strip("# ") in passage.heading)
    ]


def chosen(lines: list[Line], claim: str, context: str, max_words: int, spare: int) -> list[Line]:
    """Keep, in their order, the lines that best cover the claim and fit in `max_words` words.

    Their neighbours fill what is left, since a condition often stands in the next sentence.
    A line with a word of the claim that no kept line has may also use `spare` words more.
    """
    sizes, has = [len(words(line.text)) for line in lines], [terms(line.text) for line in lines]
    counts = Counter(term for each in has for term in each)

    def weight(shared: frozenset[str]) -> float:
        """A word that few lines have says more."""
        return sum(math.log(1 + len(lines) / counts[term]) for term in shared)

    wanted, taken = terms(claim), set[int]()
    standing = [
        _WORDS_SEEN * weight(each & wanted) + _WORDS_OF_THE_CONTEXT * weight(each & terms(context))
        for each in has
    ]

    def fits(at: int) -> bool:
        return at not in taken and sizes[at] <= max_words + (spare if has[at] & wanted else 0)

    while fitting := [at for at in range(len(lines)) if fits(at)]:
        best = max(fitting, key=lambda at: weight(has[at] & wanted) + standing[at])
        bonus = _NEXT_TO_A_CHOSEN_LINE * weight(has[best] & terms(claim))
        for at in (best - 1, best + 1):
            if 0 <= at < len(lines) and lines[at].passage == lines[best].passage:
                standing[at] += bonus
        taken.add(best)
        wanted, max_words = wanted - has[best], max_words - sizes[best]
    return [lines[at] for at in sorted(taken)]


@lru_cache(maxsize=256)
def _lines(text: str) -> list[tuple[str, str]]:
    spans = split_sentences(text)
    rows = {span: row_as_prose(span, spans) for span in spans if header_of(span, spans)}
    return [
        (piece, span.text)
        for span in spans
        for piece in _pieces(readable(rows.get(span, span.text)))
    ]


def _pieces(sentence: str) -> Iterator[str]:
    """A very long sentence, a block of code or a line of JSON gives overlapping pieces."""
    said = " ".join(sentence.split())
    cuts = [0, *[word.start() for word in re.finditer(r"[^\W_]+", said)][1:], len(said)]
    for first in range(0, max(len(cuts) - 1 - _PIECE + _STRIDE, 1), _STRIDE) if said else ():
        yield said[cuts[first] : cuts[min(first + _PIECE, len(cuts) - 1)]].strip()
