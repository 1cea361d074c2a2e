"""Search and read, and keep the passages that aren't held yet."""

from functools import partial

from langchain_core.runnables import RunnableLambda

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, call, side_by_side
from selfrag_graph.core.assessment import helped, is_admitted
from selfrag_graph.core.context import call_context
from selfrag_graph.core.state import Json, SearchMade, State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.retrievers.query import Query
from selfrag_graph.retrievers.search import RetrieverLike, as_search, read_whole
from selfrag_graph.roles import JudgeLike, multi_hop

# Copies are dropped and leads are followed, so more is asked for than is kept.
_SURPLUS = 3
_UNGRADED = {"grade": None, "relevance": None}
_REPLACED = {"grade": "irrelevant", "relevance": 0.0}


class Sources:
    """The retriever and its fallback."""

    def __init__(
        self, retriever: RetrieverLike, fallback: RetrieverLike | None, grader: object = None
    ) -> None:
        self._searches = {"retriever": as_search(retriever)}
        self._shortlist = getattr(grader, "shortlist", None)
        if fallback is not None:
            self._searches["fallback"] = as_search(fallback)

    def search(self, text: str, run: NodeRun, *, follow: bool = False) -> Steps[list[Passage]]:
        """The top passages of the state's `source`, under its filter."""
        source, top_k = run.state.get("source", "retriever"), run.policy.top_k
        hits = yield from self._searches[source](Query(text, _filter(run.state), top_k * _SURPLUS))
        hits = Passage.distinct(hits)
        if self._shortlist:
            pick = partial(self._shortlist, run.request().query, top_k)
            hits = yield from call(RunnableLambda(pick, name="shortlist"), hits)
        if follow and len(hits) > top_k:
            hits = multi_hop.follow_leads(hits, run.request().query, top_k)
        return [hit.model_copy(update={"origin": source, **_UNGRADED}) for hit in hits[:top_k]]


def retrieve(
    retriever: RetrieverLike,
    *,
    fallback: RetrieverLike | None = None,
    follow_leads: bool = True,
    grader: JudgeLike | None = None,
) -> Node:
    """Searches the retriever or the fallback, and adds what it finds to `evidence`.

    It makes the state's `lookups` side by side, or else searches for its `query` or the question.
    Given the local `grader`, it keeps the hits that this finds likeliest, not just the first.
    """
    sources = Sources(retriever, fallback, grader)

    def read(passage: Passage, whole: str, state: State) -> Steps[list[Passage]]:
        parts = yield from read_whole(retriever, passage, whole, _filter(state))
        return [part.model_copy(update={"origin": passage.origin}) for part in parts]

    def logic(state: State, run: NodeRun) -> Steps[State]:
        run.afford(calls=0)
        held, lookups = run.held, state.get("lookups") or {}
        texts = (
            lookups.get("searches", []) if lookups else [state.get("query") or run.request().query]
        )
        reads = [
            (held[key], whole) for key, whole in lookups.get("reads", {}).items() if key in held
        ]
        results = yield from side_by_side(
            *(read(passage, whole, state) for passage, whole in reads),
            *(sources.search(text, run, follow=follow_leads) for text in texts),
        )
        wholes = [passage for each in results[: len(reads)] for passage in each]
        found = Passage.by_key(
            passage for each in results for passage in each if not _is_inside(passage, wholes)
        )
        again = _worth_another_look(state, held)
        # One that turns out to be in another document too is news to the writer.
        merged = Passage.by_key([*held.values(), *found.values()])
        new = {
            key: merged[key].model_copy(update=_UNGRADED)
            for key in found
            if key not in held or key in again or (lookups and merged[key] != held[key])
        }
        kept = [
            passage.model_dump() | (_REPLACED if _is_inside(passage, wholes) else {})
            for key, passage in held.items()
            if key not in new
        ]
        source = state.get("source", "retriever")
        search: SearchMade = {"query": "\n".join(texts), "source": source, "new": len(new)}
        run.note(query=search["query"], source=source, new=len(new), retrievals=len(texts))
        run.note(found=[passage.id for passage in found.values()])
        if reads:
            run.note(
                read=[{"id": p.id, "section": p.section, "whole": whole} for p, whole in reads]
            )
        search |= {"keys": [*new], "found": lookups.get("found")}
        return {
            "evidence": [*kept, *(passage.model_dump() for passage in new.values())],
            "searches": [*state.get("searches", []), search],
            "lookups": {},
        }

    return stock_node("retrieve", logic)


def _worth_another_look(state: State, held: dict[str, Passage]) -> set[str]:
    """The passages turned down before the last round's find, which may have shown their use."""
    searches = state.get("searches", [])
    if not (searches and state.get("lookups") and helped(searches[-1], held)):
        return set()
    keys = {key for search in searches[:-1] for key in search.get("keys", [])}
    return {key for key in keys & held.keys() if not is_admitted(held[key])}


def _is_inside(passage: Passage, wholes: list[Passage]) -> bool:
    own = passage.text[passage.repeated :]
    return any(w.id == passage.id and w.key != passage.key and own in w.text for w in wholes)


def _filter(state: State) -> Json | None:
    return state["filter"] if "filter" in state else call_context().get("filter")
