"""One way to search, whatever kind of retriever the user brings.

`search` is the way in. `wrappers` finds the retrievers inside LangChain's wrappers, `options` and
`vector_stores` give each its `k` and filter, and `store_filters` writes a filter in a store's form.
"""

from selfrag_graph.retrievers.query import Query
from selfrag_graph.retrievers.search import RetrieverLike, as_search, still_standing

__all__ = ["Query", "RetrieverLike", "as_search", "still_standing"]
