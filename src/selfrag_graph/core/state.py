"""The graph's state. It is plain JSON, so every checkpointer stores it and a notebook prints it."""

from datetime import date
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.channels import BinaryOperatorAggregate, EphemeralValue
from langgraph.errors import EmptyChannelError
from langgraph.graph import add_messages
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.trace import Entry
from selfrag_graph.core.trace import Json as Json
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles import Request


def _extend_trace(trace: list[Entry], added: list[Entry]) -> list[Entry]:
    """`begin` opens a turn, so a thread's trace never outgrows one question."""
    return added if added and added[0].get("node") == "begin" else trace + added


def read_messages(messages: Any) -> list[BaseMessage]:
    try:
        return convert_to_messages(messages if isinstance(messages, list) else [messages])
    except (ValueError, NotImplementedError, KeyError) as error:
        raise InputError(f"invalid input: messages: {str(error).splitlines()[0]}") from None


def _extend_chat(chat: list[Any], added: Any) -> list[Any]:
    """`[]` starts afresh, and so does a question that comes with a history of its own."""
    new: Any = read_messages(added or [])
    afresh = not new or (new[-1].type == "human" and any(each.type == "ai" for each in new))
    return list(add_messages([] if afresh else chat, new))


class _Chat(BinaryOperatorAggregate[Any]):
    """A thread's messages. While there are none, the result has no such key."""

    def __init__(self, kind: Any, operator: Any = _extend_chat) -> None:
        super().__init__(kind, operator)

    def is_available(self) -> bool:
        return bool(self.value)

    def get(self) -> Any:
        if not self.value:
            raise EmptyChannelError
        return self.value


# These last for one step. A thread would otherwise take the previous turn's history, and the
# passages of its result, for this turn's input.
OneStep = Annotated[list[Any], EphemeralValue]
Misplaced = Annotated[Json, EphemeralValue]
Chat = Annotated[list[Any], _Chat]
Trace = Annotated[list[Entry], _extend_trace]


class Input(TypedDict):
    question: NotRequired[str]
    messages: NotRequired[Chat]
    """In place of `question` and `history`: a chat that ends with the user's message."""
    history: NotRequired[OneStep]
    """Earlier messages, as dicts of `role` and `content`."""
    choices: NotRequired[OneStep]
    """A closed set of answers."""
    passages: NotRequired[OneStep]
    """The caller's own evidence: strings, dicts with `text`, or LangChain documents."""
    filter: NotRequired[Json | None]
    """Refused: it belongs in the context. Left out here, LangGraph would drop it in silence."""
    context: NotRequired[Misplaced]
    """Refused too: it is an argument of `invoke`."""


class Output(TypedDict, total=False):
    """The fields of `Answer`."""

    version: int
    question: str
    status: str | None
    answer: str | None
    reason: str | None
    confidence: float | None
    conflict: bool
    incomplete: bool
    unanswered: list[str]
    sentences: list[Json]
    passages: OneStep
    review: Json | None
    usage: Json
    trace: Trace
    messages: Chat
    """When the question came as `messages`: the reply, after the rest of its own thread's chat."""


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
    contradicts: NotRequired[dict[str, list[str]]]
    """For a sentence, those of other drafts that its writer said it contradicts."""
    incomplete: NotRequired[bool]
    """Whether the documents may say more."""
    trimmed: NotRequired[bool]
    """Whether sentences that weren't backed were removed."""
    skips: NotRequired[bool]
    """Whether its writer or checker said that it leaves some of the question open."""
    question_back: NotRequired[str | None]
    together: NotRequired[list[str]]
    """For a judge that quotes: the passages that each sentence is checked against, all at once."""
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


class Lookups(TypedDict, total=False):
    """What the next round of `retrieve` does side by side."""

    searches: list[str]
    reads: dict[str, Literal["section", "document"]]
    """What to read whole, by the key of a passage."""
    found: str | None
    """What the writer has settled so far."""


class SearchMade(TypedDict):
    """A round of searching."""

    query: str
    """Its queries, one on each line."""
    source: str
    new: int
    """How many of the passages found were not yet held."""
    keys: NotRequired[list[str]]
    """Those passages."""
    found: NotRequired[str | None]
    """What the writer had settled before it."""


class SupportCheck(TypedDict):
    sentence: str
    after: str
    """The sentences before it, which say what it refers to."""
    passages: list[str]
    ids: NotRequired[list[str]]
    """The ids of those passages' documents."""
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
    incomplete: NotRequired[bool]


class Decision(TypedDict):
    by: str | None
    """The model and prompts. A node whose role has others makes its own decision."""
    question: str
    said: Any
    """`gate` has a verdict, `relevance` one for each passage's key, `writer` a `draft` with its
    `reply` and `instructions`, and `rewriter` `Lookups`. By each draft's text, `support` has its
    checks, and `utility` its `verdict` and the parts `missing`."""


class Memory(TypedDict):
    """What a thread keeps between turns."""

    messages: list[Json]
    passages: list[Json]
    """Those that the last answer cited."""
    filter: Json | None
    """The filter that they were found under."""
    query: NotRequired[str | None]
    """The search that found them."""


