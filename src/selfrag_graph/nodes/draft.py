"""What does this evidence let me say?"""

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.assessment import assess, evidence_in, undrafted
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, State
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, node, record
from selfrag_graph.roles import Draft, Request, WriterLike, as_writer
from selfrag_graph.roles.choices import choice_in
from selfrag_graph.roles.multi_hop import lead_to
from selfrag_graph.text.sentences import without

__all__ = ["as_choice", "candidate_from", "draft", "draftable"]


def draft(writer: WriterLike, *, instructions: str | None = None) -> Node:
    """Adds to `candidates`: drafts from the new passages, or a revision of the one `chosen`."""
    role = as_writer("writer", writer)

    def write(state: State, run: NodeRun) -> Steps[list[Candidate]]:
        mode = run.policy.drafts
        if mode == "auto":
            mode = "per_passage" if state.get("options") else role.drafts
        asking = run.request(instructions=instructions)
        requests = [
            asking.model_copy(update={"passages": o}) for o in _offers(state, run.policy, mode)
        ]
        if mode == "best_first":
            requests = [_with_lead(request, state) for request in requests]
        drafts = yield from run.ask(role, requests)
        offered = [[passage.key for passage in request.passages] for request in requests]
        run.note(drafts=[record(draft) for draft in drafts], offered=offered)
        return [candidate_from(d, r.passages) for d, r in zip(drafts, requests, strict=True)]

    def revise(state: State, run: NodeRun, index: int) -> Steps[list[Candidate]]:
        old = state["candidates"][index]
        [failed] = [a.failed for a in assess(state, run.policy) if a.index == index]
        if run.policy.on_unsupported == "remove":
            cut = [claim.span for claim in failed if claim.removable]
            run.note(removed=[span.text for span in cut])
            return [{**old, "text": without(old["text"], cut), "revises": index}]

        held = evidence_in(state)
        offer = [held[key] for key in old["offered"]]
        feedback = "\n".join(
            f"{'Only partly' if claim.support == 'partial' else 'Not'} supported: {claim.span.text}"
            for claim in failed
        )
        request = run.request(
            passages=offer, draft=old["text"], feedback=feedback, instructions=instructions
        )
        [new] = yield from run.ask(role, [request])
        run.note(feedback=feedback, drafts=[record(new)])
        return [{**candidate_from(new, offer), "revises": index}]

    def logic(state: State, run: NodeRun) -> Steps[State]:
        chosen = state.get("chosen")
        added = yield from write(state, run) if chosen is None else revise(state, run, chosen)
        added = [as_choice(candidate, state) for candidate in added]
        return {"candidates": [*state.get("candidates", []), *added], "chosen": None}

    return node("draft", logic)


def draftable(state: State) -> list[Passage]:
    """The passages that no writer has seen, and that no grader has turned down."""
    return [passage for passage in undrafted(state) if _admitted(passage)]


def candidate_from(draft: Draft, offered: list[Passage]) -> Candidate:
    def keys(positions: list[int]) -> list[str]:
        if not all(0 <= position < len(offered) for position in positions):
            raise InputError(
                f"the writer cites the positions {positions} of {len(offered)} passages: "
                "count from 0"
            )
        return [offered[position].key for position in positions]

    everything = [passage.key for passage in offered]
    return {
        "text": draft.text.strip(),
        "offered": everything,
        "used": keys(draft.used or []) or everything,
        "cites": {sentence: keys(positions) for sentence, positions in draft.cites.items()},
        "logprob": draft.logprob,
        "finished": draft.finished,
        "conflict": draft.conflict,
        "revises": None,
    }


def as_choice(candidate: Candidate, state: State) -> Candidate:
    """With `choices`, a draft is the one that it gives, or nothing."""
    if not state.get("options"):
        return candidate
    cited = list(dict.fromkeys(key for keys in candidate["cites"].values() for key in keys))
    text = choice_in(candidate["text"], state["options"]) or ""
    return {**candidate, "text": text, "used": cited or candidate["used"], "cites": {}}


def _admitted(passage: Passage) -> bool:
    return passage.grade in ("relevant", "partial") or passage.relevance is None


def _offers(state: State, policy: Policy, mode: str) -> list[list[Passage]]:
    """The passages of each draft to write."""
    if state.get("second_chance"):
        return [left] if (left := undrafted(state)[: policy.top_k]) else []
    if not (new := draftable(state)):
        return []
    if mode == "best_first":
        best = max(passage.relevance or 0.0 for passage in evidence_in(state).values())
        new = [p for p in new if (p.relevance or 0.0) >= best - policy.relevance_margin]
    singles = [[passage] for passage in new]
    pool = [passage for passage in evidence_in(state).values() if _admitted(passage)]
    if mode == "pooled":
        return [pool]
    return [*singles, pool] if mode == "both" and len(pool) > 1 else singles


def _with_lead(request: Request, state: State) -> Request:
    """A lone passage is joined by the one that leads to it."""
    first, *others = request.passages
    lead = None if others else lead_to(first, evidence_in(state).values(), request.query)
    joined = {"passages": [first, *lead.passages], "lead": lead} if lead else {}
    return request.model_copy(update=joined)
