"""One call to a chat model that gates, grades and drafts.

The draft comes first, so that it can be streamed:

    Refunds take 5 days [passage 2].
    RELEVANT: 2
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import read_draft, traced
from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.backends.chat.rendering import (
    compose,
    for_writer,
    instructed,
    joined,
    shortened,
)
from selfrag_graph.backends.chat.signals import (
    Graded,
    after_signal,
    settled,
    split_at_grades,
    take_lines,
)
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Cost, Draft, Request, Verdict
from selfrag_graph.roles.messages import JointDraft

_DIRECT = {prompts.SMALL_TALK: "no", prompts.CREATIVE: "creative"}
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


class _Reply(NamedTuple):
    gate: str
    draft: Draft
    relevant: list[int] | None
    """The positions of the passages that help. None if the reply doesn't show which."""
    query: str | None


def draft_jointly(
    client: Client, all_prompts: Mapping[str, Prompt], request: Request
) -> Steps[JointDraft]:
    prompt, show = instructed(all_prompts["joint_draft"], request), request.on_text
    if not request.may_reply:
        prompt = joined(prompt, all_prompts["searched"])
    exchange = yield from client.write(
        lambda share: compose(prompt, for_writer(shortened(request, share))),
        show and (lambda reply: show(_read(settled(reply), request).draft.text)),
    )
    gate, draft, relevant, query = _read(exchange.text, request)
    direct, positions = gate in _DIRECT.values(), range(len(request.passages))
    if direct:
        readable = request.may_reply and bool(draft.text)
    else:
        readable = relevant is not None and all(at in positions for at in relevant)
    # Passages that were cut to fit the context have not been graded.
    if exchange.cut_off or exchange.note or not readable:
        return JointDraft(note=exchange.note or f"said {exchange.text!r:.200}", cost=exchange.cost)

    about: dict[str, Any] = traced(exchange, prompt) | {"cost": Cost()}

    def stated(label: str) -> Verdict:
        return Verdict(probabilities={label: 1.0}, source="stated", **about)

    helpful = {*(relevant or []), *(at for cited in draft.cites.values() for at in cited)}
    grade = "relevant" if draft.text or draft.question_back else "partial"
    grades = [stated(grade if at in helpful else "irrelevant") for at in positions]
    if draft.text and not helpful:
        grades = [Verdict.by_rule("relevant", "the draft names no passage") for _ in positions]
    return JointDraft(
        gate=stated(gate),
        grades=[] if direct else grades,
        draft=draft.model_copy(update=about),
        query=query,
        **traced(exchange, prompt),
    )


def _read(reply: str, request: Request) -> _Reply:
    if (fenced := _FENCED.fullmatch(reply)) and split_at_grades(fenced[1]):
        reply = fenced[1]
    reply, queries = take_lines(reply, prompts.SEARCH, request)
    query = queries[0].strip("\"'`") if queries else None
    relevant = None
    if graded := split_at_grades(reply):
        reply, relevant = _draft_around(graded, request), graded.positions
        if relevant and not (reply or query):  # passages help, and the draft is lost
            relevant = None
    elif query or "[passage " in reply:  # these show that the model follows the format
        relevant = []

    if reply.lstrip("*").startswith(prompts.OFF_TOPIC):
        return _Reply("off_topic", Draft(text=""), [], query)
    for signal, label in _DIRECT.items():
        if (direct := after_signal(reply, signal)) is not None:
            reply = direct
            # A reply that draws on the passages must be checked, however it is labelled.
            if not (relevant or read_draft(reply, request).cites):
                return _Reply(label, Draft(text=reply), [], None)
    return _Reply("retrieve", read_draft(reply, request), relevant, query)


def _draft_around(graded: Graded, request: Request) -> str:
    """Below a draft's grades, a model may explain them. That is no part of the draft."""
    below = read_draft(graded.after, request)
    if graded.before and not (below.cites or below.incomplete):
        return graded.before
    return f"{graded.before}\n{graded.after}".strip()
