"""One way to search, whatever kind of retriever the user brings.

`search` is the way in. `options` gives each retriever its `k` and filter, `vector_stores` does so
for a store's, and `store_filters` writes a filter in the store's form.
"""

from selfrag_graph.retrievers.query import Query
from selfrag_graph.retrievers.search import RetrieverLike, as_search, public, still_standing

__all__ = ["Query", "RetrieverLike", "as_search", "public", "still_standing"]
