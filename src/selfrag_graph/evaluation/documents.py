"""The documents behind a graph: whether they have changed since an answer, and their embedder."""

import logging
from collections.abc import Iterable
from typing import Any

from selfrag_graph.base.filters import Filter, unbound
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.fingerprint import fingerprint_of
from selfrag_graph.core.result import Answer
from selfrag_graph.errors import ModelError
from selfrag_graph.evaluation.mark_rows import Mark

logger = logging.getLogger(__name__)


class Documents:
    """What a graph can find under a filter, at the moment that this is made."""

    def __init__(self, graph: object, filter: Filter | None) -> None:
        self.retriever, self.filter = unbound(getattr(graph, "retriever", None), filter)
        self.fingerprint = fingerprint_of(self.retriever, self.filter)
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
        return len(self.retriever.current(found, self.filter)) < len(found)

    def ids(self) -> set[str]:
        return {document["id"] for document in self.retriever.corpus.documents()}

    def finds_more(self, result: Answer, k: int) -> bool:
        """Whether a result's searches now bring up a passage that it didn't have."""
        made = [query for entry in result.trace for query in entry.get("query", "").splitlines()]
        hits = (
            Passage.model_validate(hit)
            for query in filter(str.strip, made or [result.question])
            for hit in self.retriever.invoke(query, k=k, filter=self.filter)
        )
        return not {hit.key for hit in hits} <= {passage.key for passage in result.passages}

    def embed(self, texts: list[str]) -> Any:
        """The corpus's vector for each text. None without a corpus, or if its embedder fails."""
        try:
            return self.fingerprint and self.retriever.corpus._embedder().documents(texts)
        except ModelError as error:
            logger.warning("gaps are grouped by their words alone: %s", error)
            return None
