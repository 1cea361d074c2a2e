"""Nothing has passed: where else could the answer be?"""

from collections.abc import Iterator
from typing import Literal

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import undrafted
from selfrag_graph.core.state import State, out_of_budget
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.nodes.joint import decided
from selfrag_graph.roles import WriterLike, as_writer
from selfrag_graph.text.words import words

# The rewriter sees the best of what was found, so that it can search for what is missing.
_SHOWN = 2


def rewrite(rewriter: WriterLike, *, has_fallback: bool = False) -> Node:
    """Tries in turn a new query, the fallback and the rejected passages, then abstains."""
    role = as_writer("rewriter", rewriter)

    def reword(state: State, run: NodeRun) -> Steps[State | None]:
        tried = [search["query"] for search in state["searches"]]
        feedback = "\n".join(f"Found no answer: {query}" for query in tried)
        known = [p for p in run.held.values() if p.grade in ("relevant", "partial")]
        request = run.request(feedback=feedback, passages=known[:_SHOWN])
        if query := decided(role, run):
            run.note(drafts=[{"text": query}])
        else:
            query = (yield from write(role, [request], run))[0].text
        if words(query.lower()) in [[], *(words(each.lower()) for each in tried)]:
            return None
        return {"route": "retrieve", "query": query}

    def logic(state: State, run: NodeRun) -> Steps[State]:
        for way in _ways_left(state, run, has_fallback):
            if not run.may_retry():
                break
            if way != "reword":
                return way
            if reworded := (yield from reword(state, run)):
                return reworded
        return {"route": "abstain"}

    return stock_node("rewrite", logic, routes=True)


def _ways_left(
    state: State, run: NodeRun, has_fallback: bool
) -> Iterator[State | Literal["reword"]]:
    """The updates that would each start another try, in order. "reword" needs a model call."""
    policy, searches = run.policy, state.get("searches", [])
    if out_of_budget(state) or state.get("second_chance"):
        return
    if not searches:  # the gate went on with the evidence held, and it fell short
        yield {"route": "retrieve"}
        return
    if searches[-1]["source"] != "fallback":
        asked = run.request().question
        if all(search["query"] != asked for search in searches):
            yield {"route": "retrieve", "query": asked}  # rewording a follow-up may have spoilt it
        rewrites = [search for search in searches[1:] if search["query"] != asked]
        # A rewritten query that found nothing new ends the rewriting.
        if len(rewrites) < policy.max_rewrites and all(search["new"] for search in rewrites):
            yield "reword"
        if has_fallback:
            yield {"route": "retrieve", "source": "fallback", "query": None}
    if policy.second_chance and undrafted(state):
        yield {"route": "draft", "second_chance": True}
