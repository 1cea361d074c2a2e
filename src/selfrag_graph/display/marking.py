"""A passage with its quotes picked out."""

from collections.abc import Iterator
from typing import Any

from selfrag_graph.base.passage import Passage

__all__ = ["marked"]


def marked(passage: Passage, citations: list[Any]) -> Iterator[tuple[str, int | None]]:
    """The passage in pieces, each quoted one with the number of its citation."""
    done = 0
    for number, citation in sorted(enumerate(citations, 1), key=lambda pair: pair[1].start):
        start, end = citation.start - passage.start, citation.end - passage.start
        here = citation.id == passage.id and passage.text[max(start, 0) : end] == citation.quote
        if here and start >= 0:
            yield passage.text[done:start], None
            yield passage.text[max(done, start) : end], number
            done = max(done, end)
    yield passage.text[done:], None
