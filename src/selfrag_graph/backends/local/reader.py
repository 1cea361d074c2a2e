"""Find the phrase of a text that answers a question, with an extractive QA model.

It runs on ONNX Runtime, so that answering needs no torch. The package has only the model's graph,
from `recipes/readers.py`, and the hub's weights are passed to it as inputs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from selfrag_graph.backends.local.models import check_question, once, shipped
from selfrag_graph.backends.local.sections import Section
from selfrag_graph.models.hub import hub_file
from selfrag_graph.models.onnx import open_session
from selfrag_graph.text.sentences import Span

MODEL = "deepset/tinyroberta-squad2"
FILE = "tinyroberta-squad2.onnx"

_WINDOW, _OVERLAP = 512, 128
_MAX_TOKENS = 40
_NOTHING = -30.0


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    margin: float
    """The log-odds of this phrase against "no answer here"."""


def best(question: str, text: str, start: int = 0, end: int | None = None) -> Phrase:
    """The likeliest answer that begins between two offsets, with the whole text in view."""
    stop = len(text) if end is None else end
    inside = (p for p in _phrases(as_question(question), text) if start <= p.start < stop)
    return max(inside, key=lambda phrase: phrase.margin, default=Phrase(start, start, _NOTHING))


def best_in(question: str, section: Section, line: Span | None = None) -> Phrase:
    """The same for a section of a passage, or for one of its lines."""
    start, end = section.lines[0].start, section.lines[-1].end
    within = (line.start - start, line.end - start) if line else (0, None)
    found = best(question, section.text[start:end], *within)
    return Phrase(found.start + start, found.end + start, found.margin)


def as_question(query: str) -> str:
    """Add the capital and the question mark that these models were trained to expect."""
    query = query.strip().rstrip("? ")
    return f"{query[:1].upper()}{query[1:]}?"


@lru_cache(maxsize=64)  # the writer and the utility judge read the same text
def _phrases(question: str, text: str) -> list[Phrase]:
    tokenizer, run = _load()
    check_question(tokenizer.encode("", question).ids)
    first = tokenizer.encode(question, text)
    return [
        phrase
        for window in [first, *first.overflowing]
        for phrase in _best_from_each_token(window, *run(window.ids))
    ]


def _best_from_each_token(window: Any, starts: list[float], ends: list[float]) -> Iterator[Phrase]:
    offsets = window.offsets
    inside = [i for i, part in enumerate(window.sequence_ids) if part == 1]
    for first in inside:
        last = first + int(np.argmax(ends[first : min(first + _MAX_TOKENS, inside[-1] + 1)]))
        margin = starts[first] + ends[last] - starts[0] - ends[0]
        yield Phrase(offsets[first][0], offsets[last][1], margin)


@once
def _load() -> tuple[Any, Callable[[list[int]], list[list[float]]]]:
    tokenizer = Tokenizer.from_file(hub_file(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(_WINDOW, stride=_OVERLAP, strategy="only_second")
    tokenizer.no_padding()
    session = open_session(shipped(FILE))
    stored = load_file(hub_file(MODEL, "model.safetensors"))
    weights = {each.name: stored[each.name] for each in session.get_inputs()[1:]}

    def run(ids: list[int]) -> list[list[float]]:
        return [logits[0].tolist() for logits in session.run(None, {"ids": [ids], **weights})]

    return tokenizer, run
