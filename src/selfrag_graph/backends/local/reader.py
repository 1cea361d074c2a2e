"""Find the phrase of a text that answers a question, with an extractive QA model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from selfrag_graph.backends.local.models import pair_windows, tensors, using

_MAX_TOKENS = 40
_NOTHING = -30.0


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    margin: float
    """The log-odds of this phrase against "no answer here"."""


class Reader:
    """Remembers its latest readings, so that the roles sharing it read a passage once."""

    model = "deepset/roberta-base-squad2"

    def __init__(self) -> None:
        self._phrases = lru_cache(maxsize=64)(self._run)

    def best(self, question: str, text: str, start: int = 0, end: int | None = None) -> Phrase:
        """The likeliest answer that begins between two offsets, with the whole text in view."""
        stop = len(text) if end is None else end
        inside = (p for p in self._phrases(as_question(question), text) if start <= p.start < stop)
        return max(inside, key=lambda phrase: phrase.margin, default=Phrase(start, start, _NOTHING))

    def _run(self, question: str, text: str) -> list[Phrase]:
        with using(self.model, "QuestionAnswering") as (tokenizer, model):
            return [
                phrase
                for window in pair_windows(tokenizer, question, text)
                for phrase in _best_from_each_token(window, model(**tensors(tokenizer, window)))
            ]


def as_question(query: str) -> str:
    """Add the capital and the question mark that these models were trained to expect."""
    query = query.strip().rstrip("? ")
    return f"{query[:1].upper()}{query[1:]}?"


def _best_from_each_token(window: Any, output: Any) -> Iterator[Phrase]:
    starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
    offsets = window.offsets
    inside = [i for i, part in enumerate(window.sequence_ids) if part == 1]
    for first in inside:
        last = first + int(np.argmax(ends[first : min(first + _MAX_TOKENS, inside[-1] + 1)]))
        margin = starts[first] + ends[last] - starts[0] - ends[0]
        yield Phrase(offsets[first][0], offsets[last][1], margin)
