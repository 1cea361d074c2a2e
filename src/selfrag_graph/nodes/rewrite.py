"""Nothing has passed: where else could the answer be?"""

from collections.abc import Iterator
from typing import Literal

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import helped, undrafted
from selfrag_graph.core.state import SearchMade, State, out_of_budget, queries_in
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.nodes.joint import decided
from selfrag_graph.roles import WriterLike, as_writer
from selfrag_graph.text.words import words

# The rewriter sees the best of what was found, so that it can search for what is missing.
_SHOWN = 2


def rewrite(rewriter: WriterLike, *, has_fallback: bool = False) -> Node:
    """Tries in turn a joint call's lookups or a new query, the fallback and the rejected passages.

    Then it routes to `abstain`.
    """
    role = as_writer("rewriter", rewriter)

    def ways_left(state: State, run: NodeRun) -> Iterator[State | Literal["reword"]]:
        """The updates that would each start another try, in order. "reword" needs a model call."""
        policy, searches = run.policy, state.get("searches", [])
        if out_of_budget(state) or state.get("second_chance"):
            return
        if not searches:  # the gate went on with the evidence held, and it fell short
            yield {"route": "retrieve"}
            return
        if searches[-1]["source"] != "fallback":
            asked, wanted = run.request().question, decided(role, run)
            retries = [search for search in searches[1:] if search["query"] != asked]
            # A round that brought nothing new ends the search.
            goes_on = all(search["new"] for search in retries)
            if wanted and goes_on and _may_step(retries, run):
                untried = [query for query in wanted["searches"] if _is_new(query, searches)]
                if untried or wanted["reads"]:
                    yield {"route": "retrieve", "lookups": wanted | {"searches": untried}}
            if all(search["query"] != asked for search in searches) and not retries:
                yield {
                    "route": "retrieve",
                    "query": asked,
                }  # a follow-up's rewording may be at fault
            if not wanted and goes_on and len(retries) < policy.max_rewrites:
                yield "reword"
            if has_fallback:
                yield {"route": "retrieve", "source": "fallback", "query": None}
        if policy.second_chance and undrafted(state):
            yield {"route": "draft", "second_chance": True}

    def reword(state: State, run: NodeRun) -> Steps[State | None]:
        feedback = "\n".join(f"Found no answer: {query}" for query in queries_in(state["searches"]))
        known = [p for p in run.held.values() if p.grade in ("relevant", "partial")]
        request = run.request(feedback=feedback, passages=known[:_SHOWN])
        [new] = yield from write(role, [request], run)
        return (
            {"route": "retrieve", "query": new.text}
            if _is_new(new.text, state["searches"])
            else None
        )

    def logic(state: State, run: NodeRun) -> Steps[State]:
        for way in ways_left(state, run):
            if not run.may_retry():
                break
            if way != "reword":
                return way
            if reworded := (yield from reword(state, run)):
                return reworded
        return {"route": "abstain"}

    return stock_node("rewrite", logic, routes=True)


def _may_step(retries: list[SearchMade], run: NodeRun) -> bool:
    """A round that didn't help counts as a rewrite. Once under way, one more may fail."""
    policy = run.policy
    under_way = any(helped(search, run.held) for search in run.state["searches"])
    may_fail = policy.max_rewrites + 1 if under_way and policy.max_rewrites else policy.max_rewrites
    failed = sum(not helped(search, run.held) for search in retries)
    return failed < may_fail and len(retries) < policy.max_steps


def _is_new(query: str, searches: list[SearchMade]) -> bool:
    return words(query.lower()) not in [[], *(words(q.lower()) for q in queries_in(searches))]
