"""The part of a passage that bears on a sentence."""

import re

from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_MAX_SENTENCES = 3
_COST_OF_A_SENTENCE = 0.1
_WEIGHT_OF_THE_QUESTION = 0.05


def locate(words: str, passage: str) -> str | None:
    """Find a judge's quote as the passage has it, whatever its case, spacing and punctuation."""
    said = re.findall(r"[^\W_]+", words)
    # Between two words may stand the address of a link, which a judge would leave out.
    pattern = r"(?:\]\([^)\s]*\))?[\W_]*".join(map(re.escape, said))
    found = re.search(rf"(?<![A-Za-z\d]){pattern}(?!\d)", passage, re.IGNORECASE) if said else None
    return found[0] if found else None


def around(quotes: list[str], passage: str, after: int = 0) -> list[tuple[int, int]]:
    """Widen quotes to their sentences, and return the offsets of each unbroken run of those."""
    found = [(at, at + len(q)) for q in quotes if q and (at := passage.find(q, after)) >= 0]
    runs: list[tuple[int, int]] = []
    running = False
    for span in split_sentences(passage) if found else []:
        quoted = any(start < span.end and span.start < end for start, end in found)
        if quoted:
            runs.append((runs.pop()[0] if running else max(span.start, after), span.end))
        running = quoted
    return runs


def find_quote(sentence: str, passage: str, question: str = "", after: int = 0) -> tuple[int, int]:
    """The offsets of the shortest run of the passage's sentences that best covers the sentence.

    The question breaks ties, which matters for an answer as bare as "Yes." Nothing before the
    offset `after` is quoted.
    """
    spans = [span for span in split_sentences(passage) if span.start >= after]
    for span in spans:
        if sentence.split() in (span.text.split(), readable(span.text).split()):
            return span.start, span.end

    def fit(run: tuple[int, int]) -> float:
        first, last = run
        quote = passage[spans[first].start : spans[last].end]
        return (
            coverage(sentence, quote)
            + _WEIGHT_OF_THE_QUESTION * coverage(question, quote)
            - _COST_OF_A_SENTENCE * (last - first + (spans[first].kind == "heading"))
        )

    runs = [
        (first, last)
        for first in range(len(spans))
        for last in range(first, min(first + _MAX_SENTENCES, len(spans)))
    ]
    if not runs:
        return after, len(passage)
    first, last = max(runs, key=fit)
    return spans[first].start, spans[last].end
