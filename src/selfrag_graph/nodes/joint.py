"""Two calls for an answer, where one chat model stands behind several roles.

Each of these nodes makes one call, and writes what it decided to `state["decided"]`. The five
decisions are still five nodes: one that finds its decision there applies it, and makes no call.
"""

from typing import Any

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core import scoring
from selfrag_graph.core.assessment import is_admitted, unrated
from selfrag_graph.core.claims import candidate_from, checks_given, cited_by, others_than
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Decision, SearchMade, State, queries_in
from selfrag_graph.errors import InputError
from selfrag_graph.nodes._plumbing import closed_sets, streaming
from selfrag_graph.nodes._plumbing.memory import cited_last_turn
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.retrievers.search import RetrieverLike, can_read
from selfrag_graph.roles import JudgeLike, Role, WriterLike, as_judge, as_writer
from selfrag_graph.roles.base import Joint
from selfrag_graph.roles.messages import JointCheck


def joint_draft(
    writer: WriterLike,
    *,
    instructions: str | None = None,
    domain: str | None = None,
    retriever: RetrieverLike | None = None,
) -> Node:
    """Decides for `grade` and `draft` with one call to a chat model, after a search.

    Until the gate has run, it decides for `gate` and `direct` too. With the graph's `retriever`,
    a corpus's sections can be read whole, and the last turn's passages shown again.
    """
    joint = _joint_of(as_writer("writer", writer))

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if not drafts_jointly(state, run.policy):
            return {}
        choices = state.get("options")
        gates = not (state.get("route") or choices) and run.policy.gate != "always"
        # "Say that more briefly" needs the last answer's passages, which a search may not find.
        recalls = gates and state.get("conversation")
        earlier = (yield from cited_last_turn(state, retriever)) if recalls else []
        shown = Passage.distinct([*filter(is_admitted, run.held.values()), *earlier])
        if all(passage.relevance is not None for passage in shown):
            return {}
        scope = domain if gates else None
        request = run.request(
            passages=shown,
            instructions=instructions,
            domain=scope,
            feedback=_so_far(state.get("searches", [])),
            may_reply=gates,
            may_read=can_read(retriever),
        )
        [said] = yield from run.ask(joint.draft, [streaming.watching(request, run)])
        streaming.show(said.draft.text if said.draft else "", run)
        said = closed_sets.with_reason(said, choices) if choices else said
        if not (said.gate and said.draft):
            run.note(unreadable=said.note)
            return {"separately": True, "decided": {}}

        grades = {passage.key: grade for passage, grade in zip(shown, said.grades, strict=False)}
        helps = {key for key, grade in grades.items() if not grade.p("irrelevant")}
        held = {p.key: p for p in earlier if p.key in helps}
        held = run.held | {key: passage for key, passage in held.items() if key not in run.held}
        kept = [p.key for p in shown if p.key in helps or p.relevance is not None] if grades else []
        draft = candidate_from(said.draft, shown)
        reads = {shown[at].key: whole for at, whole in said.reads.items()}
        lookups = {"searches": said.searches, "reads": reads, "found": said.found}
        update: State = {
            "evidence": [passage.model_dump() for passage in held.values()],
            "decided": _decisions(
                joint,
                run,
                gate=said.gate.record(),
                relevance={key: grade.record() for key, grade in grades.items()},
                writer={
                    "reply": said.draft.record(),
                    "draft": {**draft, "offered": kept, "used": kept, "skips": bool(said.searches)},
                    "instructions": request.instructions,
                },
                rewriter=lookups if said.searches or said.reads else None,
            ),
        }
        if grades and not said.draft.text:
            # The writer has seen them all, so none waits for a second chance.
            seen = [passage for passage in shown if passage.key in held]
            run.note(drafts=[said.draft.record()], offered=[[passage.key for passage in seen]])
            update["candidates"] = [*state.get("candidates", []), candidate_from(said.draft, seen)]
        return update

    return stock_node("joint_draft", logic)


