"""One call to a chat model that gates, grades and drafts.

The draft comes first, so that it can be streamed:

    Refunds take 5 days [passage 2].
    RELEVANT: 2
"""

import re
from collections.abc import Mapping
from typing import Any

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import read_draft, settled, take_lines
from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.backends.chat.rendering import (
    compose,
    for_writer,
    instructed,
    joined,
    shortened,
)
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Cost, Draft, Request, Verdict
from selfrag_graph.roles.messages import JointDraft

_DIRECT = {prompts.SMALL_TALK: "no", prompts.CREATIVE: "creative"}


def draft_jointly(
    client: Client, all_prompts: Mapping[str, Prompt], request: Request
) -> Steps[JointDraft]:
    prompt, show = instructed(all_prompts["joint_draft"], request), request.on_text
    if not request.may_reply:
        prompt = joined(prompt, all_prompts["searched"])
    exchange = yield from client.write(
        lambda share: compose(prompt, for_writer(shortened(request, share))),
        show and (lambda reply: show(_read(settled(reply), request)[1].text)),
    )
    about: dict[str, Any] = {
        "model": exchange.model,
        "prompt": prompt.version,
        "note": exchange.note,
    }
    kind, draft, graded, queries = _read(exchange.text, request)
    relevant = _positions(graded, request)
    if kind in _DIRECT.values():
        readable = request.may_reply and bool(draft.text)
    else:
        # A bare NO_ANSWER is no proof that the model can follow this format.
        readable = relevant is not None
    # Passages that were cut to fit the context have not been graded.
    if exchange.cut_off or exchange.note or not readable:
        return JointDraft(note=exchange.note or f"said {exchange.text!r:.200}", cost=exchange.cost)

    def stated(label: str) -> Verdict:
        return Verdict(probabilities={label: 1.0}, source="stated", cost=Cost(), **about)

    helpful = {*(relevant or []), *(at for cited in draft.cites.values() for at in cited)}
    if draft.text and not helpful:  # the support check decides whether such a draft stands
        helpful = {*range(len(request.passages))}
    grade = "relevant" if draft.text else "partial"
    grades = [
        stated(grade if at in helpful else "irrelevant") for at in range(len(request.passages))
    ]
    return JointDraft(
        gate=stated(kind),
        grades=[] if kind in _DIRECT.values() else grades,
        draft=draft.model_copy(update={**about, "cost": Cost()}),
        query=queries[0].strip("\"'`") if queries else None,
        cost=exchange.cost,
        **about,
    )


def _read(reply: str, request: Request) -> tuple[str, Draft, list[str], list[str]]:
    """Split a reply into the gate's label, the draft, its lines of grades and its queries."""
    reply, graded = take_lines(reply, prompts.RELEVANT, request)
    reply, queries = take_lines(reply, prompts.SEARCH, request)
    for signal, label in _DIRECT.items():
        if reply.lstrip("*").startswith(signal):
            return label, Draft(text=reply.partition(":")[2].lstrip("* \n")), graded, queries
    if reply.lstrip("*").startswith(prompts.OFF_TOPIC):
        return "off_topic", Draft(text=""), graded, queries
    return "retrieve", read_draft(reply, request), graded, queries


def _positions(graded: list[str], request: Request) -> list[int] | None:
    """`["1, 3"]` gives `[0, 2]`. None unless there is one such line, about the passages shown."""
    if len(graded) != 1:
        return None
    positions = [int(number) - 1 for number in re.findall(r"\d+", graded[0])]
    return positions if all(0 <= at < len(request.passages) for at in positions) else None
