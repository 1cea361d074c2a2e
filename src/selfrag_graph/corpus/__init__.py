"""Documents, chunked and indexed for hybrid search."""

from selfrag_graph.corpus.corpus import Corpus, IndexReport

__all__ = ["Corpus", "IndexReport"]
