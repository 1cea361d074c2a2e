"""What does this evidence let me say?"""

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import assess, draftable, is_admitted, undrafted
from selfrag_graph.core.claims import candidate_from
from selfrag_graph.core.state import Candidate, State
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.nodes._plumbing.writing import write
from selfrag_graph.nodes.joint import decided, has_joint_draft
from selfrag_graph.roles import Draft, Role, WriterLike, as_writer
from selfrag_graph.roles.multi_hop import with_lead
from selfrag_graph.text.sentences import without


def draft(writer: WriterLike, *, instructions: str | None = None) -> Node:
    """Adds to `candidates`: drafts from the new passages, or a revision of the one `chosen`."""
    role = as_writer("writer", writer)

    def start(state: State, run: NodeRun) -> Steps[list[Candidate]]:
        own = "pooled" if role.pools and role.pools(run.request().query) else role.drafts
        own = "per_passage" if state.get("options") else own
        mode = own if run.policy.drafts == "auto" else run.policy.drafts
        pool = [*filter(is_admitted, run.held.values())]
        if has_joint_draft(state) and (made := already_drafted(role, pool, instructions, run)):
            return [made]
        offers = _offers(state, run, mode)
        requests = [run.request(passages=offer, instructions=instructions) for offer in offers]
        if mode == "best_first":
            requests = [with_lead("writer", r, run.held.values()) for r in requests]
        drafts = yield from write(role, requests, run)
        return [candidate_from(d, r.passages) for d, r in zip(drafts, requests, strict=True)]

    def revise(state: State, run: NodeRun, index: int) -> Steps[list[Candidate]]:
        old = state["candidates"][index]
        [failed] = [a.failed for a in assess(state, run.policy) if a.index == index]
        if run.policy.on_unsupported == "remove":
            cut = [claim.span for claim in failed if claim.removable]
            run.note(removed=[span.text for span in cut])
            return [{**old, "text": without(old["text"], cut), "revises": index, "trimmed": True}]

        offer = [run.held[key] for key in old["offered"]]
        feedback = "\n".join(
            f"{'Only partly' if claim.support == 'partial' else 'Not'} supported: {claim.span.text}"
            for claim in failed
        )
        request = run.request(
            passages=offer, draft=old["text"], feedback=feedback, instructions=instructions
        )
        [new] = yield from write(role, [request], run)
        run.note(feedback=feedback)
        return [{**candidate_from(new, offer), "revises": index}]

    def logic(state: State, run: NodeRun) -> Steps[State]:
        chosen = state.get("chosen")
        added = yield from start(state, run) if chosen is None else revise(state, run, chosen)
        earlier = state.get("candidates", [])
        for new in added:
            # Mending a sentence makes no list whole. Nor does repeating one that a checker flagged.
            like = [old for old in earlier if old["text"] == new["text"] and old.get("together")]
            like += [] if chosen is None else [earlier[chosen]]
            new["incomplete"] = any(each.get("incomplete") for each in [new, *like])
        return {"candidates": [*earlier, *added], "chosen": None}

    return stock_node("draft", logic)


def already_drafted(
    role: Role[Draft], offer: list[Passage], instructions: str | None, run: NodeRun
) -> Candidate | None:
    """A joint call's draft, if it rests on just these passages and followed these instructions."""
    keys, made = [passage.key for passage in offer], decided(role, run)
    if not (made and made["draft"]["text"]) or {*made["draft"]["offered"]} != {*keys}:
        return None
    if made["instructions"] != run.request(instructions=instructions).instructions:
        return None
    run.note(drafts=[made["reply"]], offered=[keys])
    draft: Candidate = made["draft"]
    return {**draft, "offered": keys, "used": keys}


def _offers(state: State, run: NodeRun, mode: str) -> list[list[Passage]]:
    """Group the passages, one group for each draft to write."""
    policy, held = run.policy, run.held.values()
    if state.get("second_chance"):
        return [left] if (left := undrafted(state)[: policy.top_k]) else []
    if not (new := draftable(state)):
        return []
    if mode == "best_first":
        best = max(passage.relevance or 0.0 for passage in held)
        new = [p for p in new if (p.relevance or 0.0) >= best - policy.relevance_margin]
    singles = [[passage] for passage in new]
    pool = [passage for passage in held if is_admitted(passage)]
    if mode == "pooled":
        return [pool]
    return [*singles, pool] if mode == "both" and len(pool) > 1 else singles
