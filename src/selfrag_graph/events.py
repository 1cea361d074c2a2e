"""What a graph sends to `stream_mode="custom"`.

Only `draft` events hold text that may yet be rejected, and they come only with `stream_drafts`.
"""

from collections.abc import Iterator
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from selfrag_graph.core.trace import Entry

__all__ = ["DraftText", "End", "Event", "Progress", "Text", "Withdrawn"]


class Progress(TypedDict):
    """A node has made its decision."""

    type: Literal["progress"]
    node: str
    message: str
    """A few words for a status line."""
    route: str | None
    """The node that it chose, where it chooses."""


class DraftText(TypedDict):
    """More of a draft, as it is written. `text` events confirm it, or it is withdrawn."""

    type: Literal["draft"]
    text: str
    checked: Literal[False]


class Withdrawn(TypedDict):
    """The draft that was streamed is not the answer. Another may follow."""

    type: Literal["withdrawn"]
    text: str
    """The whole of that draft."""


class Text(TypedDict):
    """A sentence of the answer. Joined, the texts are the whole answer, spacing included."""

    type: Literal["text"]
    text: str
    support: Literal["full", "partial", "none"] | None
    """None where nothing was checked."""
    citations: list[dict[str, Any]]


class End(TypedDict):
    """The last event: how the question ended."""

    type: Literal["end"]
    status: str
    reason: str | None
    confidence: float | None
    incomplete: NotRequired[bool]
    """Whether a part is unanswered, a list may go on, or anything was cut."""
    unanswered: NotRequired[list[str]]
    """The parts of the question that found no answer, when others did. A graph always sends it."""


Event = Progress | DraftText | Withdrawn | Text | End
"""Any event of `stream_mode="custom"`. Its `type` says which."""

_MESSAGES = {
    "begin": "Started",
    "follow_up": "Read the conversation",
    "gate": "Decided whether to search",
    "joint_draft": "Read the passages",
    "joint_check": "Compared the draft with its sources",
    "direct": "Wrote a reply",
    "support": "Checked the sentences against their sources",
    "utility": "Rated the drafts",
    "select": "Compared the drafts",
    "rewrite": "Looked for another way to the answer",
    "next_part": "Finished a part of the question",
    "review": "Reviewed",
}


def progress_of(entry: Entry) -> Progress:
    """The event for an entry of the trace."""
    node = entry["node"]
    message = _MESSAGES.get(node, f"Finished {node.replace('_', ' ')}")
    if "found" in entry:
        message = f"Found {len(entry['found'])} passages"
    elif "passages" in entry:
        kept = sum(p["grade"] in ("relevant", "partial") for p in entry["passages"])
        message = f"Kept {kept} of {len(entry['passages'])} passages"
    elif node == "draft":
        message = "Drafted an answer"
    return Progress(type="progress", node=node, message=message, route=entry.get("route"))


def closing_events(result: dict[str, Any]) -> Iterator[Text | End]:
    rest, sentences = result["answer"], result["sentences"]
    for number, sentence in enumerate(sentences, 1):
        found = rest.find(sentence["text"])
        end = 0 if found < 0 else found + len(sentence["text"])
        text, rest = (rest, "") if number == len(sentences) else (rest[:end], rest[end:])
        yield Text(
            type="text", text=text, support=sentence["support"], citations=sentence["citations"]
        )
    if rest:
        yield Text(type="text", text=rest, support=None, citations=[])
    yield End(
        type="end",
        status=result["status"],
        reason=result["reason"],
        confidence=result["confidence"],
        incomplete=result["incomplete"],
        unanswered=result.get("unanswered", []),
    )