class State(Output, total=False):
    """What the nodes read and write. It is plain JSON, so any checkpointer stores it."""

    history: OneStep
    conversation: list[Json]
    """This turn's `history`, validated."""
    standalone: str | None
    """The question, reworded so that it needs no history."""
    context: Misplaced
    replies: bool
    """Whether the question came as `messages`."""
    last_message: str | None
    """The id of the last message that was read as a question."""
    memory: Memory
    choices: OneStep
    options: list[str]
    """This turn's `choices`, validated."""
    contested: bool
    """Whether a choice that lost the vote was backed too."""
    policy: Json
    filter: Json | None
    instructions: str | None
    """This call's, from the context and any system message."""
    today: str
    reserved: int
    """Calls of the budget that are kept back for later."""
    unfinished: Annotated[bool, lambda old, new: new]
    """The budget stopped a node of the user's, so no answer may go out."""
    fault: Annotated[str | None, lambda old, new: new]
    """Why a call failed, if the rest of its batch went on."""
    route: str | None
    """The node that the last decision chose."""
    parts: list[str]
    """The parts of a question that asks for several things."""
    focus: str | None
    """The part that is being searched for. The roles are then asked about it alone."""
    found: list[Finding]
    set_aside: list[Json]
    """The evidence of earlier parts."""
    unless_graded: list[str]
    """A blind gate's direct reply is given only if a search finds nothing with these grades."""
    scoped_by_search: bool
    """The gate can't tell what is off topic, so finding nothing relevant will count as that."""
    query: str | None
    """The next search's query, when it isn't the question."""
    lookups: Lookups
    """Several searches and readings, in place of `query`."""
    reading_on: bool
    """A draft has passed, but may lack items, so its section is being read for a whole one."""
    source: str
    """Where the next search goes: `retriever` or `fallback`."""
    searches: list[SearchMade]
    evidence: list[Json]
    """The passages held, as dumps of `Passage`, best first once graded."""
    second_chance: bool
    """Whether rejected passages are now drafted from."""
    decided: dict[str, Decision]
    """By role, what a joint call has decided. That role's node applies it, and makes no call."""
    separately: bool
    """A joint call's reply couldn't be read, so each decision now makes its own."""
    shown: str
    """The draft that has been streamed, and not withdrawn."""
    candidates: list[Candidate]
    beam: list[Path]
    """In the long graph: the paths that go on, best first, and those that have ended."""
    rounds: int
    """How often the beam has been pruned."""
    support: list[SupportCheck]
    utility: list[UtilityCheck]
    chosen: int | None
    """The position of the candidate to answer with, or to revise."""
    correction: Json | None
    """The fields of the result, as a reviewer approved or wrote them."""
    remaining_steps: RemainingSteps


def fresh_turn() -> State:
    """Clear what a thread's last question left, apart from its search."""
    return {
        "standalone": None,
        "replies": False,
        "reserved": 0,
        "unfinished": False,
        "fault": None,
        "route": None,
        "parts": [],
        "focus": None,
        "found": [],
        "set_aside": [],
        "scoped_by_search": False,
        "separately": False,
        "shown": "",
        "rounds": 0,
        "status": None,
        "answer": None,
        "conflict": False,
        "incomplete": False,
        "unanswered": [],
        "sentences": [],
        "review": None,
        "correction": None,
        "usage": {},
    }


def fresh_search(own: list[Passage]) -> State:
    """The state before the first search, with the caller's own passages."""
    ungraded = {"origin": "caller", "grade": None, "relevance": None}
    return {
        "evidence": [passage.model_dump() | ungraded for passage in Passage.distinct(own)],
        "query": None,
        "unless_graded": [],
        "lookups": {},
        "reading_on": False,
        "source": "retriever",
        "searches": [],
        "second_chance": False,
        "decided": {},
        "candidates": [],
        "beam": [],
        "support": [],
        "utility": [],
        "chosen": None,
        "contested": False,
        "reason": None,
        "confidence": None,
    }


def request_about(state: State, question: str | None = None, **fields: Any) -> Request:
    """Build a role's request. For a part of the question, the whole goes last in the history.

    A writer's `instructions` are followed by the call's.
    """
    history = state.get("conversation") or state.get("history") or []
    asked = {"question": state.get("question"), "standalone": state.get("standalone")}
    if part := question or state.get("focus"):
        history = [*history, {"role": "user", "content": asked["question"]}]
        asked = {"question": part}
    if "instructions" in fields:
        both = filter(None, [fields["instructions"], state.get("instructions")])
        fields["instructions"] = "\n\n".join(both) or None
    with validating("input"):
        choices = state.get("options", [])
        known = {
            "choices": choices,
            "history": history,
            "today": state.get("today") or date.today(),
        }
        return Request.model_validate(asked | known | fields)


def questions_to_rate(state: State) -> list[str | None]:
    """The questions that a draft gets a rating for. None stands for the one being answered."""
    return [*([] if state.get("focus") else state.get("parts", []))] or [None]


def out_of_budget(state: State) -> bool:
    return any("stopped" in entry for entry in state.get("trace", []))


def queries_in(searches: list[SearchMade]) -> list[str]:
    return [query for search in searches for query in search["query"].splitlines()]
