"""Two calls for an answer, where one chat model stands behind several roles.

These nodes decide nothing. Each makes one call, and leaves the replies in `ahead`, where the
decisions that follow find them. A decision that finds none there asks its own role, as ever.
"""

from collections.abc import Collection, Iterator

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core import scoring
from selfrag_graph.core.ahead import kept
from selfrag_graph.core.assessment import evidence_in, graded, is_admitted, unrated
from selfrag_graph.core.claims import candidate_from, cited_by
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, State, questions_to_rate
from selfrag_graph.core.support import requests_for
from selfrag_graph.core.trace import record
from selfrag_graph.nodes._plumbing.run import MAX_PARTS, Node, NodeRun, node, split_into
from selfrag_graph.roles import Draft, Reply, Request, Role
from selfrag_graph.roles.messages import JointCheck, JointDraft
from selfrag_graph.text.sentences import split_sentences

Replies = Iterator[tuple[str, Request, Reply]]


def joint_draft(
    role: Role[JointDraft], serves: Collection[str], instructions: str | None, domain: str | None
) -> Node:
    """Grades the new passages and drafts from them. Before the gate has run, it gates too."""

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if not any(passage.relevance is None for passage in evidence_in(state).values()):
            return {}
        shown = [passage for passage in evidence_in(state).values() if is_admitted(passage)]
        gates = state["route"] is None
        request = run.request(
            passages=shown,
            instructions=instructions,
            domain=domain if gates else None,
            may_reply=gates,
        )
        [said] = yield from run.ask(role, [run.stream.watching(request)])
        run.stream.show_finished(said.draft.text if said.draft else "")
        if not (said.gate and said.draft):
            run.note(unreadable=said.note)
            return {"separately": True}

        replies = [("gate", run.request(), said.gate), *_drafted(said, said.draft, shown, run)]
        if said.query:
            replies.append(("rewriter", run.request(feedback="no answer"), Draft(text=said.query)))
        update: State = {"ahead": kept(reply for reply in replies if reply[0] in serves)}
        if said.grades and not (said.draft.text or said.draft.question_back):
            # The writer has seen them all and declined, so none waits for a second chance.
            run.note(drafts=[record(said.draft)], offered=[[passage.key for passage in shown]])
            update["candidates"] = [*state["candidates"], candidate_from(said.draft, shown)]
        return update

    return node("joint_draft", logic)


def _drafted(said: JointDraft, draft: Draft, shown: list[Passage], run: NodeRun) -> Replies:
    """The grades, and the draft as the reply to the request that `draft` or `direct` will make."""
    if not said.grades:
        yield "writer", run.request(), draft
        return
    verdicts = {passage.key: verdict for passage, verdict in zip(shown, said.grades, strict=True)}
    for passage in shown:
        yield "relevance", run.request(passages=[passage]), verdicts[passage.key]
    pool = [passage for passage in graded(shown, verdicts, run.policy) if is_admitted(passage)]
    places = {passage.key: at for at, passage in enumerate(pool)}
    cites = {
        sentence: [places[shown[at].key] for at in cited if shown[at].key in places]
        for sentence, cited in draft.cites.items()
    }
    yield "writer", run.request(passages=pool), draft.model_copy(update={"cites": cites})


def joint_check(role: Role[JointCheck], serves: Collection[str]) -> Node:
    """Checks each new draft against the passages that it cites, and rates it."""

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, waiting = evidence_in(state), [draft for draft, _ in unrated(state)]
        candidates: list[Candidate] = [
            {**draft, "together": cited_by(draft)} if draft in waiting else draft
            for draft in state["candidates"]
        ]
        new = [c for c, old in zip(candidates, state["candidates"], strict=True) if old in waiting]
        requests = [
            run.request(draft=draft["text"], passages=[held[key] for key in draft["together"]])
            for draft in new
        ]
        checks = yield from run.ask(role, requests)
        if unread := [said for said in checks if said.utility is None]:
            run.note(unreadable=unread[0].note)
            return {"separately": True}

        rates = "utility" in serves and questions_to_rate(state) == [None]
        update = _open_parts(checks[0], run) if rates and len(checks) == 1 else {}
        replies = [
            reply
            for draft, said in zip(new, checks, strict=True)
            for reply in _checked(draft, said, update.get("parts", [None]) if rates else [], run)
        ]
        return {**update, "candidates": candidates, "ahead": state["ahead"] | kept(replies)}

    return node("joint_check", logic)


def _open_parts(said: JointCheck, run: NodeRun) -> State:
    """After half an answer, the question's parts are the question itself and what it lacks."""
    if run.state["focus"] or not (said.missing and _passes(said, run.policy)):
        return {}
    return split_into([run.state["question"], *said.missing][:MAX_PARTS], run.state)


def _passes(said: JointCheck, policy: Policy) -> bool:
    backed = all(v and scoring.support_of(v, policy) == "full" for v in said.support)
    return backed and said.utility is not None and scoring.is_useful(said.utility, policy)


def _checked(
    draft: Candidate, said: JointCheck, parts: Collection[str | None], run: NodeRun
) -> Replies:
    """The verdicts, as replies to the requests that `support` and `utility` will make."""
    held = evidence_in(run.state)
    verdicts = dict(zip(split_sentences(draft["text"]), said.support, strict=True))
    for span, _, request in requests_for(draft, held, run.request()):
        if verdict := verdicts[span]:
            yield "support", request, verdict
    used = [held[key] for key in draft["used"]]
    for at, part in enumerate(parts):
        if said.utility:
            lacking = said.utility.model_copy(update={"probabilities": {"1": 1.0}})
            rating = lacking if at else said.utility
            yield "utility", run.request(part, draft=draft["text"], passages=used), rating
