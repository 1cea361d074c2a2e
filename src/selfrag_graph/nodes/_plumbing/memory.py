"""What a thread carries from one turn to the next. It is bounded, however long the thread."""

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.state import Json, Memory, State, queries_in
from selfrag_graph.retrievers.search import RetrieverLike, still_standing

_MESSAGES, _CHARS = 8, 2000


def cited_last_turn(state: State, retriever: RetrieverLike | None) -> Steps[list[Passage]]:
    """The passages that the last answer cited and that still stand, ungraded."""
    earlier = [Passage.model_validate(p) for p in state["memory"]["passages"]]
    standing = yield from still_standing(retriever, earlier, state["memory"]["filter"])
    return [passage.model_copy(update={"grade": None, "relevance": None}) for passage in standing]


def remembered(state: State, result: State) -> Memory:
    """The conversation with this turn, and the retriever's passages that it cites."""
    turn = [("user", state["question"]), ("assistant", result["answer"] or "")]
    messages = [*((m["role"], m["content"]) for m in state.get("conversation", [])), *turn]
    passages = [
        p for p in cited(result["passages"], result["sentences"]) if p.origin == "retriever"
    ]
    earlier, direct = state["memory"], result["status"] == "direct"
    searched = [] if direct else queries_in(state.get("searches", []))
    return {
        "messages": [{"role": r, "content": text[:_CHARS]} for r, text in messages[-_MESSAGES:]],
        "passages": earlier["passages"] if direct else [p.model_dump() for p in passages],
        "query": searched[-1] if searched else earlier.get("query"),
        "filter": state.get("filter"),
    }


def cited(passages: list[Json], sentences: list[Json]) -> list[Passage]:
    citations = [citation for sentence in sentences for citation in sentence["citations"]]
    return [
        passage
        for passage in map(Passage.model_validate, passages)
        if any(c["id"] == passage.id and c["quote"] in passage.text for c in citations)
    ]