def joint_check(judge: JudgeLike) -> Node:
    """Decides for `support` and `utility` with one call to a chat model for each new draft."""
    joint = _joint_of(as_judge("support", judge))

    def logic(state: State, run: NodeRun) -> Steps[State]:
        choices = state.get("options", [])  # a bare one is a vote, and is judged on its own
        waiting = [d for d, _ in unrated(state) if d["offered"] and d["text"] not in choices]
        if not (waiting and calls_jointly(state, run.policy)):
            return {}
        candidates = [
            draft | {"together": cited_by(draft)} if draft in waiting else draft
            for draft in state["candidates"]
        ]
        new = [
            now for now, was in zip(candidates, state["candidates"], strict=True) if was in waiting
        ]
        requests = [
            run.request(
                draft=draft["text"],
                passages=[run.held[key] for key in draft["together"]],
                others=others_than(draft["together"], run.held),
            )
            for draft in new
        ]
        replies = yield from run.ask(joint.check, requests)
        if unread := [said for said in replies if not said.support]:
            run.note(unreadable=unread[0].note)
            return {"separately": True}

        replies = [closed_sets.settled(said) for said in replies] if choices else replies
        pairs = [*zip(new, replies, strict=True)]
        for draft, said in pairs:
            draft["incomplete"] = draft.get("incomplete", False) or said.incomplete
            draft["skips"] = draft.get("skips", False) or said.skips
        ratings = {
            draft["text"]: {
                "verdict": said.utility.record(),
                "missing": said.missing if len(new) == 1 and _passes(said, run.policy) else [],
            }
            for draft, said in pairs
            if said.utility
        }
        support = {draft["text"]: checks_given(draft, run.held, said) for draft, said in pairs}
        decisions = _decisions(joint, run, support=support, utility=ratings)
        return {"candidates": candidates, "decided": state.get("decided", {}) | decisions}

    return stock_node("joint_check", logic)


def decided(role: Role[Any], run: NodeRun) -> Any:
    """What a joint call of this role's model said in its place, about the question as it is now."""
    made = run.state.get("decided", {}).get(role.get_name())
    if not (made and role.joint and made["by"] == role.joint.identity):
        return None
    if made["question"] != _question(run.state):
        return None
    run.charge(role.get_name())  # nothing, so that `usage` lists every role that had a say
    return made["said"]


def has_joint_draft(state: State) -> bool:
    """Whether one waits for `draft`. In a later round, it may rest on earlier passages alone."""
    made = state.get("decided", {}).get("writer")
    if not (made and (draft := made["said"]["draft"])["offered"] and draft["text"]):
        return False
    adopted = [(each["text"], {*each["offered"]}) for each in state.get("candidates", [])]
    return (draft["text"], {*draft["offered"]}) not in adopted


def calls_jointly(state: State, policy: Policy) -> bool:
    return policy.joint_calls and not state.get("separately")


def drafts_jointly(state: State, policy: Policy) -> bool:
    return calls_jointly(state, policy) and policy.drafts in ("auto", "pooled")


def _so_far(searches: list[SearchMade]) -> str | None:
    """After the first round: the queries tried, and what the writer said that it had found."""
    found = [f"Found: {search['found']}" for search in searches if search.get("found")]
    tried = [f"Searched for: {query}" for query in queries_in(searches)]
    return "\n".join([*tried, *found[-1:]]) if searches[1:] else None


def _decisions(joint: Joint, run: NodeRun, **said: Any) -> dict[str, Decision]:
    by, question = joint.identity, _question(run.state)
    return {role: Decision(by=by, question=question, said=it) for role, it in said.items() if it}


def _question(state: State) -> str:
    return state.get("focus") or state["question"]


def _passes(said: JointCheck, policy: Policy) -> bool:
    """A sentence in doubt counts as passed here, since it still gets a check of its own."""
    backed = all(scoring.support_of(v, policy) == "full" for v in said.support if v)
    return backed and said.utility is not None and scoring.is_useful(said.utility, policy)


def _joint_of(role: Role[Any]) -> Joint:
    if role.joint is None:
        raise InputError(
            f"this {role.name} can't make a joint call: that takes the backend of a chat model on "
            "a server, with the usual prompts"
        )
    return role.joint
