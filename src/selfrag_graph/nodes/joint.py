"""Two calls for an answer, where one chat model stands behind several roles.

These nodes decide nothing. Each makes one call, and leaves its replies in `ahead`, each under the
request that a later node will make. A node that finds no reply there asks its own role.
"""

from collections.abc import Collection, Iterator

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core import scoring
from selfrag_graph.core.ahead import kept
from selfrag_graph.core.assessment import evidence_in, graded, is_admitted, unrated
from selfrag_graph.core.claims import Check, candidate_from, cited_by
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, State, questions_to_rate
from selfrag_graph.core.support import check_of, requests_for
from selfrag_graph.core.trace import record
from selfrag_graph.nodes._plumbing.memory import cited_last_turn
from selfrag_graph.nodes._plumbing.run import MAX_PARTS, Node, NodeRun, node, split_into
from selfrag_graph.retrievers import RetrieverLike
from selfrag_graph.roles import Draft, Reply, Request, Role, Verdict
from selfrag_graph.roles.messages import JointCheck, JointDraft
from selfrag_graph.text.sentences import split_sentences

Replies = Iterator[tuple[str, Request, Reply]]


def joint_draft(
    role: Role[JointDraft],
    serves: Collection[str],
    retriever: RetrieverLike,
    instructions: str | None,
    domain: str | None,
) -> Node:
    """Grades the new passages and drafts from them. Before the gate has run, it gates too."""

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, gates = evidence_in(state), state["route"] is None
        # "Say that more briefly" needs the last answer's passages, which a search may not find.
        earlier = (yield from cited_last_turn(state, retriever)) if gates else []
        shown = Passage.distinct([*filter(is_admitted, held.values()), *earlier])
        if all(passage.relevance is not None for passage in shown):
            return {}
        scope = domain if gates else None
        request = run.request(
            passages=shown, instructions=instructions, domain=scope, may_reply=gates
        )
        [said] = yield from run.ask(role, [run.stream.watching(request)])
        run.stream.show_finished(said.draft.text if said.draft else "")
        if not (said.gate and said.draft):
            run.note(unreadable=said.note)
            return {"separately": True}

        grades = {passage.key: grade for passage, grade in zip(shown, said.grades, strict=False)}
        helping = [p for p in earlier if p.key in grades and not grades[p.key].p("irrelevant")]
        held = {passage.key: passage for passage in [*held.values(), *helping]}
        replies: list[tuple[str, Request, Reply]] = [("gate", run.request(), said.gate)]
        if not grades:
            replies += [("writer", run.request(), said.draft)] if "direct" in serves else []
            return {"ahead": kept(replies)}
        replies += _drafted(said, shown, grades, held, run)
        update: State = {
            "ahead": kept(reply for reply in replies if reply[0] in serves),
            "evidence": [passage.model_dump() for passage in held.values()],
        }
        if not said.draft.text:
            # The writer has seen them all, so none waits for a second chance.
            seen = [passage for passage in shown if passage.key in held]
            run.note(drafts=[record(said.draft)], offered=[[passage.key for passage in seen]])
            update["candidates"] = [*state["candidates"], candidate_from(said.draft, seen)]
        return update

    return node("joint_draft", logic)


def _drafted(
    said: JointDraft,
    shown: list[Passage],
    grades: dict[str, Verdict],
    held: dict[str, Passage],
    run: NodeRun,
) -> Replies:
    """The replies for `grade`, for `draft`, which offers the passages kept, and for `rewrite`."""
    for passage in shown:
        yield "relevance", run.request(passages=[passage]), grades[passage.key]
    if said.draft:
        pool = [*filter(is_admitted, graded(held.values(), grades, run.policy))]
        places = {passage.key: at for at, passage in enumerate(pool)}
        cites = {
            sentence: [places[shown[at].key] for at in cited if shown[at].key in places]
            for sentence, cited in said.draft.cites.items()
        }
        yield "writer", run.request(passages=pool), said.draft.model_copy(update={"cites": cites})
    if said.query:
        yield "rewriter", run.request(), Draft(text=said.query)


def joint_check(role: Role[JointCheck], serves: Collection[str]) -> Node:
    """Checks each new draft against the passages that it cites, and rates it."""

    def logic(state: State, run: NodeRun) -> Steps[State]:
        held, candidates = evidence_in(state), [*state["candidates"]]
        waiting = [draft for draft, _ in unrated(state) if draft["offered"]]
        new: list[Candidate] = []
        for at, draft in enumerate(candidates):
            if draft in waiting:
                candidates[at] = {**draft, "together": cited_by(draft)}
                new.append(candidates[at])
        requests = [
            run.request(draft=draft["text"], passages=[held[key] for key in draft["together"]])
            for draft in new
        ]
        checks = yield from run.ask(role, requests)
        if unread := [said for said in checks if not said.support]:
            run.note(unreadable=unread[0].note)
            return {"separately": True}

        rates = "utility" in serves and questions_to_rate(state) == [None]
        update = _open_parts(checks[0], run) if rates and len(checks) == 1 else {}
        replies: list[tuple[str, Request, Reply]] = []
        renewed: set[Check] = set()
        for draft, said in zip(new, checks, strict=True):
            verdicts = dict(zip(split_sentences(draft["text"]), said.support, strict=True))
            for span, check, request in requests_for(draft, held, run.request()):
                if verdict := verdicts[span]:
                    replies.append(("support", request, verdict))
                    renewed.add(check)
            replies += _rated(draft, said, update.get("parts", []), run) if rates else []
        return {
            **update,
            "candidates": candidates,
            "ahead": state.get("ahead", {}) | kept(replies),
            # A redraft may keep a sentence, and the latest verdict on it is the one that counts.
            "support": [check for check in state["support"] if check_of(check) not in renewed],
        }

    return node("joint_check", logic)


def _open_parts(said: JointCheck, run: NodeRun) -> State:
    """After half an answer, the question's parts are the question itself and what it lacks."""
    if run.state["focus"] or not (said.missing and _passes(said, run.policy)):
        return {}
    return split_into([run.state["question"], *said.missing][:MAX_PARTS], run.state)


def _passes(said: JointCheck, policy: Policy) -> bool:
    """A sentence in doubt counts as passed here, since it still gets a check of its own."""
    backed = all(scoring.support_of(v, policy) == "full" for v in said.support if v)
    return backed and said.utility is not None and scoring.is_useful(said.utility, policy)


def _rated(draft: Candidate, said: JointCheck, parts: list[str], run: NodeRun) -> Replies:
    """The replies for `utility`: the rating for the question, and the lowest for what it lacks."""
    held = evidence_in(run.state)
    about = {"draft": draft["text"], "passages": [held[key] for key in draft["used"]]}
    if said.utility:
        yield "utility", run.request(None, **about), said.utility
    for part in parts[1:]:
        yield "utility", run.request(part, **about), Verdict.by_rule("1", "the draft skips it")
