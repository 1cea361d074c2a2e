"""Number an agent's sources through its turn, so that no two results both have a `[1]`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from threading import Lock
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from selfrag_graph.core.citation import Citation
from selfrag_graph.graphs.tool_results import answer_in

FIRST = "first_source"
"""The key of an artifact whose text numbers its sources from above 1."""

_TAKING = Lock()


def take_numbers(state: Any, call_id: str | None, count: int) -> int:
    """Reserve `count` numbers for a call in an agent with this state, and return the first."""
    messages = state.get("messages", []) if isinstance(state, dict) else []
    turn = [*takewhile(lambda m: isinstance(m, BaseMessage) and m.type != "human", messages[::-1])]
    if not (turn and turn[0].id):
        return 1
    with _TAKING:
        taken = _taken_by_calls_of(turn[0].id)
        if len(taken.get(call_id, ())) < count:  # a call that is run again keeps its numbers
            first = max([0, *sources_in(turn), *(n for each in taken.values() for n in each)]) + 1
            taken[call_id] = range(first, first + count)
        return taken[call_id].start if count else 1


@lru_cache(maxsize=1024)
def _taken_by_calls_of(message_id: str) -> dict[str | None, range]:
    """Calls that one message makes run side by side, and can't see each other's results."""
    return {}


def sources_in(turn: Sequence[BaseMessage]) -> dict[int, Citation]:
    """The citation behind each `[n]` that `as_tool` has given the model."""
    return {
        number: citation
        for message in turn
        if isinstance(message, ToolMessage) and (answer := answer_in(message))
        for number, citation in enumerate(answer.citations, message.artifact.get(FIRST, 1))
    }
