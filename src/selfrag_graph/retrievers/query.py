"""What a search asks for, and the error when a retriever can't give it."""

from typing import NamedTuple

from selfrag_graph.base.filters import Filter
from selfrag_graph.errors import InputError


class Query(NamedTuple):
    text: str
    filter: Filter | None
    k: int
    first_stage: bool = False
    """Whether something, such as a reranker, goes on to choose among the hits."""

    def k_instead_of(self, own: object) -> int:
        """The `k` for a retriever that has its `own`. A first stage keeps a wider one."""
        return max(own, self.k) if self.first_stage and isinstance(own, int) else self.k


class UnfitFilter(InputError):
    """A retriever or a store can't honour a filter."""

    @classmethod
    def of(cls, searcher: object, why: str) -> "UnfitFilter":
        return cls(
            f"{type(searcher).__name__} can't apply a filter: {why}. "
            "Pass a function of (query, filter) that does, in its place"
        )
