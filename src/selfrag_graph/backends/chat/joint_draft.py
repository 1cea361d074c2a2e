"""One call to a chat model that gates, grades and drafts.

The draft comes first, so that it can be streamed:

    Refunds take 5 days [passage 2].
    RELEVANT: 2

Without an answer yet, it says where to look next:

    NO_ANSWER
    FOUND: She was born in Green Bay.
    SEARCH: county of Green Bay
    READ: 3
    RELEVANT: 1, 3
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import (
    Graded,
    after_signal,
    read_draft,
    settled,
    split_at_grades,
    take_lines,
    traced,
)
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
_MOST_AT_ONCE = 3
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


class _Reply(NamedTuple):
    gate: str
    draft: Draft
    relevant: list[int] | None
    """The positions of the passages that help. None if the reply doesn't show which."""
    next: dict[str, Any]
    """The fields of `JointDraft` that say where to look next."""


def draft_jointly(
    client: Client, all_prompts: Mapping[str, Prompt], request: Request
) -> Steps[JointDraft]:
    prompt, show = all_prompts["joint_draft"], request.on_text
    prompt = joined(prompt, all_prompts["choice_with_reason"]) if request.choices else prompt
    prompt = instructed(
        joined(prompt, all_prompts["read"]) if request.may_read else prompt, request
    )
    if not request.may_reply:
        prompt = joined(prompt, all_prompts["searched"])
    exchange = yield from client.write(
        lambda share: compose(prompt, for_writer(shortened(request, share))),
        show and (lambda reply: show(_read(settled(reply), request).draft.text)),
    )
    gate, draft, relevant, lookups = _read(exchange.text, request)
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

    helpful = {
        *(relevant or []),
        *(at for cited in draft.cites.values() for at in cited),
        *lookups.get("reads", ()),
    }
    grade = "relevant" if draft.text or draft.question_back else "partial"
    grades = [stated(grade if at in helpful else "irrelevant") for at in positions]
    if draft.text and not helpful:
        grades = [Verdict.by_rule("relevant", "the draft names no passage") for _ in positions]
    return JointDraft(
        gate=stated(gate),
        grades=[] if direct else grades,
        draft=draft.model_copy(update=about),
        **lookups,
        **traced(exchange, prompt),
    )


def _read(reply: str, request: Request) -> _Reply:
    if (fenced := _FENCED.fullmatch(reply)) and split_at_grades(fenced[1]):
        reply = fenced[1]
    reply, lookups = _take_lookups(reply, request)
    looks = lookups["searches"] or lookups["reads"]
    relevant = None
    if graded := split_at_grades(reply):
        reply, relevant = _draft_around(graded, request), graded.positions
        if relevant and not (reply or looks):  # passages help, and the draft is lost
            relevant = None
    elif looks or "[passage " in reply:  # these show that the model follows the format
        relevant = []

    lines = [line.strip("*`. ") for line in reply.split("\n")]
    if lines[0].startswith(prompts.OFF_TOPIC) or prompts.OFF_TOPIC in lines:
        return _Reply("off_topic", Draft(text=""), [], lookups)
    for signal, label in _DIRECT.items():
        if (direct := after_signal(reply, signal)) is not None:
            reply = direct
            # A reply that draws on the passages must be checked, however it is labelled.
            if not (relevant or read_draft(reply, request).cites):
                return _Reply(label, Draft(text=reply), [], {})
    draft = read_draft(reply, request)
    if draft.text and lookups["reads"]:  # it answers from what it has, and knows that there's more
        draft = draft.model_copy(update={"incomplete": True})
    return _Reply("retrieve", draft, relevant, lookups)


def _take_lookups(reply: str, request: Request) -> tuple[str, dict[str, Any]]:
    reply, queries = take_lines(reply, prompts.SEARCH, request)
    reads: dict[int, str] = {}
    for signal, whole in ((prompts.READ, "section"), (prompts.READ_ALL, "document")):
        reply, lines = take_lines(reply, signal, request)
        positions = [int(number) - 1 for number in re.findall(r"\d+", " ".join(lines))]
        reads |= {at: whole for at in positions if at in range(len(request.passages))}
    reply, found = take_lines(reply, prompts.FOUND, request)
    return reply, {
        "searches": [query.strip("\"'`") for query in queries[:_MOST_AT_ONCE]],
        "reads": dict([*reads.items()][:_MOST_AT_ONCE]) if request.may_read else {},
        "found": " ".join(found) or None,
    }


def _draft_around(graded: Graded, request: Request) -> str:
    """Below a draft's grades, a model may explain them. That is no part of the draft."""
    below = read_draft(graded.after, request)
    if graded.before and not (below.cites or below.incomplete):
        return graded.before
    return f"{graded.before}\n{graded.after}".strip()
