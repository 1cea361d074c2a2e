"""The part of a passage that bears on a sentence."""

from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_MAX_SENTENCES = 3
_COST_OF_A_SENTENCE = 0.1
_WEIGHT_OF_THE_QUESTION = 0.05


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
