"""The graph's state. It is plain JSON, so every checkpointer stores it and a notebook prints it."""

from typing import Annotated, Any, Literal, NotRequired

from langgraph.channels import EphemeralValue
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict

__all__ = ["Candidate", "Context", "Finding", "Input", "Memory", "Output", "Path", "State"]

Json = dict[str, Any]


def _extend_trace(trace: list[Json], added: list[Json]) -> list[Json]:
    """`begin` opens a turn, so a thread's trace never outgrows one question."""
    return added if added and added[0].get("node") == "begin" else trace + added


# These last for one step. A thread would otherwise take the previous turn's history, and the
# passages of its result, for this turn's input.
History = Annotated[list[Any], EphemeralValue]
Passages = Annotated[list[Any], EphemeralValue]
Choices = Annotated[list[Any], EphemeralValue]
Messages = Annotated[list[Any], EphemeralValue]
Misplaced = Annotated[Json, EphemeralValue]
Trace = Annotated[list[Json], _extend_trace]


class Input(TypedDict):
    question: NotRequired[str]
    messages: NotRequired[Messages]
    """In place of `question` and `history`: a chat that ends with the user's message."""
    history: NotRequired[History]
    """Earlier messages, as dicts of `role` and `content`."""
    choices: NotRequired[Choices]
    """A closed set of answers."""
    passages: NotRequired[Passages]
    """The caller's own evidence: strings, dicts with `text`, or LangChain documents."""
    filter: NotRequired[Json | None]
    """Refused: it belongs in the context. Left out here, LangGraph would drop it in silence."""
    context: NotRequired[Misplaced]
    """Refused too: it is an argument of `invoke`."""


class Context(TypedDict, total=False):
    """What a call may set: `graph.invoke(input, context=...)`."""

    filter: Json | None
    policy: Json
    """Fields that override the graph's policy for this question."""


class Output(TypedDict, total=False):
    """The fields of `Answer`."""

    version: int
    question: str
    status: str | None
    answer: str | None
    reason: str | None
    confidence: float | None
    conflict: bool
    unanswered: list[str]
    sentences: list[Json]
    passages: Passages
    review: Json | None
    usage: Json
    trace: Trace
    messages: Messages
    """The reply, when the question came as `messages`."""


class Candidate(TypedDict):
    """A draft. Passages are named by their `key`."""

    text: str
    offered: list[str]
    """The passages that the writer saw. Empty for a direct reply."""
    used: list[str]
    cites: dict[str, list[str]]
    """The passages that single sentences cite. Other sentences are checked against `used`."""
    logprob: float | None
    finished: bool
    conflict: bool
    """Whether its writer said that the passages disagree."""
    revises: int | None
    """The position of the candidate that this one replaces."""


class Path(Candidate):
    """A long answer in the making."""

    step: Literal["gate", "retrieve", "continue", "no", "end"]
    """How its next sentence gets its evidence. `gate`: that is still to be decided."""
    next: list[str]
    """The passages that its next sentence may be written from."""
    spent: list[str]
    """The passages that had nothing to add to it."""
    parent: int | None
    """Until it is scored: the position in the beam of the path that it extends."""
    score: float | None


class SearchMade(TypedDict):
    query: str
    source: str
    new: int
    """How many of the passages found were not yet held."""


class SupportCheck(TypedDict):
    sentence: str
    after: str
    """The sentences before it, which say what it refers to."""
    passages: list[str]
    verdict: Json


class UtilityCheck(TypedDict):
    draft: str
    direct: bool
    part: str | None
    """The part of the question that it was rated for, where there are several."""
    verdict: Json


class Finding(TypedDict):
    """The answer to some parts of a question."""

    parts: list[str]
    text: str
    sentences: list[Json]
    confidence: float
    conflict: bool


class Memory(TypedDict):
    """What a thread keeps between turns."""

    messages: list[Json]
    passages: list[Json]
    """Those that the last answer cited."""
    filter: Json | None
    """The filter that they were found under."""


class State(Output, total=False):
    history: History
    conversation: list[Json]
    """This turn's `history`, validated."""
    standalone: str | None
    """The question, reworded so that it needs no history."""
    context: Misplaced
    replies: bool
    """Whether the question came as `messages`."""
    memory: Memory
    choices: Choices
    options: list[str]
    """This turn's `choices`, validated."""
    policy: Json
    filter: Json | None
    route: str | None
    """The node that the last decision chose."""
    parts: list[str]
    """The parts of a question that asks for several things."""
    focus: str | None
    """The part that is being searched for. The roles are then asked about it alone."""
    found: list[Finding]
    set_aside: list[Json]
    """The evidence of earlier parts."""
    scoped_by_search: bool
    """The gate can't tell what is off topic, so finding nothing relevant will count as that."""
    query: str | None
    """The next search's query, when it isn't the question."""
    source: str
    """Where the next search goes: `retriever` or `fallback`."""
    searches: list[SearchMade]
    evidence: list[Json]
    """The passages held, as dumps of `Passage`, best first once graded."""
    second_chance: bool
    """Whether rejected passages are now drafted from."""
    candidates: list[Candidate]
    beam: list[Path]
    """In the long graph: the paths that go on, best first, and those that have ended."""
    support: list[SupportCheck]
    utility: list[UtilityCheck]
    chosen: int | None
    """The position of the candidate to answer with, or to revise."""
    correction: Json | None
    """The fields of the result, where a reviewer wrote the answer."""
    remaining_steps: RemainingSteps
