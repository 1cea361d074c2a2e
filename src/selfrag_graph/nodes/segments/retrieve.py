"""Search for the question and each path's last sentence."""

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import evidence_in
from selfrag_graph.core.state import State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes.retrieve import Sources
from selfrag_graph.retrievers.search import RetrieverLike
from selfrag_graph.text.sentences import split_sentences


def retrieve_segment(retriever: RetrieverLike, *, fallback: RetrieverLike | None = None) -> Node:
    """Adds to `evidence`, and sets `next` on each path whose `step` is `retrieve`."""
    sources = Sources(retriever, fallback)

    def logic(state: State, run: NodeRun) -> Steps[State]:
        beam, held = [path.copy() for path in state["beam"]], evidence_in(state)
        found: dict[str, list[str]] = {}
        for path in beam:
            if path["step"] == "retrieve":
                query = f"{run.request().query} {split_sentences(path['text'])[-1].text}"
                if query not in found:
                    run.afford(calls=0)
                    passages = yield from sources.search(query, run)
                    found[query] = [passage.key for passage in passages]
                    held |= {p.key: p for p in passages if p.key not in held}
                path["next"] = found[query]
        searches = [{"query": q, "found": [held[k].id for k in keys]} for q, keys in found.items()]
        run.note(searches=searches, retrievals=len(found))
        return {"beam": beam, "evidence": [passage.model_dump() for passage in held.values()]}

    return stock_node("retrieve_segment", logic)
