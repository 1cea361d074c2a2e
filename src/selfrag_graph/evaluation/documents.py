"""Tell whether the documents behind a saved answer have changed."""

from collections.abc import Iterable

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.fingerprint import fingerprint_of, unbound
from selfrag_graph.evaluation.mark_rows import Mark


class Documents:
    """What a graph can find under a filter, at the moment that this is made."""

    def __init__(self, graph: object, filter: Filter | None) -> None:
        self._retriever, self._filter = unbound(getattr(graph, "retriever", None), filter)
        self.fingerprint = fingerprint_of(self._retriever, self._filter)
        """None unless the graph searches a corpus."""
        self._outdated: dict[str, bool] = {}

    def outdate(self, mark: Mark) -> bool:
        """Whether the answer's evidence has changed since it was given."""
        if mark.id not in self._outdated:
            same = mark.fingerprint == self.fingerprint
            self._outdated[mark.id] = not same and self.lack(mark.evidence)
        return self._outdated[mark.id]

    def lack(self, passages: Iterable[Passage]) -> bool:
        """Whether any that the retriever once gave is known to have changed or gone."""
        found = [passage for passage in passages if passage.origin == "retriever"]
        if not (self.fingerprint and found):
            return False
        return len(self._retriever.current(found, self._filter)) < len(found)

    def ids(self) -> set[str]:
        return {document["id"] for document in self._retriever.corpus.documents()}
