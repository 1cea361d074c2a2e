"""Searching with whatever kind of retriever you bring."""

# `search` is the way in. `options` gives each retriever its `k` and filter, `vector_stores` does so
# for a store's, and `store_filters` writes a filter in the store's form.
from selfrag_graph.retrievers.search import public

__all__ = ["public"]
