"""Search, and keep the passages that aren't held yet."""

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.context import call_context
from selfrag_graph.core.state import SearchMade, State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.retrievers import Query, RetrieverLike, as_search
from selfrag_graph.roles import multi_hop

# Copies are dropped and leads are followed, so more is asked for than is kept.
_SURPLUS = 3


class Sources:
    """The retriever and its fallback."""

    def __init__(self, retriever: RetrieverLike, fallback: RetrieverLike | None) -> None:
        self._searches = {"retriever": as_search(retriever)}
        if fallback is not None:
            self._searches["fallback"] = as_search(fallback)

    def search(self, text: str, run: NodeRun, *, follow: bool = False) -> Steps[list[Passage]]:
        """The top passages of the state's `source`, under its filter."""
        run.afford(calls=0)
        state, top_k = run.state, run.policy.top_k
        source = state.get("source", "retriever")
        filter = state["filter"] if "filter" in state else call_context().get("filter")
        hits = yield from self._searches[source](Query(text, filter, top_k * _SURPLUS))
        run.note(retrievals=run.entry.get("retrievals", 0) + 1)
        hits = Passage.distinct(hits)
        if follow and len(hits) > top_k:
            hits = multi_hop.follow_leads(hits, run.request().query, top_k)
        fresh = {"origin": source, "grade": None, "relevance": None}
        return [passage.model_copy(update=fresh) for passage in hits[:top_k]]


def retrieve(
    retriever: RetrieverLike, *, fallback: RetrieverLike | None = None, follow_leads: bool = True
) -> Node:
    """Searches the retriever or the fallback, and adds what it finds to `evidence`.

    It searches for the state's `query`, or else for the question.
    """
    sources = Sources(retriever, fallback)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        text, held = state.get("query") or run.request().query, run.held
        found = yield from sources.search(text, run, follow=follow_leads)
        new = [passage for passage in found if passage.key not in held]
        source = state.get("source", "retriever")
        search: SearchMade = {"query": text, "source": source, "new": len(new)}
        run.note(**search, found=[passage.id for passage in found])
        return {
            "evidence": [passage.model_dump() for passage in [*held.values(), *new]],
            "searches": [*state.get("searches", []), search],
        }

    return stock_node("retrieve", logic)
