"""What a search asks for, and the error when a retriever can't give it."""

from typing import NamedTuple

from selfrag_graph.base.filters import Filter
from selfrag_graph.errors import InputError


class Query(NamedTuple):
    text: str
    filter: Filter | None
    k: int


class UnfitFilter(InputError):
    """A retriever or a store can't honour a filter."""

    @classmethod
    def of(cls, searcher: object, why: str) -> "UnfitFilter":
        return cls(
            f"{type(searcher).__name__} can't apply a filter: {why}. "
            "Pass a function of (query, filter) that does, in its place. If all may read it, "
            "pass selfrag_graph.retrievers.public(retriever)"
        )
